"""DVFNet's classifier: a one-dimensional CNN, trained on features that SMOTE-Tomek has balanced."""

import copy

import torch
from torch import Tensor, nn
from torch.nn import functional

BATCH, LEARNING_RATE = 32, 1e-3


def smote_tomek(rows: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """Interpolate each class up to the largest, then drop mutual neighbours of unlike class."""
    from imblearn.combine import SMOTETomek
    from imblearn.over_sampling import SMOTE

    counts = labels.bincount()
    growing = (counts > 1).nonzero()[:, 0]  # A single row has no neighbour to move towards.
    if not len(growing):
        return rows, labels
    smote = SMOTE(
        sampling_strategy=dict.fromkeys(growing.tolist(), int(counts.max())),
        k_neighbors=min(5, int(counts[growing].min()) - 1),
        random_state=int(torch.randint(2**31, ())),
    )
    balanced = SMOTETomek(smote=smote).fit_resample(rows.numpy(), labels.numpy())
    return torch.from_numpy(balanced[0]), torch.from_numpy(balanced[1])


class FeatureCnn(nn.Sequential):
    """(N, features) to (N, classes), with 1.1 million parameters for 1,186 features."""

    def __init__(self, features: int, classes: int) -> None:
        super().__init__(
            nn.Unflatten(1, (1, features)),
            nn.Conv1d(1, 16, 3, padding=1),
            nn.ReLU(),
            nn.AvgPool1d(2),
            nn.Conv1d(16, 32, 3, padding=1),
            nn.ReLU(),
            nn.AvgPool1d(2),
            nn.Flatten(),
            nn.Dropout(0.5),
            nn.Linear(32 * (features // 4), 118),
            nn.ReLU(),
            nn.Linear(118, classes),
        )

    def fit(self, train: tuple[Tensor, Tensor], val: tuple[Tensor, Tensor], epochs: int) -> None:
        """RMSprop from fresh weights, keeping the epoch's mean weights with the best val loss."""
        for layer in self:
            if isinstance(layer, nn.Conv1d | nn.Linear):
                layer.reset_parameters()
        device = next(self.parameters()).device
        rows, labels, val_rows, val_labels = (tensor.to(device) for tensor in (*train, *val))
        optimiser = torch.optim.RMSprop(self.parameters(), LEARNING_RATE, alpha=0.9)
        best_loss, best = torch.inf, copy.deepcopy(self.state_dict())
        for _ in range(epochs):
            mean = torch.optim.swa_utils.AveragedModel(self.eval())
            self.train()
            for batch in torch.randperm(len(rows)).split(BATCH):
                with torch.enable_grad():
                    loss = _balanced_loss(self(rows[batch]), labels[batch], labels)
                optimiser.zero_grad()
                loss.backward()
                optimiser.step()
                mean.update_parameters(self)
            with torch.no_grad():
                val_loss = float(_balanced_loss(mean(val_rows), val_labels, val_labels))
            if val_loss < best_loss:
                best_loss, best = val_loss, mean.module.state_dict()
        self.load_state_dict(best)
        self.eval()


def _balanced_loss(scores: Tensor, labels: Tensor, all_labels: Tensor) -> Tensor:
    weights = 1 / all_labels.bincount(minlength=scores.shape[1]).clamp_min(1)
    return functional.cross_entropy(scores, labels, weights)
