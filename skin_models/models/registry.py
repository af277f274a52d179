"""The models on offer. A new paper is one file and one line here."""

from skin_models.errors import WeightsError
from skin_models.models.base import SkinModel
from skin_models.models.consensus import Consensus
from skin_models.models.dual_auto_elm import DualAutoElm
from skin_models.models.dvfnet import DvfNet
from skin_models.models.fusion_boa import FusionBoa
from skin_models.models.lstm_cnn import LstmCnn
from skin_models.models.reference import Reference
from skin_models.models.wave_efficientnet import WaveEfficientNet

_ARCHITECTURES: tuple[type[SkinModel], ...] = (
    WaveEfficientNet,
    DualAutoElm,
    FusionBoa,
    LstmCnn,
    DvfNet,
    Reference,
)
MODELS = {architecture.about.id: architecture for architecture in _ARCHITECTURES}
CONSENSUS = Consensus.about.id
ON_OFFER: dict[str, type[SkinModel]] = MODELS | {CONSENSUS: Consensus}


def architecture(model_id: str) -> type[SkinModel]:
    if model_id not in ON_OFFER:
        raise WeightsError(f"There is no model “{model_id}”: choose from {', '.join(ON_OFFER)}.")
    return ON_OFFER[model_id]
