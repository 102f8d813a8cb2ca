"""The pairs of MaskNet and FeatNet, each with its loss and the shape of its code."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from torch import Tensor, nn

from irislatch.core.boundaries import Outline
from irislatch.vision.binarize import Binarization
from irislatch_trainer.losses import triplet
from irislatch_trainer.losses.strangers import RecentStrangers
from irislatch_trainer.networks.paper import PaperFeatNet, PaperMaskNet
from irislatch_trainer.networks.unets import FEATURE_SHAPE, STRIP_SHAPE, FeatNet, MaskNet

PAPER_MARGIN = 0.6


@dataclass(frozen=True)
class Architecture:
    name: str
    mask_net: Callable[[], nn.Module]
    feat_net: Callable[[], nn.Module]
    loss: Callable[["Architecture"], nn.Module]  # of features, where they are seen, and eyes
    code_shape: tuple[int, int, int]
    max_shift: int
    full_overlap: int
    binarization: Binarization
    outline: Outline
    hardened: bool  # also trained on blur, covers and overlays, under which strangers look alike


class CodeLoss(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self._band = architecture.binarization.fragile_band
        self._matching = architecture.max_shift, architecture.full_overlap
        self.strangers = RecentStrangers(architecture.code_shape, *self._matching)

    def forward(self, features: Tensor, seen: Tensor, eyes: Tensor) -> Tensor:
        templates = triplet.soft_template(features, seen, self._band)
        distances = triplet.code_distances(templates, templates, *self._matching)
        return triplet.nearest_impostor_loss(distances, eyes, self.strangers(*templates, eyes))


class PaperLoss(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self._max_shift = architecture.max_shift

    def forward(self, features: Tensor, seen: Tensor, eyes: Tensor) -> Tensor:
        distances = triplet.feature_distances(features.tanh(), seen, self._max_shift)
        return triplet.extended_triplet_loss(distances, triplet.sample_triplets(eyes), PAPER_MARGIN)


DEFAULT = Architecture(
    "elliptical",
    MaskNet,
    FeatNet,
    CodeLoss,
    code_shape=FEATURE_SHAPE,
    max_shift=7,  # 19.7 degrees
    full_overlap=2048,
    binarization=Binarization(mean_of="row", fragile_band=0.5),
    outline="ellipses",
    hardened=True,
)
PAPER = Architecture(
    "paper",
    PaperMaskNet,
    PaperFeatNet,
    PaperLoss,
    code_shape=(1, *STRIP_SHAPE),
    max_shift=16,  # 11.25 degrees
    full_overlap=0,
    binarization=Binarization(mean_of="map", fragile_band=0.6),
    outline="circles",
    hardened=False,
)
# That of the v1 bundle, under the name that its weights were saved with.
CIRCULAR = replace(DEFAULT, name="default", outline="circles")
WITH_CONTEXT = replace(DEFAULT, name="context", feat_net=partial(FeatNet, with_context=True))
ARCHITECTURES = {each.name: each for each in (DEFAULT, WITH_CONTEXT, CIRCULAR, PAPER)}
