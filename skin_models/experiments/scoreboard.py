"""The shipped models on a dataset's test images, through the same path as every other answer."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from statistics import median

import numpy as np

from skin_models.analysis.prediction import run_model
from skin_models.data.datasets import Dataset
from skin_models.data.splits import Case, Facts
from skin_models.errors import DatasetError
from skin_models.experiments.figures import Answers
from skin_models.experiments.protocols import unseen_by_shipped
from skin_models.experiments.results import Figure, Portrait, Row, Subgroup
from skin_models.imaging.framing import Map
from skin_models.imaging.reading import read_image
from skin_models.models.registry import ON_OFFER
from skin_models.models.weights import WEIGHTS_FILE, Trained, locate, shared_trained
from skin_models.training.curves import Line, as_line, reliability, roc_curves
from skin_models.training.evaluation import describe_cases
from skin_models.training.metrics import Indices, auc_with_interval, calibration_error, confusion
from skin_models.training.progress import Watcher

TIMED_IMAGES = 9
LEAST_SUBGROUP = 20
MOST_POINTS = 150  # of one class in a t-SNE


def _age_band(facts: Facts) -> str:
    if facts.years is None:
        return ""
    return "under 40" if facts.years < 40 else "40 to 59" if facts.years < 60 else "60 and over"


SUBGROUPS: dict[str, Callable[[Facts], str]] = {
    "Sex": lambda facts: facts.sex.lower(),
    "Age": _age_band,
    "Body site": lambda facts: facts.site.lower(),
    "Source clinic": lambda facts: facts.source,
}


def scoreboard(dataset: Dataset, seed: int, watcher: Watcher) -> list[Row]:
    classes = shared_trained(next(iter(ON_OFFER))).card.classes
    cases = [c for c in dataset.split("test") if c.label in classes and unseen_by_shipped(c)]
    if len(cases) < LEAST_SUBGROUP:
        raise DatasetError(
            f"The scoreboard needs {LEAST_SUBGROUP} test images of {', '.join(classes)} that the "
            "models did not train on."
        )
    if left_out := len(dataset.split("test")) - len(cases):
        watcher.told(f"{left_out} test images are left out: of other classes, or trained on.")
    rows = []
    for trained in map(shared_trained, ON_OFFER):
        found, embeddings = describe_cases(trained.model, cases, watcher)
        shares, lesions = found.probabilities, [case.lesion for case in found.cases]
        answers = Answers(classes, found.labels, shares.argmax(1), lesions)
        rows.append(answers.row("", trained.model.about.title, 0, None))
        rows[-1].portrait = _portrait(trained, found.cases, answers, shares, embeddings, seed)
    return rows


def _portrait(
    trained: Trained, cases: list[Case], answers: Answers, shares: Map, embeddings: Map, seed: int
) -> Portrait:
    labels, classes, melanomas = answers.labels, trained.card.classes, answers.melanomas()
    auc = None
    if 0 < melanomas.sum() < len(cases):
        value, interval = auc_with_interval(
            melanomas, shares[:, classes.index("MEL")], answers.lesions
        )
        auc = Figure(*np.round([value, *interval], 4))
    files = (locate(one.card.model) / WEIGHTS_FILE for one in (trained, *trained.members))
    return Portrait(
        model=trained.card.model,
        sha256=trained.card.sha256,
        classes=classes,
        melanoma_auc=auc,
        calibration_error=answers.figure(partial(calibration_error, labels, shares)),
        megabytes=round(sum(path.stat().st_size for path in files) / 1e6, 1),
        milliseconds=_milliseconds(trained, cases),
        confusion=confusion(labels, answers.answers, len(classes)),
        roc=roc_curves(labels, shares, classes),
        reliability=reliability(labels, shares),
        tsne=_tsne(embeddings, labels, classes, seed),
        subgroups={
            title: found
            for title, name_of in SUBGROUPS.items()
            if (found := _subgroups(answers, [name_of(case.facts) for case in cases]))
        },
    )


def _milliseconds(trained: Trained, cases: Sequence[Case]) -> float:
    times = []
    for image in (read_image(case.path) for case in cases[:TIMED_IMAGES]):
        began = time.perf_counter()
        run_model(trained.model, [image])
        times.append(time.perf_counter() - began)
    return round(1000 * median(times))


def _tsne(embeddings: Map, labels: Indices, classes: Sequence[str], seed: int) -> dict[str, Line]:
    from sklearn.manifold import TSNE

    kept = np.concatenate([np.flatnonzero(labels == n)[:MOST_POINTS] for n in range(len(classes))])
    points = TSNE(perplexity=min(30, len(kept) / 4), random_state=seed).fit_transform(
        embeddings[kept]
    )
    points = (points - points.min(0)) / np.ptp(points, axis=0).clip(1e-9)
    return {name: as_line(*points[labels[kept] == n].T) for n, name in enumerate(classes)}


def _subgroups(answers: Answers, names: list[str]) -> list[Subgroup]:
    """Plain accuracy, since a small group lacks the rare classes. The smallest are pooled."""
    members, sizes = defaultdict(list), Counter(names)
    for index, name in enumerate(names):
        small = sizes[name] < LEAST_SUBGROUP
        members["other or unknown" if small or not name else name].append(index)
    found = []
    for name, indices in sorted(members.items(), key=lambda group: -len(group[1])):
        among = np.isin(range(len(names)), indices)
        melanomas = among & answers.melanomas()
        found.append(
            Subgroup(
                name=name,
                images=len(indices),
                accuracy=answers.share_right(among),
                melanomas=int(melanomas.sum()),
                melanomas_missed=int((melanomas & (answers.labels != answers.answers)).sum()),
            )
        )
    return found if len(found) > 1 else []
