"""Giving a folder's images their diagnoses: from its tables, or from a folder per class."""

import filecmp
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from skin_models.data import labels
from skin_models.data.diagnoses import class_names, is_diagnosis
from skin_models.data.folders import images_in, visible_files
from skin_models.data.labels import Labelling
from skin_models.data.sheets import is_sheet
from skin_models.data.splits import SPLITS, Case, Problem
from skin_models.data.tables import (
    Columns,
    ImageIndex,
    Row,
    Table,
    facts_in,
    heading,
    ids_in,
    read_tables,
)
from skin_models.errors import DatasetError

FOLDERS = "folders"  # as the diagnosis column, this means the class folders
SPLIT_NAMES = {name: name for name in SPLITS} | {
    "training": "train",
    "valid": "val",
    "validation": "val",
    "testing": "test",
}


class LabelledFolder:
    def __init__(self, folder: Path, named: Columns, problems: list[Problem]) -> None:
        self.folder, self.named, self.problems = folder, named, problems
        files = visible_files(folder)
        present = {path: path.exists() for path in images_in(folder, files)}
        self.images = [path for path, exists in present.items() if exists]
        problems += (Problem(p.name, "is a link to nothing.") for p in present if not present[p])
        self.index = ImageIndex(folder, self.images)
        sheets = list(filter(is_sheet, files))
        self.split_file = next((path for path in sheets if path.name.lower() == "split.csv"), None)
        self.tables = [table for path in sheets for table in read_tables(path, self.index, named)]
        for title in (named.image, named.group, named.label * (named.label != FOLDERS)):
            if title and not any(heading(title) in table.titles for table in self.tables):
                raise DatasetError(f"No table of images in {folder.name} has a column “{title}”.")

    def cases(self) -> tuple[list[Case], str]:
        """The cases, and where their diagnoses came from."""
        if found := self._labellings():
            cases, source = self._from_tables(found), "; ".join(one.source for one in found)
        else:
            cases, source = self._from_folders(), "its class folders"
        rows: dict[Path, list[Row]] = defaultdict(list)
        for table in self.tables:
            for row in table.rows:
                for path in self.index.find(row[table.image]):
                    rows[path].append(row)
        return [self._described(case, rows[case.path]) for case in cases], source

    def _described(self, case: Case, rows: list[Row]) -> Case:
        ids = frozenset().union(*(ids_in(row, self.named) for row in rows))
        return replace(case, ids=ids, facts=facts_in(rows)) if rows else case

    def _labellings(self) -> list[Labelling]:
        """Empty if the folders hold the classes."""
        if self.named.label == FOLDERS:
            return []
        tables = [table for table in self.tables if table.name.lower() != "split.csv"]
        found = [one for table in tables if (one := labels.recognise(table, self.named))]
        folders = {place[0] for image in self.images if (place := self._place(image)[1])}
        by_diagnosis = len(folders) > 1 and any(map(is_diagnosis, folders))
        if found and not (by_diagnosis and all(one.one_hot for one in found)):
            return found
        archive = [one for table in tables if (one := labels.from_archive(table))]
        # People sort a download into classes of their own, and leave its table beside them.
        if by_diagnosis or (archive and len(folders) > 1):
            return []
        if archive:
            return archive
        guesses = [
            labels.by_column(table, column)
            for table in tables
            for column in labels.candidates(table, self.named)
        ]
        if len(folders) > 1:
            if guesses and not any(self._repeats(guess, folders) for guess in guesses):
                raise DatasetError(
                    f"The diagnoses of {self.folder.name} could be its folders' names, or "
                    f"{' or '.join(guess.source for guess in guesses)}: give that column, or "
                    f"“{FOLDERS}”, as the diagnosis column (--label-column)."
                )
            return []
        for table in tables:
            if len(columns := labels.candidates(table, self.named)) > 1:
                raise labels.ambiguous(table, columns)
        if not guesses:
            raise DatasetError(
                f"{self.folder.name} has no labels: it needs a folder per class, or a CSV or xlsx "
                "table with a column of image names and a column of diagnoses."
            )
        return guesses

    @staticmethod
    def _repeats(guess: Labelling, folders: set[str]) -> bool:
        named = {heading(label) for row in guess.table.rows for label in guess.read(row)}
        return named == set(map(heading, folders))

    def _place(self, image: Path) -> tuple[str, tuple[str, ...]]:
        """Its split, and the folders below that."""
        folders = image.parts[len(self.folder.parts) : -1]
        split = SPLIT_NAMES.get(folders[0].lower(), "") if folders else ""
        return split, folders[1:] if split else folders

    def _from_folders(self) -> list[Case]:
        cases = []
        for image in self.images:
            split, folders = self._place(image)
            if folders:
                cases.append(Case(image, folders[0], split))
            else:
                self._leave_out(image, "it is in no class's folder")
        return cases

    def _from_tables(self, labellings: list[Labelling]) -> list[Case]:
        given: dict[Path, list[str]] = defaultdict(list)
        unclear, spare = set(), set()
        for labelling in labellings:
            for row in labelling.table.rows:
                found = self.index.find(cell := row[labelling.table.image])
                if not found:
                    self.problems.append(Problem(cell, "is in the table, but has no file."))
                elif any(not filecmp.cmp(found[0], other, False) for other in found[1:]):
                    unclear.update(found)
                else:
                    given[found[0]] += labelling.read(row)
                    spare.update(found[1:])
        class_of = class_names(label for found in given.values() for label in found)
        cases = []
        for image in self.images:
            classes = {class_of[label] for label in given.get(image, ())}
            if len(classes) == 1:
                cases.append(Case(image, classes.pop(), self._place(image)[0]))
            elif classes:
                self._leave_out(image, "the table gives it conflicting diagnoses")
            elif image in spare:
                self._leave_out(image, "the same file is in another folder, and counts once")
            elif image in unclear:
                self._leave_out(image, "different files have this name")
            else:
                self._leave_out(image, "the table gives it no diagnosis")
        return cases

    def with_given_split(self, cases: list[Case]) -> tuple[list[Case], str]:
        """The cases on the sides that the folder gives them, if any, and where it says so."""
        tables = [table for table in self.tables if "split" in table.titles]
        if self.split_file:
            name = self.split_file.name
            if not (tables := [table for table in tables if table.name == name]):
                raise DatasetError(f"{name} needs the columns image_id and split.")
            return self._listed(cases, tables[:1], name), "its split.csv"
        if any(case.split for case in cases):
            return cases, "its train, val and test folders"
        # The same heading is also used for fold numbers.
        if tables := [t for t in tables if SPLIT_NAMES.keys() & map(str.lower, t.values("split"))]:
            column = f"the split column of {' and '.join(sorted({t.name for t in tables}))}"
            return self._listed(cases, tables, column), column
        return cases, ""

    def _listed(self, cases: list[Case], tables: list[Table], name: str) -> list[Case]:
        listed = defaultdict(set)
        for table in tables:
            for row in table.rows:
                if row["split"].lower() not in SPLIT_NAMES:
                    raise DatasetError(
                        f"{table.name} gives {row[table.image]} the split “{row['split']}”: use "
                        "train, val or test."
                    )
                for path in self.index.find(row[table.image]):
                    listed[path].add(SPLIT_NAMES[row["split"].lower()])
        placed = []
        for case in cases:
            if len(splits := listed[case.path]) == 1:
                placed.append(replace(case, split=splits.pop()))
            else:
                fault = "puts it on two sides" if splits else "does not list it"
                self._leave_out(case.path, f"{name} {fault}")
        return placed

    def _leave_out(self, image: Path, reason: str) -> None:
        self.problems.append(Problem(image.name, f"is left out: {reason}."))
