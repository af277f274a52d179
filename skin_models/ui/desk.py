"""The dataset that the teacher has chosen on the Train tab."""

import threading
from pathlib import Path

from skin_models.data import survey
from skin_models.data.datasets import Dataset, open_dataset
from skin_models.data.loading import read_images, unreadable_files
from skin_models.data.tables import Columns
from skin_models.errors import DatasetError, ImageError
from skin_models.imaging.reading import Pixels
from skin_models.runs.uploaded import UploadedDataset

THUMBNAILS, THUMBNAIL_SIDE = 5, 96
MOST_PICTURED_CLASSES = 40


class Chosen:
    """A dataset, or why it cannot be read. Its files are checked in the background."""

    def __init__(self, source: Path, columns: Columns) -> None:
        self.source, self.columns = source, columns
        self.dataset: Dataset | None = None
        self.failure, self.checked, self._dropped = "", 0.0, False
        try:
            self.dataset = dataset = open_dataset(source, named=columns)
        except DatasetError as error:
            self.failure = str(error)
            return
        self.problems = list(dataset.problems)
        pictured = dataset.classes[:MOST_PICTURED_CLASSES]
        self.thumbnails = {label: _thumbnails(dataset, label) for label in pictured}
        self._checking = threading.Thread(target=self._check, args=(dataset,), daemon=True)
        self._checking.start()

    def drop(self) -> None:
        """Waits for the files being read, since their folder may be about to go."""
        self._dropped = True
        if self.dataset:
            self._checking.join()

    def _check(self, dataset: Dataset) -> None:
        paths = [case.path for case in dataset.cases]
        for done, problem in enumerate(unreadable_files(paths)):
            if self._dropped:
                return
            self.problems += [problem] if problem else []
            self.checked = done / len(paths)
        self.warnings, self.checked = survey.warnings(dataset), 1


def _thumbnails(dataset: Dataset, label: str) -> list[Pixels]:
    paths = [case.path for case in dataset.cases if case.label == label]
    images = read_images(paths[:: max(1, len(paths) // THUMBNAILS)][:THUMBNAILS], THUMBNAIL_SIDE)
    return [image for image in images if not isinstance(image, ImageError)]


class Desk:
    def __init__(self) -> None:
        self.chosen: Chosen | None = None
        self._uploaded: UploadedDataset | None = None

    def choose(self, source: Path, columns: Columns | None = None) -> None:
        if source.is_file():
            self.choose_zip(source, source.name)
            return
        earlier, self.chosen = self.chosen, Chosen(source, columns or Columns())
        if earlier:
            earlier.drop()
        if self._uploaded and self._uploaded.folder != source:
            self._release()

    def choose_zip(self, archive: Path, name: str) -> None:
        uploaded = UploadedDataset(archive, name)
        self.choose(uploaded.folder)
        self._uploaded = uploaded

    def close(self) -> None:
        if self.chosen:
            self.chosen.drop()
        self._release()

    def _release(self) -> None:
        if self._uploaded:
            self._uploaded.release()
            self._uploaded = None
