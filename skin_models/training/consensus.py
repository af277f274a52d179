"""Weighting the shipped models' votes on val."""

import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor, nn

from skin_models.analysis.prediction import probabilities_from
from skin_models.data.datasets import Dataset
from skin_models.errors import DatasetError
from skin_models.models.base import Features
from skin_models.models.card import Card, Training
from skin_models.models.consensus import Consensus, ConsensusOptions
from skin_models.models.registry import MODELS
from skin_models.models.storage import serialise
from skin_models.models.weights import shared_trained, write_trained
from skin_models.training.device import describe
from skin_models.training.evaluation import describe_cases, trained_on
from skin_models.training.finishing import make_card
from skin_models.training.outside import Outside
from skin_models.training.priors import fit_evenly
from skin_models.training.progress import Watcher

PULL = 0.05  # towards equal weights and no offsets: a rare class has about a dozen val images


def train_consensus(
    dataset: Dataset, folder: Path, watcher: Watcher, outside: Sequence[Outside] = ()
) -> Card:
    members = [shared_trained(model) for model in MODELS]
    cases, classes = dataset.split("val") + dataset.split("test"), members[0].model.classes
    if {case.label for case in dataset.split("val")} != set(classes):
        raise DatasetError(f"Combining the models needs val images of just {', '.join(classes)}.")
    if seen := max(trained_on(member.card.model, dataset, cases) for member in members):
        raise DatasetError(f"The models have trained on {seen:,} of these val and test images.")
    options = ConsensusOptions(
        side=max(member.model.options.side for member in members),
        members={member.card.model: member.card.sha256 for member in members},
        titles=tuple(member.model.about.title for member in members),
        flips=True,
    )
    model = Consensus(classes, options).eval()
    model.members.extend(member.model for member in members)
    unweighted, evidence = describe_cases(model, cases, watcher)
    votes, began = torch.tensor(evidence).exp().unflatten(1, (len(members), -1)), time.monotonic()
    in_val = torch.tensor([case.split == "val" for case in unweighted.cases])
    weigh(model, {"votes": votes[in_val]}, torch.tensor(unweighted.labels)[in_val])
    evaluation = replace(unweighted, probabilities=probabilities_from(model, {"votes": votes}))
    training = Training(
        recipe_name="full",
        recipe=model.recipes["full"],
        seed=0,
        starting_weights=model.recipes["full"].starting_weights,
        devices=[describe(model.device)],
        precision="float32",
        minutes=round((time.monotonic() - began) / 60, 1),
        budget_minutes=None,
        epochs={},
    )
    held, model.members = model.members, nn.ModuleList()  # They have files of their own.
    content, model.members = serialise(model), held
    card = make_card(model, content, evaluation, dataset, outside, training, watcher)
    write_trained(folder, content, card)
    return card


def weigh(model: Consensus, votes: Features, labels: Tensor) -> None:
    offsets = torch.zeros(len(model.classes), requires_grad=True)

    def logits_and_pull() -> tuple[Tensor, Tensor]:
        pull = PULL * (model.log_weights.var() + offsets.square().sum())
        return model.classify(votes) + offsets, pull

    fit_evenly([model.log_weights, offsets], logits_and_pull, labels)
    model.logit_offsets.copy_(offsets.detach())
