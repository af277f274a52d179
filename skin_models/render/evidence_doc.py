"""Prints docs/evidence.md from the results in assets/."""

import sys
from collections.abc import Iterator

from skin_models.experiments.catalogue import SCOREBOARD
from skin_models.experiments.results import Result, shipped_results
from skin_models.models.registry import ON_OFFER
from skin_models.render import evidence

OPENING = """# Evidence

<!-- Written by: python -m skin_models.render.evidence_doc > docs/evidence.md -->

What the Evidence tab shows, from the files in `assets/results`. [Experiments](experiments.md)
explains the method, and how to rerun one on your own data."""


def _table(grid: evidence.Grid) -> str:
    rows = [grid[0], ["---"] * len(grid[0]), *grid[1:]]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _section(result: Result) -> Iterator[str]:
    experiment = evidence.experiment(result)
    yield f"## {evidence.heading(result)}"
    yield f"{evidence.question(result)} {experiment.method} {evidence.provenance(result)}"
    yield f"```sh\n{result.command}\n```"
    for group, rows in result.groups().items():
        yield from [f"### {group}"] * bool(group)
        yield _table(evidence.table(result, rows))
    if result.anova:
        yield evidence.anova(result.anova)
    if result.experiment == SCOREBOARD:
        abouts = (kind.about for kind in ON_OFFER.values() if kind.about.protocol)
        yield _table([["", "how the paper tested"], *([one.title, one.protocol] for one in abouts)])


def document() -> str:
    sections = (part for result in shipped_results().values() for part in _section(result))
    return "\n\n".join([OPENING, evidence.INTERVALS, evidence.LIMITS, *sections]) + "\n"


if __name__ == "__main__":
    sys.stdout.buffer.write(document().encode())
