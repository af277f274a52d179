"""Views as PNG files that stand alone, each with its title, labels, legend and explanation."""

import re
import textwrap
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image, ImageDraw, ImageFont
from PIL.PngImagePlugin import PngInfo

from skin_models.analysis.result import Analysis
from skin_models.data.diagnoses import full_name
from skin_models.imaging.reading import Pixels
from skin_models.models.views import Curve, View
from skin_models.render.pictures import colour_map_name, draw, flatten, palette, partly_unseen
from skin_models.render.wording import UNSEEN, curve_note, heat_note, percent, weighing

MARGIN = 24
SAVED_AS = "Skin Models figure"
INK, ACCENT = "#1c2733", "#0f766e"


def standalone_views(analysis: Analysis, width_mm: float | None = None) -> list[View]:
    """Every view, with the answer itself and a Grad-CAM for each class."""
    grad_cams, *others = analysis.views(width_mm=width_mm)
    answer = View(
        "answer",
        f"{analysis.model.about.title}: {full_name(analysis.top)}",
        "\n".join(weighing(analysis)),
        bars={full_name(label): analysis.probabilities[label] for label in analysis.ranking},
    )
    by_class = [grad_cam_of(analysis, label) for label in analysis.ranking]
    return [answer, replace(by_class[0], key=grad_cams.key), *others, *by_class]


def grad_cam_of(analysis: Analysis, label: str | None) -> View:
    view, label = analysis.grad_cam_view(), label or analysis.top
    shares, key = analysis.heat_shares(label), "grad-cam-" + re.sub(r"\W+", "-", label)
    reading = f"{heat_note(shares)}\n{view.reading}" if shares else view.reading
    return replace(
        view, key=key, reading=reading, panels=[view.panels[analysis.ranking.index(label)]]
    )


def save_figures(views: Sequence[View], image: Pixels, folder: Path) -> bool:
    """True if they replace an earlier set, which goes whole: a folder never mixes two lesions."""
    folder.mkdir(parents=True, exist_ok=True)
    earlier, paths = _figures_in(folder), []
    for number, view in enumerate(views):
        path = folder / f"{view.key}.png"
        paths.append(path := path.with_stem(f"{path.stem}-{number}") if path in paths else path)
        mark = PngInfo()
        mark.add_text(SAVED_AS, path.name)
        figure(view, image).save(path, compress_level=1, pnginfo=mark)
    for path in earlier:
        if not any(map(path.samefile, paths)):
            path.unlink()
    return bool(earlier)


def _figures_in(folder: Path) -> list[Path]:
    """Those that `save_figures` wrote. One that has been renamed since is the person's own."""
    found = []
    for path in folder.glob("*.png"):
        with suppress(OSError, ValueError, Image.DecompressionBombError), Image.open(path) as png:
            found += [path] * (png.info.get(SAVED_AS) == path.name)
    return found


def figure(view: View, image: Pixels, footer: str = "") -> Image.Image:
    count = len(view.panels) + bool(view.curve) + bool(view.bars)
    columns = min(count, 4) or 1
    tile = {1: 720, 2: 560}.get(columns, 360)
    width = columns * (tile + MARGIN) - MARGIN
    pictures = [draw(panel, image) for panel in view.panels]
    tiles = [
        _stack([flatten(picture, image, tile), _text(f"{picture.label}\n{picture.note}", tile)], 6)
        for picture in pictures
    ]
    if view.curve:
        caption = _text(f"{view.curve.label}\n{curve_note(view.curve)}", tile)
        tiles.append(_stack([_curve(view.curve, tile), caption], 6))
    if view.bars:
        tiles.append(_bars(view.bars, tile))
    parts = [_text(view.title, width, 24)]
    parts += (_row(tiles[first : first + columns]) for first in range(0, count, columns))
    for name, (value, meaning) in view.figures.items():
        parts.append(_text(f"{name}: {value}" + f" ({meaning})" * bool(meaning), width))
    if view.scale:
        parts.append(_legend(colour_map_name(view), *view.scale))
    veiled = partly_unseen(image) and any(picture.base is None for picture in pictures)
    parts.append(_text(f"{view.reading} {UNSEEN if veiled else ''}", width))
    body = _stack([*parts, _text(footer, width, 13)] if footer else parts, 16)
    sheet = Image.new("RGB", (body.width + 2 * MARGIN, body.height + 2 * MARGIN), "white")
    sheet.paste(body, (MARGIN, MARGIN))
    return sheet


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"), size)


def _text(words: str, width: int, size: int = 15) -> Image.Image:
    letters = int(width / (0.56 * size))
    lines = [line for part in words.split("\n") for line in textwrap.wrap(part, letters)]
    step = round(1.4 * size)
    block = Image.new("RGB", (width, step * len(lines)), "white")
    for number, line in enumerate(lines):
        ImageDraw.Draw(block).text((0, number * step), line, INK, _font(size))
    return block


def _stack(parts: Sequence[Image.Image], gap: int) -> Image.Image:
    tops = np.cumsum([0, *(part.height + gap for part in parts)]).tolist()
    block = Image.new("RGB", (max(part.width for part in parts), tops[-1] - gap), "white")
    for part, top in zip(parts, tops, strict=False):
        block.paste(part, (0, top))
    return block


def _row(parts: Sequence[Image.Image]) -> Image.Image:
    turn = Image.Transpose.TRANSPOSE
    return _stack([part.transpose(turn) for part in parts], MARGIN).transpose(turn)


def _legend(colours: str, low: str, high: str) -> Image.Image:
    ramp = Image.fromarray(palette(colours)[None]).resize((360, 14))
    ends = Image.new("RGB", (ramp.width, 20), "white")
    ImageDraw.Draw(ends).text((0, 0), low, INK, _font(14))
    ImageDraw.Draw(ends).text((ramp.width, 0), high, INK, _font(14), anchor="ra")
    return _stack([ramp, ends], 4)


def _axes(width: int, height: int) -> tuple[FigureCanvasAgg, Axes]:
    canvas = FigureCanvasAgg(Figure((width / 100, height / 100), 100, layout="constrained"))
    axes = canvas.figure.add_subplot()
    axes.spines[["top", "right"]].set_visible(False)
    return canvas, axes


def _rendered(canvas: FigureCanvasAgg) -> Image.Image:
    canvas.draw()
    return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")


def _curve(curve: Curve, width: int) -> Image.Image:
    canvas, axes = _axes(width, width * 3 // 4)
    (axes.loglog if curve.logarithmic else axes.plot)(curve.x, curve.y, color=ACCENT)
    if curve.baseline:
        axes.plot(curve.x, curve.baseline[1], "--", color=INK)
    axes.set(xlabel=curve.x_label, ylabel=curve.y_label)
    axes.minorticks_off()
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter("{x:g}")
    return _rendered(canvas)


def _bars(shares: dict[str, float], width: int) -> Image.Image:
    canvas, axes = _axes(width, 40 * len(shares) + 20)
    bars = axes.barh(range(len(shares)), list(shares.values()), color=ACCENT)
    axes.bar_label(bars, [percent(share) for share in shares.values()], padding=4)
    axes.set_yticks(range(len(shares)), list(shares), parse_math=False)
    axes.set(xlim=(0, 1.1), xticks=[])
    axes.invert_yaxis()
    return _rendered(canvas)
