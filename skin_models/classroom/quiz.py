"""A student's quiz. Its whole state is the list of attempts, which their browser keeps."""

import random
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pydantic import BaseModel

from skin_models.classroom.index import Index
from skin_models.classroom.library import names_it
from skin_models.data.splits import Case

RETURN_WEIGHT = 3  # how much more often a diagnosis comes for each recent miss of it
RECENT = 4


class Attempt(BaseModel):
    case: str
    label: str
    first: str  # before the model's answer was shown
    final: str
    model: str  # its answer


@dataclass(frozen=True)
class Tally:
    cases: int
    right: int
    melanomas: int
    melanomas_missed: int


def tally(labels_and_answers: Sequence[tuple[str, str]]) -> Tally:
    right = [
        (label, answer == label or names_it(answer, label)) for label, answer in labels_and_answers
    ]
    melanomas = [named for label, named in right if label == "MEL"]
    return Tally(
        len(right), sum(named for _, named in right), len(melanomas), melanomas.count(False)
    )


@dataclass(frozen=True)
class Score:
    alone: Tally
    advised: Tally
    adviser: Tally
    models: dict[str, Tally]  # those whose answers to all these cases are in the index
    talked_out: int  # of a right answer, by a model that was wrong
    talked_in: int


def score(attempts: Sequence[Attempt], index: Index) -> Score:
    answers = [index.answers(one.case) for one in attempts]
    changed = [one for one in attempts if one.first != one.final and names_it(one.model, one.final)]
    return Score(
        alone=tally([(one.label, one.first) for one in attempts]),
        advised=tally([(one.label, one.final) for one in attempts]),
        adviser=tally([(one.label, one.model) for one in attempts]),
        models={
            model: tally(
                [(one.label, said[model]) for one, said in zip(attempts, answers, strict=True)]
            )
            for model in (answers[0] if answers and all(answers) else ())
        },
        talked_out=sum(one.first == one.label for one in changed),
        talked_in=sum(one.final == one.label for one in changed),
    )


def next_case(
    cases: Mapping[str, Case], attempts: Sequence[Attempt], seed: str, in_order: bool
) -> str:
    """The same until another attempt is added, so a reload does not skip a hard one.

    No case comes again before the others of its diagnosis, or in a set before all the others.
    """
    times = Counter(one.case for one in attempts)
    if in_order:
        return min(cases, key=lambda key: times[key])
    labels = sorted({case.label for case in cases.values()})
    recent = ([one for one in attempts if one.label == label][-RECENT:] for label in labels)
    weights = [1 + RETURN_WEIGHT * sum(one.first != one.label for one in past) for past in recent]
    chance = random.Random(f"{seed} {len(attempts)}")
    (label,) = chance.choices(labels, weights)
    fitting = [key for key, case in cases.items() if case.label == label]
    return min(fitting, key=lambda key: (times[key], chance.random()))
