"""The views that depend on the image alone: wavelet sub-bands and the Fourier spectrum."""

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from skin_models.imaging.framing import Map
from skin_models.imaging.reading import Pixels
from skin_models.imaging.spectrum import log_magnitude, radial_profile, windowed_fft
from skin_models.imaging.wavelets import BANDS, LEVELS, WAVELETS, sub_bands
from skin_models.models.views import Curve, Panel, View, to_map

SPECTRUM_SIDE = 600  # A larger one is more than a page can show, and compresses badly.


def _grey(image: Pixels) -> Map:
    return cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).astype(np.float32) / np.float32(255)


def image_views(
    image: Pixels, wavelet: str = "haar", levels: tuple[int, ...] = LEVELS
) -> list[View]:
    wavelets = (wavelet_view(image, wavelet, level) for level in levels)
    return [*wavelets, spectrum_view(image), phase_view(image)]


def wavelet_view(image: Pixels, wavelet: str = "haar", level: int = 2) -> View:
    bands = {
        name: band / 2**level for name, band in sub_bands(_grey(image), wavelet, level).items()
    }
    approximation = bands.pop("LL")
    details = {name: np.abs(band) for name, band in bands.items()}
    # One scale for the three, which a single hair or reflection must not set.
    values = np.stack(list(details.values()))
    peak = max(float(np.quantile(values, 0.995)), float(values.max()) / 10)
    energy = float(np.square(values).sum())
    panels = [Panel(f"LL: {BANDS['LL']}", approximation, note=f"{2**level} times smaller")]
    for name, band in details.items():
        note = f"{np.square(band).sum() / energy:.0%} of the detail" if energy else ""
        panels.append(Panel(f"{name}: {BANDS[name]}", band, "strength", note, peak))
    return View(
        f"wavelets-level-{level}",
        f"Wavelet sub-bands: {WAVELETS.get(wavelet, wavelet)}, level {level}",
        "A wavelet splits the image's brightness into a smaller, smoother copy and the detail "
        f"that the copy lost, by direction. Level {level} responds to structures about "
        f"{2 ** (level - 1)} to {2**level} pixels across. Hairs and pigment network show at low "
        "levels; globules and the border at high ones.",
        panels,
        scale=("smooth", "strongest detail"),
    )


def _spectrum(image: Pixels) -> tuple[Tensor, int]:
    """And the step that thins it to a size that can be shown."""
    return windowed_fft(_grey(image)), -(-max(image.shape[:2]) // SPECTRUM_SIDE)


def spectrum_view(image: Pixels) -> View:
    spectrum, step = _spectrum(image)
    frequencies, magnitudes = radial_profile(spectrum)
    logarithms = functional.avg_pool2d(log_magnitude(spectrum)[None], step)[0]
    # The few lowest frequencies are far stronger than all the texture, and would leave it dark.
    peak = float(np.quantile(logarithms.numpy(), 0.9995))
    return View(
        "spectrum",
        "FFT spectrum",
        "The image as a sum of waves: broad shapes at the centre, fine texture at the rim. A "
        "streak means lines at right angles to it, such as hairs or a ruler. The profile averages "
        "each ring, and falls more steeply for a smooth or blurred image. The image's edges are "
        "faded first.",
        [
            Panel(
                "Log-magnitude",
                to_map(logarithms),
                "strength",
                "zero frequency at the centre",
                peak,
            )
        ],
        scale=("weak wave", "strong wave"),
        curve=Curve(
            "Radial profile",
            frequencies,
            np.maximum(magnitudes, np.float32(0.01)),
            "frequency (cycles per pixel)",
            "mean magnitude",
        ),
    )


def phase_view(image: Pixels) -> View:
    spectrum, step = _spectrum(image)
    shown = spectrum[::step, ::step]
    angles = torch.where(shown.abs() > 1e-5, shown.angle(), 0)
    return View(
        "phase",
        "FFT phase",
        "Where each wave's crests fall. It looks like noise, yet it holds the position of every "
        "edge: the magnitude alone cannot tell where anything is.",
        [Panel("Phase", to_map(angles), "angle")],
        scale=("−π", "+π"),
    )
