"""Giving a folder's images their diagnoses: from its tables, or from a folder per class."""

import filecmp
import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from skin_models.data import labels
from skin_models.data.diagnoses import class_names, is_diagnosis
from skin_models.data.folders import images_in, visible_files
from skin_models.data.labels import Labelling
from skin_models.data.layout import places_of, top_folders, unwrapped
from skin_models.data.sheets import is_other_spreadsheet, is_sheet
from skin_models.data.splits import Case, Problem
from skin_models.data.tables import (
    Columns,
    ImageIndex,
    Row,
    Table,
    facts_in,
    heading,
    ids_in,
    known,
    read_tables,
)
from skin_models.errors import DatasetError

FOLDERS = "folders"  # as the diagnosis column, this means the class folders
LOST_ZEROS = "is in the table without its file's leading zeros: format the column as text."
SAVE_AS = "save it as xlsx or “CSV UTF-8”"


class LabelledFolder:
    def __init__(self, folder: Path, named: Columns, problems: list[Problem]) -> None:
        self.folder, self.named, self.problems = folder, named, problems
        files = visible_files(folder)
        present = {path: path.exists() for path in images_in(folder, files)}
        self.images = [path for path, exists in present.items() if exists]
        problems += (Problem(p.name, "is a link to nothing.") for p in present if not present[p])
        self.index = ImageIndex(folder, self.images)
        self.places = places_of(folder, self.images)
        self.unread = [path.name for path in files if self._is_unread_table(path)]
        problems += (Problem(name, f"is not read: {SAVE_AS}.") for name in self.unread)
        sheets = list(filter(is_sheet, files))
        self.split_file = next((path for path in sheets if path.name.lower() == "split.csv"), None)
        self.tables = [table for path in sheets for table in read_tables(path, self.index, named)]
        for title in (named.image, named.group, named.label * (named.label != FOLDERS)):
            if title and not any(heading(title) in table.titles for table in self.tables):
                raise DatasetError(f"No table of images in {folder.name} has a column “{title}”.")

    def _is_unread_table(self, path: Path) -> bool:
        if path.suffix.lower() != ".txt" or not path.is_file():
            return is_other_spreadsheet(path)
        with path.open(encoding="utf-8", errors="replace") as file:
            lines = file.read(2000).replace("\0", "").splitlines()  # Excel's is UTF-16.
        named = {cell for line in lines for cell in re.split(r"[\s;,]", line)}
        return self.index.fit(named) > max(1, len(lines) / 2)

    def cases(self) -> tuple[list[Case], str]:
        """The cases, and where their diagnoses came from."""
        if found := self._labellings():
            cases, source = self._from_tables(found), "; ".join(one.source for one in found)
        else:
            cases, source = self._from_folders(), "its class folders"
        rows: dict[Path, list[Row]] = defaultdict(list)
        for table in self.tables:
            for row in table.rows:
                for path in table.images(row):
                    rows[path].append(row)
        return [self._described(case, rows[case.path]) for case in cases], source

    def _described(self, case: Case, rows: list[Row]) -> Case:
        ids = frozenset().union(*(ids_in(row, self.named) for row in rows))
        return replace(case, ids=ids, facts=facts_in(rows)) if rows else case

    def _labellings(self) -> list[Labelling]:
        """Empty if the folders hold the classes."""
        if self.named.label == FOLDERS:
            return []
        folders = top_folders(self.places)
        by_diagnosis = len(folders) > 1 and any(map(is_diagnosis, folders))
        tables = self._label_tables()
        found = [one for table in tables if (one := labels.recognise(table, self.named))]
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
            guesses = []
        else:
            for table in tables:
                if len(columns := labels.candidates(table, self.named)) > 1:
                    raise labels.ambiguous(table, columns)
        if not guesses:
            self._require_class_folders()
        return guesses

    def _label_tables(self) -> list[Table]:
        """A split.csv gives the diagnoses only if nothing else does."""
        others = [table for table in self.tables if table.name.lower() != "split.csv"]
        if any(labels.may_label(table, self.named) for table in others):
            return others
        folders = top_folders(unwrapped(self.folder, self.places))
        if len(folders) < 2 or self.named.label:
            return self.tables
        if any(map(is_diagnosis, folders)):
            return others
        return [table for table in self.tables if labels.names_diagnoses(table)]

    def _require_class_folders(self) -> None:
        folders = top_folders(unwrapped(self.folder, self.places))
        if self.unread and not (len(folders) > 1 and any(map(is_diagnosis, folders))):
            otherwise = f", or give “{FOLDERS}” as the diagnosis column (--label-column)"
            raise DatasetError(
                f"{self.unread[0]} may hold the diagnoses, but is in a format that is not read: "
                f"{SAVE_AS}{otherwise * (len(folders) > 1)}."
            )
        if len(folders) < 2:
            raise DatasetError(
                f"{self.folder.name} has no labels: it needs a folder per class, or a CSV or xlsx "
                "table with a column of image names and a column of diagnoses."
            )

    @staticmethod
    def _repeats(guess: Labelling, folders: set[str]) -> bool:
        named = {heading(label) for row in guess.table.rows for label in guess.read(row)}
        return named == set(map(heading, folders))

    def _from_folders(self) -> list[Case]:
        places = unwrapped(self.folder, self.places)
        classes = top_folders({image: place for image, place in places.items() if place.side})
        cases = []
        for image, (side, folders) in places.items():
            if not folders:
                self.leave_out(image, "it is in no class's folder")
            elif not known(folders[0]):
                self.leave_out(image, f"its folder, “{folders[0]}”, is no diagnosis")
            elif folders[0] not in classes and classes.intersection(folders[1:]):
                raise DatasetError(
                    f"The folder “{folders[0]}” holds classes, but is no side of the split: "
                    "name it train, val or test, or move it away."
                )
            else:
                cases.append(Case(image, folders[0], side))
        return cases

    def _from_tables(self, labellings: list[Labelling]) -> list[Case]:
        given: dict[Path, list[str]] = defaultdict(list)
        unclear, spare, padded = set(), set(), self.index.padded_numbers()
        for labelling in labellings:
            for row in labelling.table.rows:
                if not (found := labelling.table.images(row)):
                    cell = row[labelling.table.image]
                    fault = LOST_ZEROS if cell in padded else "is in the table, but has no file."
                    self.problems.append(Problem(cell, fault))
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
                cases.append(Case(image, classes.pop(), self.places[image].side))
            elif classes:
                self.leave_out(image, "the table gives it conflicting diagnoses")
            elif image in spare:
                self.leave_out(image, "the same file is in another folder, and counts once")
            elif image in unclear:
                self.leave_out(image, "different files have this name")
            else:
                self.leave_out(image, "the table gives it no diagnosis")
        return cases

    def leave_out(self, image: Path, reason: str) -> None:
        self.problems.append(Problem(image.name, f"is left out: {reason}."))
