"""The server's case library, its index, and the downloads that can fill it."""

import threading
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

from skin_models.analysis.specimen import Specimen
from skin_models.classroom.index import Index, index_file
from skin_models.classroom.library import Library
from skin_models.data import examples
from skin_models.data.synthetic import DRAWN, drawn
from skin_models.errors import DatasetError, ImageError, SkinModelsError
from skin_models.imaging.reading import Crop, Pixels, read_image
from skin_models.runs.process import Worker
from skin_models.ui.visit import Visit

CASES_IN_MEMORY = 48


class Download:
    def __init__(self, name: str, then: Callable[[Path], None]) -> None:
        self.running, self.done, self.failure = True, 0.0, ""
        threading.Thread(target=self._run, args=(name, then), daemon=True).start()

    def _run(self, name: str, then: Callable[[Path], None]) -> None:
        try:
            then(examples.download(name, lambda done: setattr(self, "done", done)))
        except (SkinModelsError, OSError) as error:
            self.failure = str(error)
        finally:
            self.running = False


class Shelf:
    def __init__(self) -> None:
        self.library: Library | None = None
        self.downloads: dict[str, Download] = {}
        self._indexer: Worker | None = None
        self._index: tuple[object, Index] | None = None
        self._index_file = lru_cache(1)(index_file)  # It reads six cards, and every request asks.
        self._visits = lru_cache(CASES_IN_MEMORY)(self._visit)

    def open(self, source: Path) -> None:
        self.library = library = Library.open(source)
        if not self.index().complete:
            self._indexer = Worker("index", str(library.dataset.folder), str(library.source))

    def close(self) -> None:
        if self._indexer:
            self._indexer.stop()

    def download(self, name: str, then: Callable[[Path], None]) -> None:
        if name not in self.downloads or not self.downloads[name].running:
            self.downloads[name] = Download(name, then)

    def needed(self) -> Library:
        if not self.library:
            raise DatasetError("There is no case library yet.")
        return self.library

    def index(self) -> Index:
        """As far as the indexer has got."""
        library = self.needed()
        path = self._index_file(library.source)
        version = path, path.exists() and path.stat().st_mtime_ns
        if not self._index or self._index[0] != version:
            self._index = version, Index(library)
        return self._index[1]

    def pixels(self, key: str, crop: Crop | None = None) -> Pixels:
        """Of a case or a synthetic picture. Its messages name no file."""
        source = drawn(key) if key in DRAWN else self.needed().case(key).path
        return read_image(source, "This case's image", crop)

    def visit(self, key: str, crop: Crop | None = None) -> Visit:
        return self._visits(key, crop)

    def _visit(self, key: str, crop: Crop | None) -> Visit:
        try:
            image = self.pixels(key, crop)
        except DatasetError as error:
            raise ImageError(str(error)) from None
        if key in DRAWN:
            return Visit(Specimen(image, "synthetic"), f"synthetic picture: {key}", crop=crop)
        return Visit(Specimen(image), "a library case", self.needed().case(key), key, crop)
