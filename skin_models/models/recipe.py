"""What a recipe can say. Each model's file lists its own; the training loop follows them."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from skin_models.data.augmentation import Augmentation

SHIPPED = "shipped"
RANDOM = "random"
MEMBERS = "members"  # the shipped models, as they are


class Sampling(BaseModel, frozen=True, extra="forbid"):
    name: str
    epochs: float
    batch: int = 32
    # A class is drawn in proportion to its count to this power: 1 is natural, 0 is balanced.
    class_power: float = 0.4
    in_turn: bool = False  # instead, every image comes once before any comes again
    augmentation: Augmentation = Augmentation()
    time_share: float = 1  # of a time budget, relative to the other stages


class Descent(Sampling, frozen=True):
    """A stage of gradient descent, with a linear warm-up and a cosine decay."""

    kind: Literal["descent"] = "descent"
    part: str = ""  # the attribute that holds the network to train; by default the whole model
    optimiser: Literal["adamw", "rmsprop", "shampoo"] = "adamw"
    learning_rate: float
    warm_up: float = 0.04
    cosine: bool = True
    weight_decay: float = 0.05  # decoupled, as in AdamW
    l2: float = 0  # a penalty in the loss, as in Keras
    frozen_layers: int = 0  # the end of a slice: -10 trains the top ten pretrained layers
    frozen_depthwise: bool = False  # their gradients are slow on a CPU
    first_layer_rate: float = 1  # the first pretrained layer's share of the learning rate
    side_scales: tuple[float, ...] = (1,)  # the input grows through these, in equal parts
    label_smoothing: float = 0
    focal_gamma: float = 0
    teachers: tuple[str, ...] = ()  # shipped models whose joint answer softens the targets
    teacher_side: int = 224  # the largest size at which a teacher sees a view
    notes_from: str = ""  # a shipped model that is asked once about each image, which is cheaper
    fresh_notes: bool = False  # it is asked about every view instead, drawn at `teacher_side`
    teacher_share: float = 0.5
    hint_weight: float = 2  # of matching the noted model's embedding
    classification_weight: float = 1
    # The weight of giving one answer to a view and to a compressed copy. It doubles each batch.
    steadiness: float = 0
    averaging: float = 0.05  # share of the steps so far that the averaged weights span
    patience: int | None = None  # stop after this many checks with no better val loss
    # Forks in a row all start from the same weights, and leave the mean of their results. Stored
    # runs of Reference have them.
    fork: bool = False

    def view_side(self, side: int) -> int:
        return max(side, self.teacher_side) if self.fresh_notes else side


class Fit(Sampling, frozen=True):
    """A stage in which the model fits a part of itself to its trunk's features in one go."""

    kind: Literal["fit"] = "fit"
    halved: bool = False  # the trunk may run in the half precision that descent uses


Stage = Annotated[Descent | Fit, Field(discriminator="kind")]


class Recipe(BaseModel, frozen=True, extra="forbid"):
    starting_weights: str  # SHIPPED, RANDOM, MEMBERS or a timm name
    options: dict[str, Any]
    stages: tuple[Stage, ...]
    minutes: float | None = None  # the time budget when none is asked for

    @property
    def descents(self) -> list[Descent]:
        return [stage for stage in self.stages if isinstance(stage, Descent)]


def taught(name: str, epochs: float, learning_rate: float, **settings: Any) -> Descent:
    """A stage of a `gpu` recipe, in which Reference answers every view that its student sees."""
    shared: dict[str, Any] = {
        "batch": 128,
        "augmentation": Augmentation(
            zoom=(0.8, 1.5), light=0.2, tint=0.05, sharpen=1, erase=0.25, mixup=0.4
        ),
        "optimiser": "shampoo",
        "notes_from": "reference",
        "fresh_notes": True,
        "teacher_share": 0.7,
        "steadiness": 1.5,
        "averaging": 0.1,
    }
    return Descent(name=name, epochs=epochs, learning_rate=learning_rate, **shared | settings)
