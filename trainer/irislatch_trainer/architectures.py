"""The two pairs of MaskNet and FeatNet, each with its loss and the shape of its code."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor, nn

from irislatch.vision.binarize import Binarization
from irislatch_trainer import triplet
from irislatch_trainer.networks import FEATURE_SHAPE, STRIP_SHAPE, FeatNet, MaskNet
from irislatch_trainer.paper_networks import PaperFeatNet, PaperMaskNet

PAPER_MARGIN = 0.6


@dataclass(frozen=True)
class Architecture:
    name: str
    mask_net: Callable[[], nn.Module]
    feat_net: Callable[[], nn.Module]
    loss: Callable[["Architecture", Tensor, Tensor, Tensor], Tensor]
    code_shape: tuple[int, int, int]
    max_shift: int
    full_overlap: int
    binarization: Binarization
    hardened: bool  # also trained on blurred and covered eyes, on which strangers look alike


def _code_loss(design: Architecture, features: Tensor, seen: Tensor, eyes: Tensor) -> Tensor:
    bits, mask = triplet.soft_template(features, seen, design.binarization.fragile_band)
    distances = triplet.code_distances(bits, mask, design.max_shift, design.full_overlap)
    return triplet.nearest_impostor_loss(distances, eyes)


def _paper_loss(design: Architecture, features: Tensor, seen: Tensor, eyes: Tensor) -> Tensor:
    distances = triplet.feature_distances(features.tanh(), seen, design.max_shift)
    return triplet.extended_triplet_loss(distances, triplet.sample_triplets(eyes), PAPER_MARGIN)


DEFAULT = Architecture(
    "default",
    MaskNet,
    FeatNet,
    _code_loss,
    code_shape=FEATURE_SHAPE,
    max_shift=7,  # 19.7 degrees
    full_overlap=2048,
    binarization=Binarization(mean_of="row", fragile_band=0.5),
    hardened=True,
)
PAPER = Architecture(
    "paper",
    PaperMaskNet,
    PaperFeatNet,
    _paper_loss,
    code_shape=(1, *STRIP_SHAPE),
    max_shift=16,  # 11.25 degrees
    full_overlap=0,
    binarization=Binarization(mean_of="map", fragile_band=0.6),
    hardened=False,
)
ARCHITECTURES = {design.name: design for design in (DEFAULT, PAPER)}
