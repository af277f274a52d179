"""A class round: the teacher steps through cases, and students vote without accounts or names."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from skin_models.classroom.library import Library
from skin_models.data.splits import Case
from skin_models.errors import SkinModelsError

STEPS = ("image", "vote", "models", "diagnosis")
MOST_VOTERS = 1000


@dataclass
class Round:
    library: Library
    notes: dict[str, str]  # for each case, in order
    began: datetime = field(default_factory=datetime.now)
    position: int = 0  # counts steps, across cases
    ended: bool = False
    _revealed: int = -1  # the last case whose models' answers have been shown
    _votes: dict[tuple[int, int], str] = field(default_factory=dict)  # by case and voter
    _voters: dict[str, int] = field(default_factory=dict)

    @property
    def number(self) -> int:
        return self.position // len(STEPS)

    @property
    def step(self) -> str:
        return STEPS[self.position % len(STEPS)]

    @property
    def key(self) -> str:
        return list(self.notes)[self.number]

    @property
    def case(self) -> Case:
        return self.library.case(self.key)

    @property
    def at_the_end(self) -> bool:
        return self.position == len(STEPS) * len(self.notes) - 1

    @property
    def vote_is_over(self) -> bool:
        """Going back does not reopen a vote whose answer has been seen."""
        return self.number <= self._revealed or self.ended

    @property
    def voting(self) -> bool:
        return self.step == "vote" and not self.vote_is_over

    @cached_property
    def lesions(self) -> set[str]:
        return {self.library.case(key).lesion for key in self.notes}

    def go_to(self, position: int) -> None:
        self.position = min(max(position, 0), len(STEPS) * len(self.notes) - 1)
        if self.step in STEPS[2:]:
            self._revealed = max(self._revealed, self.number)

    def vote(self, visitor: str, number: int, label: str) -> None:
        if not self.voting or number != self.number:
            raise SkinModelsError("Voting on that case has closed.")
        if label not in self.library.classes:
            raise SkinModelsError("That is not one of the diagnoses.")
        if visitor not in self._voters and len(self._voters) >= MOST_VOTERS:
            raise SkinModelsError("This round is full.")
        self._votes[number, self._voters.setdefault(visitor, len(self._voters) + 1)] = label

    def vote_of(self, visitor: str) -> str | None:
        return self._votes.get((self.number, self._voters.get(visitor, 0)))

    def counts(self) -> Counter[str]:
        return Counter(vote for (n, _), vote in list(self._votes.items()) if n == self.number)

    def rows(self) -> list[list[str]]:
        """A vote each. A voter's number only tells in which order the phones first voted."""
        cases = [self.library.case(key) for key in self.notes]
        return [
            ["case", "image", "reference", "voter", "vote"],
            *(
                [str(n + 1), cases[n].path.stem, cases[n].label, str(voter), vote]
                for (n, voter), vote in sorted(self._votes.items())
            ),
        ]
