"""Ids that name no one lesion or patient, and would tie a whole dataset together."""

from collections import Counter, defaultdict
from dataclasses import replace

from skin_models.data.splits import HELD_OUT_SHARE, Case, complete_split, drop_leaks, link_lesions
from skin_models.data.tables import Table, id_kind
from skin_models.errors import DatasetError

CROWD = 10  # images under one id


def split_by_ids(cases: list[Case], tables: list[Table], group_column: str) -> list[Case]:
    """Complete the split, and stop if a column such as a study's arm leaves a side empty."""
    split = complete_split(link_lesions(cases))
    chosen = id_kind(group_column)
    doubtful = {"group", "lesion"} - {chosen}
    sizes = Counter(name for case in cases for name in case.ids if name.split()[0] in doubtful)
    name, size = max(sorted(sizes.items()), key=lambda item: item[1], default=("", 0))
    if size < max(CROWD, HELD_OUT_SHARE * len(cases)):
        return split
    kind, value = name.split(maxsplit=1)
    others = [_without(kind, case) for case in cases]
    if _sides(split) >= _sides(complete_split(link_lesions(others))):
        return split
    if chosen:
        return split_by_ids(others, tables, group_column)
    table, column = next((t, c) for t in tables for c in t.titles if id_kind(c) == kind)
    raise DatasetError(
        f"The column {table.listing([column])} of {table.name} ties {size:,} images together as "
        f"“{value}”, which leaves a side of the split empty. If it holds no ids, rename it, or "
        "give the column of patients or lesions as the group column (--group-column)."
    )


def without_lesion_numbers(cases: list[Case]) -> list[Case]:
    """Where most patients have a lesion 1, only the patient's id says what belongs together."""
    owners: dict[str, set[str]] = defaultdict(set)
    for case in cases:
        for lesion in case.ids_of("lesion"):
            if not (patients := case.ids_of("patient")):
                return cases  # This lesion could be any patient's.
            owners[lesion] |= patients
    if max(map(len, owners.values()), default=0) <= max(2, len(set().union(*owners.values())) / 2):
        return cases
    return [_without("lesion", case) for case in cases]


def _without(kind: str, case: Case) -> Case:
    return replace(case, ids=case.ids - case.ids_of(kind))


def _sides(cases: list[Case]) -> set[str]:
    return {case.split for case in drop_leaks(cases)[0]}
