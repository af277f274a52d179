"""Measures how far each model's answer moves when an image is saved again in a lossy format.

python -m benchmarks.resaving FOLDER_OF_IMAGES [MODEL ...]
"""

import io
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

import skin_models
from skin_models.data.folders import images_among
from skin_models.imaging.reading import Pixels, read_image
from skin_models.models.registry import ON_OFFER

QUALITIES = (("JPEG", 90), ("JPEG", 75), ("AVIF", 75), ("WEBP", 80))
TOLERANCE = 0.05


def with_copies(path: Path) -> list[Pixels]:
    images = [original := read_image(path)]
    for kind, quality in QUALITIES:
        Image.fromarray(original).save(file := io.BytesIO(), kind, quality=quality)
        images.append(read_image(Image.open(file)))
    return images


def report(model: str, lesions: Sequence[Sequence[Pixels]]) -> None:
    answers = np.array(
        [[skin_models.analyse(one, model, force=True).evenly for one in each] for each in lesions]
    )
    originals, *copies = answers.swapaxes(0, 1)
    for (kind, quality), copy in zip(QUALITIES, copies, strict=True):
        moves = abs(copy - originals).max(1)
        print(
            f"{model:<18} {kind} {quality}: mean {moves.mean():.3f}, worst {moves.max():.2f}, "
            f"over {TOLERANCE} in {(moves > TOLERANCE).sum()} of {len(moves)}, "
            f"another top answer in {(copy.argmax(1) != originals.argmax(1)).sum()}",
            flush=True,
        )


if __name__ == "__main__":
    saved = [with_copies(path) for path in images_among([Path(sys.argv[1])])]
    for name in sys.argv[2:] or ON_OFFER:
        report(name, saved)
