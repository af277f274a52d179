"""Whether the shipped weights trained on an image, even under another name or at another size.

python -m skin_models.data.overlap HAM10000 writes the file of hashes.
"""

import sys
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from skin_models.data import ham10000
from skin_models.data.folders import images_among
from skin_models.errors import ImageError
from skin_models.imaging.framing import to_square
from skin_models.imaging.reading import read_image

HASHES = Path(__file__).with_name("ham10000_training_hashes.npy")
MOST_BITS_APART = 40  # of 256


def perceptual_hash(path: Path) -> NDArray[np.uint64]:
    """The signs of the image's 256 slowest cosine waves. The picture cannot be rebuilt from it."""
    grey = to_square(read_image(path), 64).mean(2, dtype=np.float32)
    return np.packbits(cv2.dct(grey)[1:17, 1:17] > 0).view(np.uint64)


@cache
def _training_hashes() -> NDArray[np.uint64]:
    return np.load(HASHES).view(np.uint64)


def in_shipped_training(path: Path) -> bool:
    """A copy that was cropped, turned or mirrored is not recognised."""
    if side := ham10000.shipped_split(path):
        return side == "train"
    with suppress(ImageError, OSError):
        return _matches(path, path.stat().st_mtime_ns)
    return False


@lru_cache(maxsize=200_000)
def _matches(path: Path, _version: int) -> bool:
    apart = np.bitwise_count(_training_hashes() ^ perceptual_hash(path)).sum(1)
    return bool(apart.min() <= MOST_BITS_APART)


if __name__ == "__main__":
    images = images_among([Path(sys.argv[1])])
    training = [path for path in images if ham10000.shipped_split(path) == "train"]
    np.save(HASHES, np.stack([perceptual_hash(path) for path in training]).view(np.uint8))
