"""An experiment's result in words and cells, the same for the tab, the docs and the terminal."""

from collections.abc import Callable

from skin_models.experiments.catalogue import EXPERIMENTS, SCOREBOARD
from skin_models.experiments.results import Anova, Figure, Result, Row
from skin_models.experiments.variations import Experiment
from skin_models.models.registry import ON_OFFER

NO_DIFFERENCE = "no measurable difference"
LIMITS = (
    "HAM10000 is mostly light skin, from clinics in Austria and Australia, and it has only these "
    "seven diagnoses. None of these figures says how a model does on darker skin, or on "
    "anything else."
)
INTERVALS = (
    "Brackets are 95% intervals, from resampling the test lesions. Each row is one run, so they "
    "leave out the luck of training, and among many comparisons one in twenty differs by chance."
)
Grid = list[list[str]]


def points(figure: Figure | None) -> str:
    """Out of 100."""
    return "{:.0f} ({:.0f} to {:.0f})".format(*(100 * n for n in figure)) if figure else "n/a"


def missed(row: Row) -> Figure | None:
    found = row.melanoma_sensitivity
    return found and Figure(1 - found.value, 1 - found.high, 1 - found.low)


def difference(row: Row) -> str:
    if not row.difference or row.difference.holds_zero:
        return NO_DIFFERENCE if row.difference else ""
    return "{:+.1f} ({:+.1f} to {:+.1f})".format(*(100 * n for n in row.difference))


_COLUMNS: dict[str, tuple[str, Callable[[Row], str]]] = {
    "accuracy": ("accuracy, %", lambda row: points(row.accuracy)),
    "balanced_accuracy": ("balanced accuracy, %", lambda row: points(row.balanced_accuracy)),
    "melanoma_sensitivity": ("melanomas missed per 100", lambda row: points(missed(row))),
    "g_measure": ("G-measure, %", lambda row: points(row.g_measure)),
    "lesion_seen": ("test images whose lesion was in training", lambda r: f"{r.lesion_seen:.0%}"),
    "features": ("features", lambda row: f"{row.features:,}"),
    "seconds": ("seconds", lambda row: f"{row.seconds:.1f}"),
    "difference": ("balanced accuracy against the first row", difference),
}


def experiment(result: Result) -> Experiment:
    return EXPERIMENTS[result.experiment]


def table(result: Result, rows: list[Row]) -> Grid:
    """With its headings first."""
    if result.experiment == SCOREBOARD:
        return _scoreboard(rows)
    wanted = ("accuracy", "balanced_accuracy", "melanoma_sensitivity", *experiment(result).shown)
    present = (
        key for key in (*wanted, "difference") if any(getattr(r, key) is not None for r in rows)
    )
    columns = [_COLUMNS[key] for key in present]
    cells = ([row.name, *(cell(row) for _, cell in columns)] for row in rows)
    return [["", *(title for title, _ in columns)], *cells]


def _scoreboard(rows: list[Row]) -> Grid:
    titles = ["", "paper's accuracy, %", "our accuracy, %", "balanced accuracy, %"]
    titles += ["melanoma sensitivity, %", "melanoma AUC, %", "calibration error, %", "MB", "ms"]
    grid = [titles]
    for row in rows:
        if closer := row.portrait:
            claim = ON_OFFER[closer.model].about.claimed_accuracy
            figures = row.accuracy, row.balanced_accuracy, row.melanoma_sensitivity
            cells = map(points, (*figures, closer.melanoma_auc, closer.calibration_error))
            costs = f"{closer.megabytes:.0f}", f"{closer.milliseconds:.0f}"
            grid.append([row.name, f"{100 * claim:.1f}" if claim else "none", *cells, *costs])
    return grid


def question(result: Result) -> str:
    """One variation alone compares nothing."""
    return experiment(result).question if len(result.rows) > 1 else "How does it score?"


def provenance(result: Result) -> str:
    budget = (
        f" Each run drew {result.budget:,} training images, repeats included."
        if result.budget
        else ""
    )
    return (
        f"On {result.dataset} ({result.images:,} images, {len(result.classes)} classes), with seed "
        f"{result.seed}, in {result.minutes:g} minutes on a {result.device}.{budget}"
    )


def anova(found: Anova) -> str:
    verdict = "not all rows are alike" if found.p < 0.05 else NO_DIFFERENCE
    return (
        f"Analysis of variance, over each row's balanced accuracy in {found.parts} parts of the "
        f"test lesions: F = {found.f:g}, p = {found.p:g}, so {verdict}."
    )


def findings(result: Result) -> str:
    compared = [row for row in result.rows if row.difference]
    differing = sum(difference(row) != NO_DIFFERENCE for row in compared)
    if not differing:
        return NO_DIFFERENCE if compared else ""
    return f"{differing} of {len(compared)} comparisons show a measurable difference"


def heading(result: Result) -> str:
    classes = f", with {len(result.classes)} classes" * (len(result.classes) != 7)
    return experiment(result).title + classes + f", with seed {result.seed}" * bool(result.seed)
