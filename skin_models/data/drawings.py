"""Pictures that show no lesion, drawn at random so that the gate learns to refuse them."""

import string
from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from skin_models.imaging.reading import Pixels

HEIGHT, WIDTH = 360, 480


def _colour(random: Generator) -> list[float]:
    """Black, white and greys come up often, as they do in real frames."""
    grey = float(random.choice([0, 255, random.uniform(0, 255)]))
    return [grey] * 3 if random.random() < 0.5 else random.uniform(0, 255, 3).tolist()


def _field(random: Generator, cells: int) -> np.ndarray:
    shape = max(1, cells * HEIGHT // WIDTH), cells, int(random.choice([1, 3]))
    values = random.normal(size=shape) if random.random() < 0.5 else random.uniform(-2, 2, shape)
    return np.atleast_3d(cv2.resize(values, (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC))


def blank(random: Generator) -> Pixels:
    """A flat colour or a gradient, with or without a sensor's grain."""
    shading = _field(random, 2) * random.choice([0, 0, 8, 50])
    grain = _field(random, WIDTH) * random.choice([0, 0, 2, 6])
    return (shading + grain + _colour(random)).clip(0, 255).astype(np.uint8)


def noise(random: Generator) -> Pixels:
    grain = _field(random, int(random.choice([WIDTH, WIDTH, 200, 100, 40, 15])))
    middle = [128] * 3 if random.random() < 0.6 else _colour(random)
    return (grain * random.uniform(15, 75) + middle).clip(0, 255).astype(np.uint8)


def screenshot(random: Generator) -> Pixels:
    """Boxes, discs, lines and text on a plain ground."""
    picture = np.full((HEIGHT, WIDTH, 3), _colour(random), np.uint8)

    def point() -> tuple[int, int]:
        return int(random.integers(WIDTH)), int(random.integers(HEIGHT))

    for _ in range(random.integers(1, 7)):
        cv2.rectangle(picture, point(), point(), _colour(random), int(random.choice([-1, -1, 2])))
    for _ in range(random.choice([0, 0, 1, 12])):
        cv2.circle(picture, point(), int(random.integers(3, 90)), _colour(random), -1)
    for _ in range(random.choice([0, 2, 10])):
        cv2.line(picture, point(), point(), _colour(random), int(random.integers(1, 4)))
    size, ink, margin = random.uniform(0.25, 1.2), _colour(random), point()[0] // 4
    letters = list(string.ascii_letters + " " * 10)
    for line in range(random.choice([0, 3, 40])):
        words = "".join(random.choice(letters, random.integers(5, 80)))
        place = margin, round(36 * size * (line + 1))
        cv2.putText(picture, words, place, cv2.FONT_HERSHEY_SIMPLEX, size, ink, 1, cv2.LINE_AA)
    return picture


def _painted(values: np.ndarray, random: Generator) -> np.ndarray:
    """Values from 0 to 1 through a random ramp of colours, or through every hue."""
    if random.random() < 0.2:
        hsv = np.dstack([360 * values, *(np.full_like(values, random.uniform(0.5, 1)),) * 2])
        return 255 * cv2.cvtColor(hsv.astype(np.float32), cv2.COLOR_HSV2RGB)
    stops = np.array([_colour(random) for _ in range(random.integers(2, 5))])
    return np.dstack([np.interp(values, np.linspace(0, 1, len(stops)), ramp) for ramp in stops.T])


def _clouds(random: Generator) -> np.ndarray:
    """Detail at every scale, from 0 to 1."""
    decay = random.uniform(0.3, 1.4)
    scales = (3, 8, 20, 60, 160, 480)
    total = np.sum([_field(random, cells)[..., 0] / cells**decay for cells in scales], 0)
    return (total - total.min()) / np.ptp(total)


def texture(random: Generator) -> Pixels:
    """Clouds, stone, marble or cloth."""
    values = _clouds(random)
    if random.random() < 0.4:
        y, x = np.indices(values.shape) * random.normal(0, 0.1, (2, 1, 1))
        values = (1 + np.sin(x + y + values * random.uniform(0, 25))) / 2
    return _painted(values, random).clip(0, 255).astype(np.uint8)


def disc(random: Generator) -> Pixels:
    """A wheel, a target, a planet or a glow: round and central, like a lesion or a lens."""
    middle = random.normal(0.5, 0.04, (2, 1, 1)) * [[[HEIGHT]], [[WIDTH]]]
    y, x = np.indices((HEIGHT, WIDTH)) - middle
    reach = np.hypot(y, x * random.uniform(0.7, 1)) / (HEIGHT * random.uniform(0.2, 0.55))
    around = np.arctan2(y, x) / (2 * np.pi) + 0.5
    layouts = around * random.integers(1, 5) % 1, reach * random.integers(1, 5) % 1, _clouds(random)
    face = _painted(layouts[random.integers(3)], random)
    face *= 1 - random.choice([0, 0.6]) * reach[..., None].clip(0, 1) ** 2
    inside = ((1 - reach) * random.choice([3, 20, 200])).clip(0, 1)[..., None]
    ground = blank(random) * (random.random() < 0.6)
    return (inside * face + (1 - inside) * ground).clip(0, 255).astype(np.uint8)


def random_part(image: Pixels, least: float, most: float, random: Generator) -> Pixels:
    """Its sides are between these shares of the image's."""
    size = (np.array(image.shape[:2]) * random.uniform(least, most)).astype(int).clip(8)
    top, left = random.integers(image.shape[:2] - size + 1)
    return image[top : top + size[0], left : left + size[1]]


def surface(image: Pixels, random: Generator) -> Pixels:
    """A wall, a road or a snowfield: a picture's fine grain, in a dull colour and with no shape."""
    cut = random_part(image, 0.3, 1, random).astype(np.float32)
    part = cv2.resize(cut, (WIDTH // 2, HEIGHT // 2), interpolation=cv2.INTER_AREA)
    grain = part - cv2.GaussianBlur(part, (0, 0), np.exp(random.uniform(0.5, 3.2)))
    if random.random() < 0.6:  # Random phases keep the spectrum, and nothing else.
        phases = np.angle(np.fft.rfft2(random.normal(size=part.shape[:2])))[..., None]
        spectrum = np.fft.rfft2(grain, axes=(0, 1)) * np.exp(1j * phases)
        grain = np.fft.irfft2(spectrum, axes=(0, 1))
    grey = grain.mean(2, keepdims=True)
    grain = (grey + (grain - grey) * random.random()) * random.uniform(0.3, 1.5)
    warmth = random.uniform(0, 0.25) * np.array([1, 0, -1])
    colour = random.uniform(50, 220) * np.exp(random.normal(0, 0.07, 3) + warmth)
    return (grain + colour).clip(0, 255).astype(np.uint8)


# Each way of drawing, and the kind of picture that it gives.
DRAWINGS: dict[Callable[[Generator], Pixels], str] = {
    blank: "blank",
    noise: "noise",
    texture: "noise",
    screenshot: "screenshot",
    disc: "screenshot",
}
