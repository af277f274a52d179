"""Cases, and dividing them so that no lesion is on two sides."""

import hashlib
import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from scipy.cluster.hierarchy import DisjointSet

from skin_models.data.sheets import as_number

SPLITS = ("train", "val", "test")
HELD_OUT_SHARE = 0.1


class Facts(NamedTuple):
    """What a table says about a case besides its diagnosis, in the table's own words."""

    age: str = ""
    sex: str = ""
    site: str = ""
    source: str = ""
    confirmed_by: str = ""
    credit: str = ""
    licence: str = ""

    @property
    def years(self) -> int | None:
        return int(age) if 0 <= (age := as_number(self.age)) < 150 else None


class Problem(NamedTuple):
    image: str
    fault: str  # the rest of the sentence

    def __str__(self) -> str:
        return f"{self.image} {self.fault}"


@dataclass(frozen=True)
class Case:
    path: Path
    label: str
    split: str = ""
    ids: frozenset[str] = frozenset()  # of its lesion and patient, where the dataset has them
    lesion: str = ""  # one name for all the cases that must stay together
    facts: Facts = Facts()  # noqa: RUF009
    digest: str = ""  # of its file, if another file may be the same

    @property
    def id_kinds(self) -> set[str]:
        """An image's own ISIC id has no kind."""
        return {name.split()[0] for name in self.ids if " " in name}

    def ids_of(self, kind: str) -> set[str]:
        return {name for name in self.ids if name.startswith(f"{kind} ")}


def link_lesions(cases: Sequence[Case]) -> list[Case]:
    """Give one `lesion` to cases that share an id, or whose files are copies of each other."""
    glimpses = [_glimpse(case.path) for case in cases]
    alike = Counter(glimpses)
    digests = [
        case.digest or (file_digest(case.path) if alike[glimpse] > 1 else "")
        for case, glimpse in zip(cases, glimpses, strict=True)
    ]
    linked = DisjointSet(range(len(cases)))
    first_with: dict[str, int] = {}
    for index, case in enumerate(cases):
        for key in (case.ids | {digests[index]}) - {""}:
            linked.merge(index, first_with.setdefault(key, index))
    names: dict[int, str] = {}
    uses: Counter[str] = Counter()
    for members in sorted(linked.subsets(), key=min):
        name = min(f"{cases[index].label}/{cases[index].path.name}" for index in members)
        uses[name] += 1  # Train and test folders often both have a 1.jpg.
        names |= dict.fromkeys(members, f"{name} {uses[name]}")
    return [replace(case, lesion=names[n], digest=digests[n]) for n, case in enumerate(cases)]


def _glimpse(path: Path) -> tuple[int, bytes]:
    """Its size and a few bytes, which tell nearly all files apart without reading them."""
    try:
        with path.open("rb", buffering=0) as file:
            size = file.seek(0, os.SEEK_END)
            file.seek(size // 2)
            return size, file.read(64)
    except OSError:  # It is named as unreadable when it is decoded.
        return -1, os.fsencode(path)


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def copies_among(cases: Sequence[Case]) -> list[Problem]:
    originals: dict[str, Case] = {}
    found = []
    for case in cases:
        if case.digest and (first := originals.setdefault(case.digest, case)) is not case:
            fault = "has a copy, which stays on the same side of the split."
            if first.label != case.label:
                fault = "has a copy with another diagnosis: check both."
            found.append(Problem(f"{_shown(first)} (= {_shown(case)})", fault))
    return found


def _shown(case: Case) -> str:
    return f"{case.path.parent.name}/{case.path.name}"


def complete_split(cases: Sequence[Case]) -> list[Case]:
    """Hold out a tenth of each class for val, and for test if no split was given at all.

    The choice depends on file names alone, so that training and evaluation agree on it.
    """
    given = {case.split for case in cases}
    wanted = ("test", "val") if given == {""} else () if "val" in given else ("val",)
    lesions: dict[str, list[Case]] = defaultdict(list)
    for case in cases:
        if case.split in ("", "train"):
            lesions[case.lesion].append(case)
    by_class = defaultdict(list)
    for lesion in sorted(lesions, key=lambda name: hashlib.sha256(ascii(name).encode()).digest()):
        by_class[lesions[lesion][0].label].append(lesion)
    held_out = {}
    for remaining in by_class.values():
        quota = HELD_OUT_SHARE * sum(len(lesions[lesion]) for lesion in remaining)
        for split in reversed(wanted):
            taken = 0
            while taken < quota and len(remaining) > 1:
                lesion = remaining.pop()
                held_out[lesion] = split
                taken += len(lesions[lesion])
    return [
        case
        if case.split in ("val", "test")
        else replace(case, split=held_out.get(case.lesion, "train"))
        for case in cases
    ]


def drop_leaks(cases: Sequence[Case]) -> tuple[list[Case], list[Problem]]:
    """Leave out, and name, each case whose lesion is also in a later split."""
    last: dict[str, str] = {}
    for case in cases:
        last[case.lesion] = max(case.split, last.get(case.lesion, "train"), key=SPLITS.index)
    return [case for case in cases if case.split == last[case.lesion]], [
        Problem(case.path.name, f"is left out of {case.split}: its lesion is also in {side}.")
        for case in cases
        if case.split != (side := last[case.lesion])
    ]
