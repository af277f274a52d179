"""Decoding many files into a model's square inputs."""

import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from skin_models.data.splits import Case, Problem
from skin_models.errors import DatasetError, ImageError
from skin_models.imaging.colour import to_batch
from skin_models.imaging.framing import to_square
from skin_models.imaging.reading import Pixels, read_image

READ_AHEAD = 24


def read_images(
    paths: Iterable[Path], side: int | None = None, keep_bars: bool = False
) -> Iterator[Pixels | ImageError]:
    """Each file's pixels or square, or what is wrong with it."""

    def read(path: Path) -> Pixels:
        image = read_image(path, keep_bars=keep_bars)
        return to_square(image, side) if side else image

    return each_file(read, paths)


def each_file[Made](
    job: Callable[[Path], Made], paths: Iterable[Path]
) -> Iterator[Made | ImageError]:
    """On several threads, in order and with bounded memory."""

    def read(path: Path) -> Made | ImageError:
        try:
            return job(path)
        except ImageError as error:
            return error

    with ThreadPoolExecutor(min(8, torch.get_num_threads())) as pool:
        waiting: deque[Future[Made | ImageError]] = deque()
        for path in paths:
            waiting.append(pool.submit(read, path))
            if len(waiting) > READ_AHEAD:
                yield waiting.popleft().result()
        yield from (future.result() for future in waiting)


def unreadable_files(paths: Sequence[Path]) -> Iterator[Problem | None]:
    """What is wrong with each file, if anything."""
    for path, item in zip(paths, read_images(paths, side=8), strict=True):
        fault = str(item).removeprefix(f"{path.name} ") if isinstance(item, ImageError) else ""
        yield Problem(path.name, fault) if fault else None


@dataclass(frozen=True)
class ImageStore:
    """Squares decoded once: in a GPU's memory if they fit, else mapped from a temporary file."""

    pixels: Tensor
    labels: Tensor
    device: torch.device
    rows: Tensor  # each image's place in `pixels`

    def select(self, indices: Tensor) -> "ImageStore":
        """Some of the images, in any order or several times, without copying them."""
        return replace(self, labels=self.labels[indices], rows=self.rows[indices])

    def __len__(self) -> int:
        return len(self.labels)

    def batch(self, indices: Tensor) -> tuple[Tensor, Tensor]:
        pixels = self.pixels[self.rows[indices].to(self.pixels.device)].to(self.device)
        return to_batch(pixels), self.labels[indices].to(self.device)

    def in_order(self, size: int = 32) -> Iterator[tuple[Tensor, Tensor]]:
        return map(self.batch, torch.arange(len(self)).split(size))


def store_images(
    cases: Sequence[Case],
    classes: Sequence[str],
    side: int,
    device: torch.device,
    scratch: Path,
    on_image: Callable[[ImageError | None], None],
    keep_bars: bool = False,
) -> ImageStore:
    labels = []

    def readable() -> Iterator[Pixels]:
        squares = read_images((case.path for case in cases), side, keep_bars)
        for case, square in zip(cases, squares, strict=True):
            on_image(square if isinstance(square, ImageError) else None)
            if not isinstance(square, ImageError):
                labels.append(classes.index(case.label))
                yield square
        if not labels:
            raise DatasetError(f"None of the {cases[0].split} images can be read.")

    pixels = store_squares(readable(), side, device, scratch)
    return ImageStore(pixels, torch.tensor(labels), device, torch.arange(len(labels)))


def store_squares(
    squares: Iterable[Pixels], side: int, device: torch.device, scratch: Path
) -> Tensor:
    """(N, side, side, 3), from single squares or batches of them."""
    with tempfile.TemporaryFile(dir=scratch) as file:
        file.writelines(square.tobytes() for square in squares)
        file.flush()
        pixels = torch.from_numpy(np.memmap(file, np.uint8).reshape(-1, side, side, 3))
    if device.type == "cuda" and pixels.numel() < torch.cuda.mem_get_info(device)[0] / 3:
        return pixels.to(device)
    return pixels
