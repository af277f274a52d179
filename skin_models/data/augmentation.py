"""Random changes to a whole batch at once, on whichever device holds it."""

import math

import torch
from pydantic import BaseModel
from torch import Tensor
from torch.nn import functional

COMPRESSION = 4 / 255


class Augmentation(BaseModel, frozen=True, extra="forbid"):
    rotation: float = 180  # degrees either way
    right_angles: bool = False  # each turn is rounded to a quarter
    mirror: bool = True
    zoom: tuple[float, float] = (0.9, 1.45)
    stretch: float = 0.2  # log of the largest change of aspect ratio
    shift: float = 0.08  # share of the side
    light: float = 0.2  # log of the largest change of brightness, contrast and saturation
    tint: float = 0.05  # log of the largest change of one channel's gain and gamma
    sharpen: float = 0.0  # the strongest unsharp mask; a third as much the other way is a blur
    vignette: float = 0.1  # share of images given a dermatoscope's dark circle
    erase: float = 0.0  # share of images with a square blanked
    mixup: float = 0.0  # share of batches blended in pairs


UNCHANGED = Augmentation(
    rotation=0, mirror=False, zoom=(1, 1), stretch=0, shift=0, light=0, tint=0, vignette=0
)


def augment(
    images: Tensor, targets: Tensor, side: int, settings: Augmentation
) -> tuple[Tensor, Tensor]:
    """Change (N, 3, H, W) images and their (N, classes) targets, using torch's global seed."""
    images = _restyle(_move(images, side, settings), settings)
    if torch.rand(()) < settings.mixup:
        share = _uniform(images, 0.5, 1) ** 0.5
        images = images.roll(1, 0).lerp(images, share)
        targets = targets.roll(1, 0).lerp(targets, share.view(-1, 1))
    return images.contiguous(memory_format=torch.channels_last), targets


def augment_with_masks(
    images: Tensor, masks: Tensor, side: int, settings: Augmentation
) -> tuple[Tensor, Tensor]:
    """Change images, and move their (N, 1, H, W) masks with them."""
    moved = _move(torch.cat([images, masks], 1), side, settings)
    images = _restyle(moved[:, :3], settings)
    return images.contiguous(memory_format=torch.channels_last), moved[:, 3:]


def as_if_compressed(images: Tensor) -> Tensor:
    """Faint texture is lost and coloured blotches appear, typically by a few grey levels."""
    texture = images - _blurred(_blurred(images))
    faint = _uniform(images, 0, COMPRESSION / 2)
    blotches = functional.interpolate(
        torch.randn_like(images[..., ::3, ::3]), images.shape[-2:], mode="bilinear"
    )
    noise = (blotches + 0.7 * torch.randn_like(images)) * _uniform(images, 0, COMPRESSION)
    return (images - texture.clamp(-faint, faint) + noise).clamp_(0, 1)


def _restyle(images: Tensor, settings: Augmentation) -> Tensor:
    if settings.light or settings.tint:
        images = _recolour(images, settings)
    if settings.sharpen:
        images = _refocus(images, settings.sharpen)
    if settings.vignette or settings.erase:
        images = _obscure(images, settings)
    return images


def _uniform(images: Tensor, low: float, high: float, channels: int = 1) -> Tensor:
    return torch.empty(len(images), channels, 1, 1, device=images.device).uniform_(low, high)


def _factor(images: Tensor, log_limit: float, channels: int = 1) -> Tensor:
    return _uniform(images, -log_limit, log_limit, channels).exp()


def _coordinates(side: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """x and y of the pixel centres, from -1 to 1, shaped to broadcast."""
    centres = (2 * torch.arange(side, device=device) + 1) / side - 1
    return centres, centres[:, None]


def _move(images: Tensor, side: int, settings: Augmentation) -> Tensor:
    # Sampling much more sparsely than the source would alias fine pigment networks.
    if images.shape[-1] > 1.3 * side:
        images = functional.interpolate(images, round(1.25 * side), mode="bilinear", antialias=True)
    angle = _uniform(images, -1, 1) * math.radians(settings.rotation)
    if settings.right_angles:
        angle = (angle / (math.pi / 2)).round() * (math.pi / 2)
    zoom = _uniform(images, math.log(settings.zoom[0]), math.log(settings.zoom[1])).exp()
    stretch = _factor(images, settings.stretch / 2)
    mirror = torch.where(_uniform(images, 0, 1) < 0.5 * settings.mirror, -1, 1)
    x, y = _coordinates(side, images.device)
    x, y = x * mirror * stretch / zoom, y / stretch / zoom
    left, top = (_uniform(images, -2, 2) * settings.shift for _ in range(2))
    grid = torch.stack(
        [x * angle.cos() + left - y * angle.sin(), x * angle.sin() + top + y * angle.cos()], dim=-1
    )
    return functional.grid_sample(
        images.contiguous(), grid[:, 0], padding_mode="reflection", align_corners=False
    )


def _recolour(images: Tensor, settings: Augmentation) -> Tensor:
    images = images.clamp_min(1e-4).log_().mul_(_factor(images, settings.tint, 3)).exp_()
    images = images.mean(1, keepdim=True).lerp(images, _factor(images, settings.light))
    images = images.mean((2, 3), keepdim=True).lerp(images, _factor(images, settings.light))
    gain = _factor(images, settings.light) * _factor(images, settings.tint, 3)
    # Pale skin is already near white, and brightening it past that would erase a pale lesion.
    brightest = (gain * images.mean((2, 3), keepdim=True)).amax(1, keepdim=True)
    return images.mul_(gain / (brightest / 0.92).clamp_min(1)).clamp_(0, 1)


def _refocus(images: Tensor, strongest: float) -> Tensor:
    """Rotating blurs an image, so without this every real image would be sharper than training."""
    sharpness = 1 + _uniform(images, -strongest / 3, strongest)
    return _blurred(images).lerp(images, sharpness).clamp_(0, 1)


def _blurred(images: Tensor) -> Tensor:
    padded = functional.pad(images, (1, 1, 1, 1), mode="replicate")
    rows = padded[:, :, :-2] + padded[:, :, 1:-1] + padded[:, :, 2:]
    return (rows[..., :-2] + rows[..., 1:-1] + rows[..., 2:]) / 9


def _obscure(images: Tensor, settings: Augmentation) -> Tensor:
    x, y = _coordinates(images.shape[-1], images.device)
    radius = torch.where(
        _uniform(images, 0, 1) < settings.vignette, _uniform(images, 0.85, 1.35), 9
    )
    lit = ((radius - torch.hypot(x, y)) / _uniform(images, 0.02, 0.25) + 0.5).clamp_(0.03, 1)
    half = _uniform(images, 0.1, 0.35) * (_uniform(images, 0, 1) < settings.erase)
    blank = ((x - _uniform(images, -1, 1)).abs() < half) & (
        (y - _uniform(images, -1, 1)).abs() < half
    )
    return torch.where(blank, images.mean((2, 3), keepdim=True), images).mul_(lit)
