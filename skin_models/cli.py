"""The `skin-models` command. Each command imports what it needs, so that --help is instant."""

import io
import os
import shlex
import sys
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from skin_models.defaults import DEFAULT_MODEL
from skin_models.errors import NotDermoscopyError, SkinModelsError

if TYPE_CHECKING:
    from skin_models.data.datasets import Dataset

app = typer.Typer(
    help="Published skin-lesion classifiers, for teaching. Not for diagnosis.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

DatasetFolder = Annotated[
    Path,
    typer.Argument(
        metavar="DATASET", help="A folder or zip: a folder per class, or images with a label table."
    ),
]
ImageColumn = Annotated[str, typer.Option(help="The table's column of image names.")]
LabelColumn = Annotated[str, typer.Option(help="Its column of diagnoses, or “folders”.")]
GroupColumn = Annotated[str, typer.Option(help="Its column of patient or lesion ids.")]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1)]
Device = Annotated[str, typer.Option(help="auto, cuda, mps or cpu.")]
Model = Annotated[str, typer.Option(help="A model's id, or the folder of a training run.")]
Force = Annotated[bool, typer.Option("--force", help="Classify even what is not dermoscopy.")]
CaseMix = Annotated[
    str, typer.Option(help="How common the classes are: equal, ham10000, or MEL=5,NV=80,…")
]


class RecipeName(StrEnum):
    quick = "quick"
    full = "full"
    gpu = "gpu"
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
    host: Annotated[
        str | None, typer.Option(help="By default this computer alone; 0.0.0.0 for a class.")
    ] = None,
    cases: Annotated[Path | None, typer.Option(help="A dataset, as the case library.")] = None,
) -> None:
    """Start the page."""
    from skin_models.ui.server import launch

    launch(host, port, cases)


@app.command()
def examples(
    training: Annotated[bool, typer.Option("--training", help="The 700 for training.")] = False,
) -> None:
    """Download example cases from the ISIC Archive. The page then uses them by itself."""
    from skin_models.data import ham10000
    from skin_models.data.examples import CASES, TRAINING, download, example_ids
    from skin_models.render.terminal import progress_bars

    name = TRAINING if training else CASES
    with progress_bars() as watcher:
        folder = download(name, partial(watcher.advanced, "downloading"))
    count = f"{len(list(folder.glob('*.jpg')))} of {len(example_ids(name))}"
    typer.echo(
        f"{count} are in {folder}.\n{ham10000.CREDIT}. CC BY-NC 4.0: non-commercial use only."
    )


@app.command()
def predict(
    paths: Annotated[list[Path], typer.Argument(help="Image files, or folders of them.")],
    model: Model = DEFAULT_MODEL,
    out: Annotated[Path | None, typer.Option(help="A CSV file; by default it is printed.")] = None,
    force: Force = False,
    case_mix: CaseMix = "equal",
) -> None:
    """Write a row of probabilities for each image. Exits with 1 if a file was unreadable."""
    from skin_models.analysis.case_mix import prevalences
    from skin_models.analysis.prediction import answer_files
    from skin_models.data.folders import images_among
    from skin_models.models.weights import shared_trained
    from skin_models.render.spreadsheet import holds_other_data, write_predictions
    from skin_models.render.wording import cautions, differential_record

    images = images_among(paths)
    if out:
        _prepare_output(out, ".csv")
        if holds_other_data(out):
            raise SkinModelsError(f"{out} holds more than predictions, so it is not overwritten.")
        if out.is_file() and not any(map(Path.exists, images)):
            raise SkinModelsError(f"No such images exist, so {out} is not overwritten.")
    trained = shared_trained(model)
    card = trained.card
    prevalences(case_mix, card.classes)  # A mistake in it must not cost the file at `out`.
    answers = zip(images, answer_files(trained, images, force, case_mix), strict=True)
    problems = write_predictions(out, card.classes, answers)
    remarks = [*cautions(card.classes, case_mix), differential_record(card), *problems]
    typer.echo("\n".join(remarks), err=True)
    raise typer.Exit(1 if problems else 0)


