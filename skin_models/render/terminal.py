"""Tables and progress bars for the command line. Users' text is never read as markup."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.progress import Progress, TaskID
from rich.table import Table

from skin_models.data import survey
from skin_models.data.datasets import Dataset
from skin_models.data.splits import Problem
from skin_models.experiments.results import Result
from skin_models.models.card import HelperCard, MelanomaScore, Scores
from skin_models.render import evidence
from skin_models.render.card_wording import class_table
from skin_models.training.progress import Watcher
from skin_models.training.state import Check

output = Console(markup=False, highlight=False, emoji=False)
messages = Console(markup=False, highlight=False, emoji=False, stderr=True, soft_wrap=True)


class ProgressBars(Watcher):
    def __init__(self, progress: Progress) -> None:
        self.progress = progress
        self.tasks: dict[str, TaskID] = {}
        self.said: set[str] = set()

    def advanced(self, task: str, done: float) -> None:
        if task not in self.tasks:
            self.tasks[task] = self.progress.add_task(task, total=1)
        self.progress.update(self.tasks[task], completed=done)

    def checked(self, check: Check) -> None:
        line = (
            f"{time.strftime('%X')} {check.stage}, epoch {check.epochs:.1f}: "
            f"loss {check.train_loss:.3f}, val loss {check.val_loss:.3f}"
        )
        if check.val_balanced_accuracy is not None:
            line += f", val balanced accuracy {check.val_balanced_accuracy:.3f}"
        messages.print(line)

    def told(self, message: str) -> None:
        if message not in self.said:
            self.said.add(message)
            messages.print(message)


@contextmanager
def progress_bars() -> Iterator[Watcher]:
    shown = messages.is_terminal
    with Progress(
        console=messages, transient=True, disable=not shown, refresh_per_second=4
    ) as bars:
        yield ProgressBars(bars)


def print_dataset(dataset: Dataset, unreadable: Sequence[Problem]) -> None:
    counts, totals = survey.class_counts(dataset)
    rows = [[label, *map(str, row)] for label, row in (*counts.items(), ("total", totals))]
    output.print(f"{dataset.name}. {survey.origins(dataset)}", soft_wrap=True)
    output.print(_table(["class", *survey.HEADINGS], rows))
    problems = (*dataset.problems, *unreadable)
    print(f"Problems: {len(problems) or 'none'}", *problems, sep="\n")


def print_result(result: Result) -> None:
    output.print(f"{evidence.heading(result)}. {evidence.provenance(result)}", soft_wrap=True)
    for group, rows in result.groups().items():
        headings, *cells = evidence.table(result, rows)
        output.print(*[group] * bool(group))
        table = _table(headings, [[cell.replace(" (", "\n(") for cell in row] for row in cells])
        table.padding, table.show_lines, table.width = (0, 0), True, max(output.width, 100)
        output.print(table, crop=False)
    if result.anova:
        output.print(evidence.anova(result.anova), soft_wrap=True)


def print_scores(title: str, scores: Scores) -> None:
    low, high = scores.balanced_accuracy_interval
    output.print(f"{title}: {scores.images:,} images", soft_wrap=True)
    output.print(
        f"Balanced accuracy {scores.balanced_accuracy:.3f} (95% interval {low:.3f} to {high:.3f})"
    )
    output.print(f"Accuracy {scores.accuracy:.3f}")
    _print_weighing(scores)
    headings, *rows = class_table(scores)
    output.print(_table(headings, rows))
    output.print("Confusion matrix: a row per reference diagnosis, a column per answer")
    counts = zip(scores.classes, scores.confusion, strict=True)
    output.print(_table(["", *scores.classes], [[name, *map(str, row)] for name, row in counts]))


def _print_weighing(scores: Scores) -> None:
    lines = []
    if scores.calibration_error_interval:
        low, high = scores.calibration_error_interval
        error = scores.calibration_error
        lines.append(f"Calibration error {error:.3f} (95% interval {low:.3f} to {high:.3f})")
    if found := scores.differential:
        held = ", ".join(f"{label} {share:.2f}" for label, share in found.coverage.items())
        lines.append(f"Differential: {found.mean_size:.2f} classes on average; coverage {held}")
    if alert := scores.malignancy:
        missed = (
            f"{n} of {scores.classes[label].images} {label}" for label, n in alert.missed.items()
        )
        alarms = (
            "" if alert.false_alarms is None else f"; raised by {alert.false_alarms:.0%} of benign"
        )
        lines.append(f"Malignancy alert: missed {', '.join(missed)}{alarms}")
    output.print(*lines, sep="\n", soft_wrap=True)


def print_helper_scores(card: HelperCard) -> None:
    headings = list(next(iter(card.scores.values()), {}))
    rows = [[name, *(f"{n:.4g}" for n in row.values())] for name, row in card.scores.items()]
    output.print(_table(["held out", *headings], rows))


def print_melanoma_score(score: MelanomaScore) -> None:
    low, high = score.interval
    output.print(
        f"Melanoma AUC {score.auc:.3f} (95% interval {low:.3f} to {high:.3f}) on {score.images:,} "
        "images, counting those of classes that the model lacks",
        soft_wrap=True,
    )


def _table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> Table:
    table = Table(box=box.SIMPLE_HEAD)
    for index, heading in enumerate(headings):
        table.add_column(heading, justify="right" if index else "left", overflow="fold")
    for row in rows:
        table.add_row(*row)
    return table
