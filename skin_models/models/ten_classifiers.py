"""Fusion + BOA's ten classifiers, sized as the MATLAB presets whose names the paper uses."""

import warnings
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

NETWORKS = {
    "Narrow neural network": (10,),
    "Medium neural network": (25,),
    "Wide neural network": (100,),
    "Bilayered neural network": (10, 10),
    "Trilayered neural network": (10, 10, 10),
}
NAMES = (*NETWORKS, "Quadratic SVM", "Cubic SVM", "Nearest neighbour", "Bagged trees", "Fine tree")
L2 = 15.0


def estimators(seed: int) -> dict[str, Any]:
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.neighbors import KNeighborsClassifier
    from sklearn.neural_network import MLPClassifier
    from sklearn.svm import SVC
    from sklearn.tree import DecisionTreeClassifier

    unfitted = (
        *(
            MLPClassifier(widths, alpha=L2, max_iter=60, random_state=seed)
            for widths in NETWORKS.values()
        ),
        *(SVC(kernel="poly", degree=degree, coef0=1) for degree in (2, 3)),
        KNeighborsClassifier(1),
        RandomForestClassifier(30, random_state=seed),
        DecisionTreeClassifier(max_leaf_nodes=101, random_state=seed),
    )
    return dict(zip(NAMES, unfitted, strict=True))


class TenClassifiers(nn.Module):
    """Fits all ten, and answers with the best of the five networks, which have gradients."""

    val_scores: Tensor

    def __init__(self, features: int, classes: int) -> None:
        super().__init__()
        self.networks = nn.ModuleList(
            nn.Sequential(*(nn.Linear(*pair) for pair in pairwise((features, *widths, classes))))
            for widths in NETWORKS.values()
        )
        self.register_buffer("val_scores", torch.zeros(len(NAMES)))

    @property
    def chosen(self) -> int:
        return int(self.val_scores[: len(NETWORKS)].argmax())

    def forward(self, rows: Tensor) -> Tensor:
        *hidden, output = self.networks[self.chosen].children()
        for layer in hidden:
            rows = layer(rows).relu()
        return output(rows)

    @torch.no_grad()
    def fit(self, train: tuple[Tensor, Tensor], val: tuple[Tensor, Tensor], kept: Tensor) -> None:
        """Only the `kept` columns are used: the networks give the others no weight."""
        from sklearn.metrics import balanced_accuracy_score

        (rows, labels), (val_rows, val_labels) = train, val
        for index, estimator in enumerate(estimators(int(torch.randint(2**31, ()))).values()):
            # The iteration limit is deliberate, and a small val set may lack a class.
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                estimator.fit(rows[:, kept].numpy(), labels.numpy())
                answers = estimator.predict(val_rows[:, kept].numpy())
                self.val_scores[index] = balanced_accuracy_score(val_labels.numpy(), answers)
            if index < len(NETWORKS):
                _copy_network(estimator, self.networks[index], kept)


def _copy_network(fitted: Any, network: Any, kept: Tensor) -> None:
    weights = [torch.from_numpy(matrix.T) for matrix in fitted.coefs_]
    spread_out = torch.zeros(len(weights[0]), len(kept))
    spread_out[:, kept] = weights[0]
    biases = [torch.from_numpy(bias) for bias in fitted.intercepts_]
    if len(fitted.classes_) == 2:  # scikit-learn then has a single output, the log-odds.
        weights[-1], biases[-1] = (torch.cat([-t, t]) / 2 for t in (weights[-1], biases[-1]))
    for layer, weight, bias in zip(network, (spread_out, *weights[1:]), biases, strict=True):
        layer.weight.copy_(weight)
        layer.bias.copy_(bias)