@app.command()
def explain(
    image: Path,
    out: Annotated[Path, typer.Option(help="The folder for the pictures.")],
    model: Model = DEFAULT_MODEL,
    force: Force = False,
    case_mix: CaseMix = "equal",
    width_mm: Annotated[
        float | None, typer.Option(help="The width of the skin shown, for sizes in millimetres.")
    ] = None,
    deletion: Annotated[bool, typer.Option("--deletion", help="Add the deletion curve.")] = False,
) -> None:
    """Save every view of one image as a PNG."""
    from skin_models import analyse
    from skin_models.analysis.transforms import image_views
    from skin_models.imaging.reading import read_image
    from skin_models.render.figures import save_figures, standalone_views
    from skin_models.render.wording import answer_as_text

    pixels = read_image(image)
    try:
        analysis = analyse(pixels, model, force=force, case_mix=case_mix)
    except NotDermoscopyError as refusal:
        views = image_views(pixels)
        outcome = f"{refusal} --force classifies it. Its wavelets and spectrum are in {out}."
    else:
        views = standalone_views(analysis, width_mm)
        views += [analysis.deletion_view()] if deletion else []
        outcome = f"{answer_as_text(analysis)}\n\nSaved {len(views)} pictures in {out}."
    replaced = save_figures(views, pixels, out)
    typer.echo(outcome + " They replace the earlier set there." * replaced)


@app.command()
def data(
    dataset: DatasetFolder,
    image_column: ImageColumn = "",
    label_column: LabelColumn = "",
    group_column: GroupColumn = "",
) -> None:
    """Show a dataset's classes, lesions, split and problems."""
    from skin_models.data.datasets import open_dataset
    from skin_models.data.loading import unreadable_files
    from skin_models.data.tables import Columns
    from skin_models.render.terminal import print_dataset

    opened = open_dataset(dataset, named=Columns(image_column, label_column, group_column))
    print_dataset(opened, [*filter(None, unreadable_files([case.path for case in opened.cases]))])
    _warn_about(opened)


@app.command()
def train(
    dataset: DatasetFolder,
    model: Annotated[str, typer.Option(help="A model's id, gate or outline.")],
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
    seed: Seed = 0,
    device: Device = "auto",
    starting_weights: Annotated[
        str | None, typer.Option(help="In place of the recipe's: shipped, random or a timm name.")
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", help="NAME=VALUE, such as epochs=5 or levels=all. Repeatable."),
    ] = None,
    image_column: ImageColumn = "",
    label_column: LabelColumn = "",
    group_column: GroupColumn = "",
) -> None:
    """Train a model, and write its weights and its card."""
    from skin_models.files import claimed
    from skin_models.models.card import HelperCard
    from skin_models.render.terminal import print_helper_scores, print_scores, progress_bars
    from skin_models.training import companions, evaluation, run

    if settings and model in companions.NAMES:
        raise SkinModelsError(f"{model} has no settings: leave out --set.")
    opened = _open_and_report(dataset, extra or [], image_column, label_column, group_column)
    _warn_about(opened)
    try:
        with claimed(out, str(out)), progress_bars() as watcher:
            if model in companions.NAMES:
                how = companions.Settings(minutes, device, seed, starting_weights, outside or [])
                card = companions.train(model, opened, out, watcher, how)
            else:
                changes = dict(setting.partition("=")[::2] for setting in settings or [])
                plan = run.make_plan(opened, model, recipe.value, seed, starting_weights, changes)
                card = run.train(opened, plan, out, watcher, minutes, device, outside or [])
    except KeyboardInterrupt:
        resumes = " The same command resumes from the last checkpoint."
        typer.echo("Stopped." + resumes * (model not in companions.NAMES), err=True)
        raise typer.Exit(130) from None
    if isinstance(card, HelperCard):
        print_helper_scores(card)
        typer.echo(f"Saved in {out}. Put that folder in place of weights/{model} to use it.")
        return
    print_scores("Val", card.scores["val"])
    _warn_of_overlap(evaluation.trained_on(out, opened, opened.split("val")))
    typer.echo(f"Saved in {out}. Give that folder as --model to use it.")


