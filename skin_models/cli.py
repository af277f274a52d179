"""The `skin-models` command. Each command imports what it needs, so that --help is instant."""

import os
import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from skin_models.defaults import DEFAULT_MODEL
from skin_models.errors import SkinModelsError

if TYPE_CHECKING:
    from skin_models.data.datasets import Dataset

app = typer.Typer(
    help="Published skin-lesion classifiers, for teaching. Not for diagnosis.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

DatasetFolder = Annotated[
    Path, typer.Argument(metavar="DATASET", help="A folder per class, or images with a label CSV.")
]
Model = Annotated[str, typer.Option(help="A model's id, or the folder of a training run.")]


class RecipeName(StrEnum):
    quick = "quick"
    full = "full"
    paper = "paper"


class Split(StrEnum):
    test = "test"
    val = "val"
    all = "all"


@app.command()
def serve(
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="By default the first free from 7860.")
    ] = None,
    host: Annotated[str | None, typer.Option(help="By default this computer alone.")] = None,
) -> None:
    """Start the page."""
    from skin_models.ui.server import launch

    launch(host, port)


@app.command()
def predict(
    paths: Annotated[list[Path], typer.Argument(help="Image files, or folders of them.")],
    model: Model = DEFAULT_MODEL,
    out: Annotated[Path | None, typer.Option(help="A CSV file; by default it is printed.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Classify every readable image.")] = False,
) -> None:
    """Write a row of probabilities for each image. Exits with 1 if a file was unreadable."""
    from skin_models.analysis.prediction import predict_files
    from skin_models.data.folders import images_among
    from skin_models.models.weights import shared_trained
    from skin_models.render.spreadsheet import write_predictions
    from skin_models.render.wording import cautions

    if out and out.is_file() and out.suffix.lower() != ".csv":
        raise SkinModelsError(f"{out} exists and is not a .csv file, so it is not overwritten.")
    network, images = shared_trained(model).model, images_among(paths)
    answers = zip(images, predict_files(network, images), strict=True)
    problems = write_predictions(out, network.classes, answers)
    typer.echo("\n".join([*cautions(network.classes), *problems]), err=True)
    raise typer.Exit(1 if problems else 0)


@app.command()
def explain(
    image: Path,
    out: Annotated[Path, typer.Option(help="The folder for the pictures.")],
    model: Model = DEFAULT_MODEL,
) -> None:
    """Save every view of one image as a PNG."""
    from skin_models import analyse
    from skin_models.render.figures import save_figures
    from skin_models.render.wording import answer_as_text

    analysis = analyse(image, model)
    saved = save_figures(analysis, out)
    typer.echo(f"{answer_as_text(analysis)}\n\nSaved {len(saved)} pictures in {out}.")


@app.command()
def data(dataset: DatasetFolder) -> None:
    """Show a dataset's classes, lesions, split and problems."""
    from skin_models.data.datasets import open_dataset
    from skin_models.data.loading import unreadable_files
    from skin_models.render.terminal import print_dataset

    opened = open_dataset(dataset)
    print_dataset(opened, unreadable_files(case.path for case in opened.cases))
    _warn_without_lesion_ids(opened)


@app.command()
def train(
    dataset: DatasetFolder,
    model: Annotated[str, typer.Option(help="A model's id.")],
    out: Annotated[Path, typer.Option(help="The run's folder. A run that is there resumes.")],
    recipe: RecipeName = RecipeName.quick,
    minutes: Annotated[
        float | None, typer.Option(min=0.01, help="A time budget; the schedule shrinks to fit.")
    ] = None,
    extra: Annotated[
        list[Path] | None, typer.Option(help="Another dataset, for training only. Repeatable.")
    ] = None,
    outside: Annotated[
        list[Path] | None,
        typer.Option(help="Another clinic's dataset, for the card's melanoma AUC. Repeatable."),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32)] = 0,
    device: Annotated[str, typer.Option(help="auto, cuda, mps or cpu.")] = "auto",
    starting_weights: Annotated[
        str | None, typer.Option(help="In place of the recipe's: shipped, random or a timm name.")
    ] = None,
) -> None:
    """Train a model, and write its weights and its card."""
    from skin_models.render.terminal import print_scores, progress_bars
    from skin_models.training import evaluation, run

    opened = _open_and_report(dataset, extra or [])
    _warn_without_lesion_ids(opened)
    plan = run.make_plan(opened, model, recipe.value, seed, starting_weights)
    try:
        with progress_bars() as watcher:
            card = run.train(opened, plan, out, watcher, minutes, device, outside or [])
    except KeyboardInterrupt:
        typer.echo("Stopped. The same command resumes from the last checkpoint.", err=True)
        raise typer.Exit(130) from None
    print_scores("Val", card.scores["val"])
    _warn_of_overlap(evaluation.trained_on(card, opened, opened.split("val")))
    typer.echo(f"Saved in {out}. Give that folder as --model to use it.")


@app.command()
def evaluate(
    dataset: DatasetFolder, model: Model = DEFAULT_MODEL, split: Split = Split.test
) -> None:
    """Score a model against a dataset's reference diagnoses."""
    from skin_models.models.weights import shared_trained
    from skin_models.render.terminal import print_melanoma_score, print_scores, progress_bars
    from skin_models.training import evaluation, outside

    trained, opened = shared_trained(model), _open_and_report(dataset, [])
    cases = opened.split(split.value)
    if not cases:
        raise SkinModelsError(f"{dataset} has no {split.value} images: try --split all.")
    with progress_bars() as watcher:
        scores = evaluation.evaluate(trained.model, cases, watcher).scores()
        left_out, melanoma = scores.images < len(cases), None
        if left_out and "MEL" in trained.model.classes and outside.can_measure_melanoma(cases):
            melanoma = outside.melanoma_score(trained.model, opened.name, cases, watcher)
    part = "all" if split == Split.all else f"{split.value} by {opened.split_origin}"
    print_scores(f"{trained.model.about.title} on {opened.name}, {part}", scores)
    if melanoma:
        print_melanoma_score(melanoma)
    _warn_of_overlap(evaluation.trained_on(trained.card, opened, cases))


def _open_and_report(folder: Path, extra: list[Path]) -> "Dataset":
    from skin_models.data.datasets import open_dataset

    dataset = open_dataset(folder, extra)
    for problem in dataset.problems:
        typer.echo(problem, err=True)
    return dataset


def _warn_of_overlap(images: int) -> None:
    if images:
        typer.echo(f"The model has trained on {images:,} of these images, so this flatters it.")


def _warn_without_lesion_ids(dataset: "Dataset") -> None:
    if not dataset.has_lesion_ids:
        typer.echo(
            "There are no lesion or patient ids, so each image counts as its own lesion. If a "
            "lesion has several images, the scores will be too high.",
            err=True,
        )


def main() -> None:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    try:
        app(prog_name="skin-models")
    except SkinModelsError as error:
        sys.exit(str(error))
    except OSError as error:
        sys.exit(f"{error.filename or 'The command failed'}: {error.strerror or error}.")
