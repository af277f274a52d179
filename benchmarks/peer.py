"""The usual way to build it: eager PyTorch, a Grad-CAM package, matplotlib, Gradio's defaults.

python -m benchmarks.peer page
python -m benchmarks.peer predict FOLDER
"""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
from PIL import Image
from pytorch_grad_cam import GradCAM as PackageGradCam
from torch import Tensor, nn
from torchcam.methods import GradCAM as TorchcamGradCam
from torchvision import transforms

import skin_models
from skin_models.data.folders import images_among
from skin_models.defaults import DEFAULT_MODEL
from skin_models.models.base import SkinModel
from skin_models.models.helpers import Gate
from skin_models.models.weights import shared_helper

Job = Callable[[Any], Any]


def prepared(image: Path | Image.Image, side: int) -> Tensor:
    opened = image if isinstance(image, Image.Image) else Image.open(image)
    steps = transforms.Compose([transforms.Resize((side, side)), transforms.ToTensor()])
    return steps(opened.convert("RGB"))


def eager_gate() -> Gate:
    gate = Gate()
    gate.load_state_dict(shared_helper(Gate).state_dict())
    return gate.eval()


class Hookable(nn.Module):
    """One of our networks, with its Grad-CAM layer as a module that a package can hook."""

    def __init__(self, model: SkinModel) -> None:
        super().__init__()
        self.model, self.tap = model, nn.Identity()

    def forward(self, images: Tensor) -> Tensor:
        features, layer = self.model.features(images), self.model.grad_cam_layer
        return self.model.head(features | {layer: self.tap(features[layer])})


def explainers(make: Callable[[], nn.Module], layer: str, side: int, gated: bool) -> dict[str, Job]:
    """From a file to probabilities and a Grad-CAM, with each package."""
    first, second, gate = make().eval(), make().eval(), eager_gate()
    torchcam = TorchcamGradCam(first, layer)
    package = PackageGradCam(second, [second.get_submodule(layer)])

    def read(image: Path | Image.Image) -> Tensor:
        opened = image if isinstance(image, Image.Image) else Image.open(image)
        if gated:
            gate.looks(np.asarray(opened))
        return prepared(opened, side)[None]

    def with_torchcam(image: Path | Image.Image) -> object:
        logits = first(read(image))
        return logits.softmax(1), torchcam(int(logits.argmax()), logits)

    return {"torchcam": with_torchcam, "grad-cam": lambda image: package(read(image), None)}


def plain_b0() -> dict[str, Job]:
    """With no gate. Its weights do not affect its speed."""
    return explainers(
        lambda: timm.create_model("tf_efficientnet_b0", num_classes=7), "bn2", 224, False
    )


def same_network(model: str) -> dict[str, Job]:
    side = skin_models.load(model).options.side
    return explainers(lambda: Hookable(skin_models.load(model)), "tap", side, gated=True)


def predict(folder: Path) -> None:
    model, gate, files = skin_models.load(), eager_gate(), images_among([folder])

    def collate(paths: list[Path]) -> tuple[Tensor, list[Any]]:
        images = list(map(Image.open, paths))
        return torch.stack([prepared(image, model.options.side) for image in images]), images

    with torch.no_grad():
        for batch, images in torch.utils.data.DataLoader(files, 32, collate_fn=collate):  # type: ignore[arg-type]
            print([gate.looks(np.asarray(one)) for one in images], model(batch).softmax(1).tolist())


def page() -> None:
    """The same views as ours. They are computed by our code, so that only the drawing differs."""
    import gradio as gr
    from matplotlib.figure import Figure

    from skin_models.analysis.result import Analysis
    from skin_models.analysis.specimen import Specimen
    from skin_models.models.weights import load_trained

    explain, trained = same_network(DEFAULT_MODEL)["torchcam"], load_trained(DEFAULT_MODEL)

    def figures(image: Image.Image) -> list[object]:
        explain(image)
        analysis = Analysis(Specimen(np.asarray(image), "synthetic"), trained)
        plots = []
        for view in analysis.views(levels=(2,)):
            panels = view.panels[: 1 if view.key == "grad-cam" else None]
            if panels and view.key != "phase":
                plots.append(figure := Figure((3 * len(panels), 3)))
                for axes, panel in zip(
                    figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True
                ):
                    axes.imshow(panel.values)
                    axes.set_title(panel.label)
                    axes.axis("off")
        return [analysis.probabilities, *plots]

    with gr.Blocks(analytics_enabled=False) as blocks:
        image = gr.Image(type="pil")
        image.upload(figures, image, [gr.Label(), *(gr.Plot() for _ in range(6))])
    print(blocks.launch(quiet=True, prevent_thread_lock=True)[1], flush=True)
    blocks.block_thread()


if __name__ == "__main__":
    page() if sys.argv[1] == "page" else predict(Path(sys.argv[2]))