@app.command()
def evaluate(
    dataset: DatasetFolder,
    model: Model = DEFAULT_MODEL,
    split: Split = Split.test,
    image_column: ImageColumn = "",
    label_column: LabelColumn = "",
    group_column: GroupColumn = "",
) -> None:
    """Score a model against a dataset's reference diagnoses."""
    from skin_models.models.weights import shared_trained
    from skin_models.render.terminal import print_melanoma_score, print_scores, progress_bars
    from skin_models.training import evaluation, outside

    trained = shared_trained(model)
    opened = _open_and_report(dataset, [], image_column, label_column, group_column)
    cases = opened.split(split.value)
    if not cases:
        raise SkinModelsError(f"{dataset} has no {split.value} images: try --split all.")
    with progress_bars() as watcher:
        scores = evaluation.evaluate(trained.model, cases, watcher).scores(trained.card.calibration)
        left_out, melanoma = scores.images < len(cases), None
        if left_out and "MEL" in trained.model.classes and outside.can_measure_melanoma(cases):
            melanoma = outside.melanoma_score(trained.model, opened.name, cases, watcher)
    part = "all" if split == Split.all else f"{split.value} by {opened.split_origin}"
    print_scores(f"{trained.model.about.title} on {opened.name}, {part}", scores)
    if melanoma:
        print_melanoma_score(melanoma)
    _warn_of_overlap(evaluation.trained_on(model, opened, cases))


@app.command()
def experiment(
    name: Annotated[str, typer.Argument(help="scoreboard, leakage, leakage-fusion or a model.")],
    dataset: DatasetFolder,
    out: Annotated[Path, typer.Option(help="The JSON file for the result.")],
    budget: Annotated[
        int | None, typer.Option(min=64, help="Training images drawn in each run.")
    ] = None,
    only: Annotated[
        list[str] | None, typer.Option(help="A variation or a group of them. Repeatable.")
    ] = None,
    seed: Seed = 0,
    device: Device = "auto",
    image_column: ImageColumn = "",
    label_column: LabelColumn = "",
    group_column: GroupColumn = "",
) -> None:
    """Rerun an experiment from the Evidence tab."""
    from skin_models.experiments.results import holds_a_result
    from skin_models.experiments.run import run_experiment
    from skin_models.files import write_atomically
    from skin_models.render.terminal import print_result, progress_bars

    _prepare_output(out, ".json")
    if out.is_file() and not holds_a_result(out):
        raise SkinModelsError(f"{out} holds no experiment's result, so it is not overwritten.")
    opened = _open_and_report(dataset, [], image_column, label_column, group_column)
    _warn_about(opened)
    with progress_bars() as watcher:
        result = run_experiment(name, opened, watcher, budget, seed, device, only or [])
    named = {"image": image_column, "label": label_column, "group": group_column}
    result.command += "".join(f" --{k}-column {shlex.quote(v)}" for k, v in named.items() if v)
    write_atomically(out, f"{result.model_dump_json()}\n".encode())
    print_result(result)


def _prepare_output(out: Path, suffix: str) -> None:
    from skin_models.data.sheets import WORKBOOKS

    if out.is_dir() or (out.is_file() and out.suffix.lower() != suffix):
        raise SkinModelsError(f"{out} exists and is not a {suffix} file, so it is not overwritten.")
    if out.suffix.lower() in WORKBOOKS:
        raise SkinModelsError(f"No workbook is written: give --out a name that ends in {suffix}.")
    out.parent.mkdir(parents=True, exist_ok=True)


def _open_and_report(source: Path, extra: list[Path], *columns: str) -> "Dataset":
    from skin_models.data.datasets import open_dataset
    from skin_models.data.tables import Columns

    dataset = open_dataset(source, extra, Columns(*columns))
    for problem in dataset.problems:
        typer.echo(str(problem), err=True)
    return dataset


def _warn_of_overlap(images: int) -> None:
    if images:
        typer.echo(f"The model has trained on {images:,} of these images, so this flatters it.")


def _warn_about(dataset: "Dataset") -> None:
    from skin_models.data.survey import warnings

    for warning in warnings(dataset):
        typer.echo(warning, err=True)


def main() -> None:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):  # A class's name may not fit its encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="skin-models")
    except SkinModelsError as error:
        sys.exit(str(error))
    except OSError as error:
        sys.exit(f"{error.filename or 'The command failed'}: {error.strerror or error}.")
