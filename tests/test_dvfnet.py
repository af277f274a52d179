import numpy as np
import pytest
import timm
import torch
from scipy.stats import kurtosis, pearsonr
from sklearn.cluster import KMeans

import skin_models
from skin_models.imaging import diffusion
from skin_models.imaging.colour import imagenet_standardise, to_batch, to_grey
from skin_models.imaging.diffusion import MOST_STEPS, diffuse
from skin_models.imaging.regions import darker_cluster, hog_features
from skin_models.models.entropy import entropy, information_gain
from skin_models.models.feature_cnn import FeatureCnn, smote_tomek
from skin_models.models.vgg import Vgg19
from skin_models.models.winograd import Convolution
from tests.drawing import lesion

NOISE = torch.randn(64, 64, generator=torch.Generator().manual_seed(0))


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def step_edge():
    clean = torch.full((1, 3, 64, 64), 0.3)
    clean[..., 32:] = 0.7
    return clean


def lesions(count=3):
    return to_batch(torch.from_numpy(np.stack([lesion(96, 96, seed=n) for n in range(count)])))


def test_diffusion_removes_noise_and_keeps_the_edge_and_the_mean():
    clean = step_edge()
    noisy = clean + 0.02 * torch.randn(1, 1, 64, 64)
    filtered, steps = diffuse(noisy)
    assert (filtered - clean).std() < 0.8 * (noisy - clean).std()
    assert (filtered[..., 32] - filtered[..., 31]).mean() > 0.37
    assert float(filtered.mean()) == pytest.approx(float(noisy.mean()), abs=1e-5)
    assert 1 <= steps < MOST_STEPS


@pytest.mark.parametrize("image", [*lesions(2), (step_edge() + 0.02 * NOISE)[0]])
def test_diffusion_stops_at_the_first_step_that_meets_its_rule(monkeypatch, image):
    def statistics(steps):
        monkeypatch.setattr(diffusion, "MOST_STEPS", steps)
        left = diffuse(image[None])[0].mean(1).flatten()
        removed = image.mean(0).flatten() - left
        return kurtosis(removed), abs(pearsonr(removed, left)[0])

    steps = int(diffuse(image[None])[1])
    kurtoses, correlations = np.transpose([statistics(n + 1) for n in range(steps)])
    must_stop = (np.diff(np.sign(kurtoses)) != 0) | (np.diff(correlations) >= 0)
    assert must_stop.tolist() == [False] * (steps - 2) + [True]


def test_an_image_is_filtered_alike_alone_and_in_a_batch():
    noise = torch.randn(1, 1, 64, 64)
    images = torch.cat([step_edge() + 0.004 * noise**3, step_edge() + 0.1 * noise, step_edge() * 0])
    together, steps = diffuse(images)
    assert len(steps.unique()) > 1
    torch.testing.assert_close(together, torch.cat([diffuse(one[None])[0] for one in images]))


def test_the_clusters_are_those_of_k_means():
    grey = to_grey(lesions())
    for image, dark in zip(grey, darker_cluster(grey), strict=True):
        theirs = KMeans(2, tol=0, random_state=0).fit(image.reshape(-1, 1))
        expected = theirs.labels_ == theirs.cluster_centers_.argmin()
        assert (dark.flatten().numpy() == expected).mean() > 0.999
        assert dark[0, 48, 48] > dark[0, 2, 2]


def test_hog_has_the_papers_length_and_finds_an_edges_direction():
    edge = to_grey(step_edge())
    features = hog_features(torch.cat([edge, edge.transpose(2, 3)]))
    assert features.shape == (2, 3780)
    assert features.view(2, -1, 9).sum(1).argmax(1).tolist() == [0, 4]


def test_vgg19_keeps_the_function_of_vgg16():
    source, network, images = timm.create_model("vgg16"), Vgg19("ab", True, False), lesions(1)
    network.adopt(source)
    assert len(network.pretrained_layers()) == 16
    expected = source.features[:-1](imagenet_standardise(images))
    torch.testing.assert_close(network.features(images)["top"], expected, atol=1e-5, rtol=1e-4)
    flat = torch.rand(1, 512, 1, 1).expand(-1, -1, 7, 7)
    first_dense = source.pre_logits.fc1(flat).relu().flatten(1)
    torch.testing.assert_close(network.embedding({"top": flat}), first_dense, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("shape", [(8, 8), (12, 16), (6, 13)])
def test_winograd_gives_torchs_convolution_and_its_gradients(shape):
    layer, x = Convolution(128, 40), torch.randn(9, 128, *shape).requires_grad_()
    slopes, results = torch.randn(9, 40, *shape), []
    for y in (layer(x), torch.nn.Conv2d.forward(layer, x)):
        results.append([y, *torch.autograd.grad(y, (x, layer.weight, layer.bias), slopes)])
    assert not torch.equal(results[0][0], results[1][0])  # or it took the direct route
    for ours, theirs in zip(*results, strict=True):
        assert (ours - theirs).norm() < 1e-4 * theirs.norm()


def test_entropy_favours_noise_and_information_gain_does_not():
    labels = torch.arange(4000) % 2
    rows = torch.stack([torch.rand(4000), labels.float(), torch.zeros(4000)], 1)
    np.testing.assert_allclose(entropy(rows, labels), np.log([16, 2, 1]), atol=0.01)
    np.testing.assert_allclose(information_gain(rows, labels), np.log([1, 2, 1]), atol=0.01)


def test_smote_tomek_balances_even_beside_a_class_of_one():
    labels = torch.tensor([0] * 40 + [1] * 3 + [2])
    rows, balanced = smote_tomek(torch.randn(44, 5) + 9 * labels[:, None], labels)
    assert balanced.bincount().tolist() == [40, 40, 1]
    assert (rows[balanced == 1] - 9).abs().max() < 4


def test_the_classifier_has_the_papers_size():
    size = sum(parameter.numel() for parameter in FeatureCnn(1186, 8).parameters())
    assert size == pytest.approx(1_126_439, rel=0.01)


def test_the_selection_draws_on_both_branches(small_run):
    selected = skin_models.load(small_run("dvfnet")).selected
    assert len(selected.unique()) == 1186
    assert (selected >= 4096).sum() == 128
