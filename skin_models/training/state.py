"""Where a run has got to, and the checkpoint file that holds it."""

from dataclasses import dataclass, field
from pathlib import Path

import safetensors
import safetensors.torch
from pydantic import BaseModel
from torch import Tensor

from skin_models.errors import TrainingError
from skin_models.files import write_atomically
from skin_models.models.card import FORMAT_VERSION
from skin_models.models.recipe import Recipe

CHECKPOINT_FILE = "checkpoint.safetensors"


class Plan(BaseModel, frozen=True):
    """What a run was asked to do."""

    model: str
    recipe_name: str
    recipe: Recipe
    seed: int
    dataset: str  # its fingerprint
    settings: dict[str, str] = {}  # what a person changed in the recipe, as they gave it

    def choices(self) -> dict[str, object]:
        """What must match for a checkpoint to resume. It then follows its own copy of the recipe,
        which may come from an earlier release."""
        return {
            "model": self.model,
            "recipe": self.recipe_name,
            "start": self.recipe.starting_weights,
            "seed": self.seed,
            "setting": self.settings,
            "dataset": self.dataset,
        }


class Check(BaseModel):
    """One look at the val images."""

    stage: str
    epochs: float
    train_loss: float
    val_loss: float
    val_balanced_accuracy: float | None


class Position(BaseModel):
    format_version: int = FORMAT_VERSION
    plan: Plan
    stage: int = 0
    step: int = 0
    progress: float = 0  # through the stage, from 0 to 1
    stage_seconds: list[float]
    stage_epochs: list[float]
    devices: list[str] = []
    precision: str = ""  # on the last of them
    checks: list[Check] = []


@dataclass
class RunState:
    position: Position
    tensors: dict[str, dict[str, Tensor]] = field(default_factory=dict)

    @classmethod
    def beginning(cls, plan: Plan) -> "RunState":
        stages = len(plan.recipe.stages)
        return cls(Position(plan=plan, stage_seconds=[0] * stages, stage_epochs=[0] * stages))

    def save(self, folder: Path) -> None:
        flat = {
            f"{group}/{name}": tensor.detach().cpu().contiguous().clone()
            for group, tensors in self.tensors.items()
            for name, tensor in tensors.items()
        }
        content = safetensors.torch.save(flat, {"position": self.position.model_dump_json()})
        write_atomically(folder / CHECKPOINT_FILE, content)

    @classmethod
    def load(cls, folder: Path) -> "RunState":
        path = folder / CHECKPOINT_FILE
        try:
            with safetensors.safe_open(path, "pt") as file:
                state = cls(Position.model_validate_json((file.metadata() or {})["position"]))
                for key in file.keys():  # noqa: SIM118
                    group, name = key.split("/", 1)
                    state.tensors.setdefault(group, {})[name] = file.get_tensor(key).clone()
        except (safetensors.SafetensorError, KeyError, ValueError) as error:
            raise TrainingError(
                f"{path} is damaged: delete it, or choose another folder."
            ) from error
        return state
