"""Decoding many files into a model's square inputs."""

import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from skin_models.data.splits import Case
from skin_models.errors import DatasetError, ImageError
from skin_models.imaging.colour import to_batch
from skin_models.imaging.framing import to_square
from skin_models.imaging.reading import Pixels, read_image

READ_AHEAD = 24


def read_images(paths: Iterable[Path], side: int | None = None) -> Iterator[Pixels | ImageError]:
    """Each file's pixels or square, or what is wrong with it, in order and with bounded memory."""

    def read(path: Path) -> Pixels | ImageError:
        try:
            image = read_image(path)
        except ImageError as error:
            return error
        return to_square(image, side) if side else image

    with ThreadPoolExecutor(min(8, torch.get_num_threads())) as pool:
        waiting: deque[Future[Pixels | ImageError]] = deque()
        for path in paths:
            waiting.append(pool.submit(read, path))
            if len(waiting) > READ_AHEAD:
                yield waiting.popleft().result()
        yield from (future.result() for future in waiting)


def unreadable_files(paths: Iterable[Path]) -> list[str]:
    return [str(item) for item in read_images(paths, side=8) if isinstance(item, ImageError)]


@dataclass(frozen=True)
class ImageStore:
    """Squares decoded once: in a GPU's memory if they fit, else mapped from a temporary file."""

    pixels: Tensor
    labels: Tensor
    device: torch.device

    def __len__(self) -> int:
        return len(self.labels)

    def batch(self, indices: Tensor) -> tuple[Tensor, Tensor]:
        pixels = self.pixels[indices.to(self.pixels.device)].to(self.device)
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
) -> ImageStore:
    labels = []
    with tempfile.TemporaryFile(dir=scratch) as file:
        squares = read_images((case.path for case in cases), side)
        for case, square in zip(cases, squares, strict=True):
            if isinstance(square, ImageError):
                on_image(square)
            else:
                file.write(square.tobytes())
                labels.append(classes.index(case.label))
                on_image(None)
        if not labels:
            raise DatasetError(f"None of the {cases[0].split} images can be read.")
        file.flush()
        pixels = torch.from_numpy(np.memmap(file, np.uint8, shape=(len(labels), side, side, 3)))
    if device.type == "cuda" and pixels.numel() < torch.cuda.mem_get_info(device)[0] / 3:
        pixels = pixels.to(device)
    return ImageStore(pixels, torch.tensor(labels), device)
