"""Skin Models: published skin-lesion classifiers, and the views that explain them.

For teaching. Nothing here is a diagnosis.
"""

from typing import TYPE_CHECKING

from skin_models.defaults import DEFAULT_MODEL
from skin_models.errors import ImageError, NotDermoscopyError, SkinModelsError, WeightsError

if TYPE_CHECKING:
    from skin_models.analysis.case_mix import CaseMix
    from skin_models.analysis.result import Analysis
    from skin_models.analysis.specimen import Origin
    from skin_models.imaging.reading import ImageSource
    from skin_models.models.base import SkinModel
    from skin_models.models.weights import ModelSource

__all__ = ["ImageError", "NotDermoscopyError", "SkinModelsError", "WeightsError", "analyse", "load"]

# The imports below wait for the first call, because the command line starts here too.


def analyse(
    image: "ImageSource",
    model: "ModelSource" = DEFAULT_MODEL,
    *,
    force: bool = False,
    case_mix: "CaseMix" = "equal",
    origin: "Origin" = "photograph",
) -> "Analysis":
    """Run a model (an id, or a training run's folder) on a path, a PIL image or an RGB array.

    A photograph that is not dermoscopy raises NotDermoscopyError, unless `force` is given.
    """
    from skin_models.analysis.result import Analysis
    from skin_models.analysis.specimen import Specimen
    from skin_models.imaging.reading import read_image
    from skin_models.models.weights import shared_trained

    return Analysis(Specimen(read_image(image), origin), shared_trained(model), force, case_mix)


def load(model: "ModelSource" = DEFAULT_MODEL) -> "SkinModel":
    """Your own copy of a trained torch.nn.Module, in eval mode on the CPU."""
    from skin_models.models.weights import load_trained

    return load_trained(model).model
