from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from pytorch_grad_cam import GradCAM
from pytorch_grad_cam.utils.model_targets import ClassifierOutputTarget

import skin_models
from skin_models.analysis.result import Analysis
from skin_models.analysis.specimen import Specimen
from skin_models.imaging.colour import to_batch
from skin_models.imaging.framing import to_square
from skin_models.models.weights import load_trained
from skin_models.render.markup import markup
from skin_models.render.pictures import draw, unseen_veil
from tests.drawing import lesion


class Hookable(torch.nn.Module):
    """The whole model in one graph, with a layer that the package can hook."""

    def __init__(self, model):
        super().__init__()
        self.model, self.tap = model, torch.nn.Identity()

    def forward(self, images):
        features, layer = self.model.features(images), self.model.grad_cam_layer
        return self.model.head(features | {layer: self.tap(features[layer])})


def test_grad_cam_agrees_with_the_grad_cam_package(model_id):
    model = skin_models.load(model_id)
    square = to_square(lesion(centre=(0.4, 0.6)), model.options.side)
    analysis = skin_models.analyse(square, model_id)
    images = to_batch(torch.from_numpy(square)[None])
    if analysis.model.engine_rounds:  # The package must start from the same rounded maps.
        rounded = analysis.model.infer(images)
        rounded[model.grad_cam_layer].requires_grad_()
        model.features = lambda _: rounded
    hookable = Hookable(model)
    with GradCAM(hookable, [hookable.tap]) as oracle:
        for index, label in enumerate(model.classes):
            ours = analysis.grad_cam(label)
            if ours.any():
                # The package also subtracts the map's minimum, which we do not.
                stretched = (ours - ours.min()) / (1 - ours.min())
                theirs = oracle(images, [ClassifierOutputTarget(index)])[0]
                np.testing.assert_allclose(stretched, theirs, atol=2e-3)
    assert analysis.grad_cam().max() == 1


@pytest.mark.parametrize(
    ("shape", "centre"),
    [((300, 400), (0.3, 0.7)), ((400, 300), (0.7, 0.35)), ((300, 900), (0.65, 0.4))],
)
def test_the_heat_lies_on_the_lesion_at_any_aspect_ratio(shape, centre):
    def darkness(inputs, without):
        dark = (inputs[:, :1] < 0.6 * inputs[:, :1].median()).float()
        return {"top": torch.nn.functional.avg_pool2d(dark, 32).expand(-1, 1280, -1, -1)}

    # A network that is known to look at the lesion, so that only the geometry is under test.
    trained = load_trained("wave-efficientnet")
    trained.model.trunk = darkness
    trained.model.classifier.weight.data.fill_(0.01)
    heat = Analysis(Specimen(lesion(*shape, centre)), trained).grad_cam()
    assert heat.shape == shape
    middle = [np.average(axis, weights=heat) for axis in np.indices(shape)]
    np.testing.assert_allclose(middle, np.multiply(centre, shape), atol=4)


def test_what_the_model_did_not_see_has_no_heat_and_is_hatched():
    analysis = skin_models.analyse(lesion(300, 800))
    assert not analysis.grad_cam()[:, :200].any()
    assert not analysis.grad_cam()[:, 600:].any()
    covered = np.array(unseen_veil(analysis.image).getchannel("A")).all(0)
    assert covered.tolist() == [True] * 120 + [False] * 240 + [True] * 120
    assert "did not see" in markup("answer", analysis=analysis)
    assert unseen_veil(lesion(300, 400)) is None


def test_an_empty_map_is_reported_and_not_coloured():
    trained = load_trained("wave-efficientnet")
    trained.model.classifier.weight.data[0] = 0
    analysis = Analysis(Specimen(lesion()), trained)
    assert not analysis.grad_cam("MEL").any()
    picture = draw(analysis.grad_cam_view().panels[analysis.ranking.index("MEL")], analysis.image)
    assert (picture.empty, picture.heat) == (True, None)
    assert "Empty map" in markup("answer", analysis=analysis)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("shade", [0, 128, 255])
def test_flat_images_give_finite_views_with_no_invented_detail(any_model, shade):
    analysis = skin_models.analyse(np.full((32, 47, 3), shade, np.uint8), any_model, force=True)
    views = analysis.views("db4")
    assert sum(analysis.probabilities.values()) == pytest.approx(1)
    assert all(np.isfinite(panel.values).all() for view in views for panel in view.panels)
    assert '"nan' not in markup("views", views=views, image=analysis.image, label="")
    details = [panel for view in views if "wavelets" in view.key for panel in view.panels[1:]]
    assert all(draw(panel, analysis.image).empty for panel in details)


def test_spectrum_maps_are_never_drawn_on_the_lesion():
    panels = skin_models.analyse(lesion(), "dual-auto-elm").layer_view().panels
    on_spectrum = [panel.label for panel in panels if panel.backdrop is not None]
    assert on_spectrum == ["Spectrum encoder, level 1", "Spectrum encoder, level 2"]


@pytest.mark.parametrize("model", ["fusion-boa", "lstm-cnn", "dvfnet", "reference"])
def test_a_model_without_attention_does_not_claim_any(model):
    titles = [view.title for view in skin_models.analyse(lesion(), model).views()]
    assert "Layer activations" in titles
    assert not any("attention" in title.lower() for title in titles)


def test_threads_and_inference_mode_do_not_change_a_heatmap(model_id):
    def heat(seed):
        with torch.inference_mode(seed % 2 == 1):
            analysis = skin_models.analyse(lesion(seed=seed // 2), model_id)
            analysis.views()
            return analysis.grad_cam()

    with ThreadPoolExecutor(4) as pool:
        heats = list(pool.map(heat, range(6)))
    np.testing.assert_allclose(heats[::2], heats[1::2], atol=1e-4)
    np.testing.assert_allclose(heats[4], heat(4), atol=1e-4)


def test_an_unknown_class_or_model_lists_the_choices():
    with pytest.raises(skin_models.SkinModelsError, match="choose from MEL, NV"):
        skin_models.analyse(lesion()).grad_cam("SCC")
    with pytest.raises(skin_models.WeightsError, match="choose from wave-efficientnet"):
        skin_models.analyse(lesion(), "resnet")


@pytest.mark.parametrize("given", [{"image": b"bytes"}, {"model": None}, {"origin": "drawn"}])
def test_an_argument_of_another_kind_gets_a_sentence(given):
    with pytest.raises(skin_models.SkinModelsError, match=f"{next(iter(given))} (is|must)"):
        skin_models.analyse(**{"image": lesion()} | given)
