"""Examples for AttackNet: live eyes, and the same as prints, behind lenses and blended."""

import numpy as np
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from irislatch_trainer.augment.foreign_detail import (
    double_exposure,
    foreign_share,
    over_the_iris,
    overlaid,
    own_detail,
)
from irislatch_trainer.augment.harmless import (
    as_light_iris,
    badly_outlined,
    exposed_for_the_iris,
    vary_iris,
    vary_light,
    with_spots_and_furrows,
)
from irislatch_trainer.augment.lenses import with_clear_lens, with_patterned_lens
from irislatch_trainer.augment.optics import log_uniform
from irislatch_trainer.augment.overlays import Overlay
from irislatch_trainer.augment.pictures import as_picture
from irislatch_trainer.augment.rephotograph import as_frame, photograph
from irislatch_trainer.data.surround_batches import as_inputs, unpack

KINDS = {"live": 0.48, "picture": 0.16, "lens": 0.2, "blend": 0.09, "noise": 0.07}
OUTPUTS = "picture", "lens", "blend", "noise"
# Foreign shares: too faint to learn from, and plain. A lens's dots show sooner than noise does.
FAINT_AND_PLAIN = {"lens": (0.08, 0.3), "noise": (0.25, 0.5)}


def attack_loss(logits: Tensor, truth: Tensor, weight: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(
        logits.flatten(1), truth.flatten(1), weight.flatten(1)
    )


def attack_example(rng: Generator, record: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, ...]:
    """The two inputs, and then what `attack_loss` takes."""
    image, visible, dilation, x, y = unpack(record)
    in_frame = image > 0
    kind = str(rng.choice(list(KINDS), p=list(KINDS.values())))
    truth = np.array([kind == output for output in OUTPUTS])
    weight = dict.fromkeys(OUTPUTS, 1.0)

    if rng.random() < 0.2:
        image = as_light_iris(rng, image, visible)
    elif rng.random() < 0.5:
        image = vary_iris(rng, image, visible)
    if rng.random() < 0.15:
        image = with_spots_and_furrows(rng, image, visible)
    if rng.random() < 0.2:
        image = with_clear_lens(rng, image, visible, x, y)

    if kind == "blend":
        image, weight[kind] = double_exposure(rng, image, other, x, y)
    elif kind in ("lens", "noise"):
        bare = image
        if kind == "lens":
            image = with_patterned_lens(rng, bare, visible, x, y)
        else:
            image, _ = overlaid(rng, bare, visible, Overlay.on_the_iris(rng, x, y))
        share = over_the_iris(foreign_share(image - bare, own_detail(bare, visible)), visible)
        weight[kind] = float(np.interp(share, FAINT_AND_PLAIN[kind], (0, 1)))

    if kind == "picture" or rng.random() < 0.25:
        radius = log_uniform(rng, 60 if kind == "picture" else 42, 125)
        frame = as_frame(image, dilation, radius)
        if kind == "picture":
            frame = as_picture(rng, frame, radius, dilation)
            weight = dict.fromkeys(OUTPUTS, 0.0) | {kind: 1.0}  # it is refused either way
        image = photograph(rng, frame, radius, x, y)
    if rng.random() < 0.15:
        image = exposed_for_the_iris(rng, image, visible)
    if rng.random() < 0.07:  # glare on glasses
        image = _flattened(rng, image)
    if rng.random() < 0.7:
        image = vary_light(rng, image, x, y)
    if rng.random() < 0.15:  # a camera that lifts its blacks
        image = _flattened(rng, image.clip(0, 1))
    if rng.random() < 0.15:
        image, visible = badly_outlined(rng, image, visible)
    if rng.random() < 0.12:  # the guard deals with these, and gives better advice
        image, _ = overlaid(rng, image, visible, Overlay.random(rng, x, y))

    weights = np.array(list(weight.values()))
    step = int(rng.choice([-1, 1]))
    return (*as_inputs(image[:, ::step], in_frame[:, ::step]), truth, weights)


def _flattened(rng: Generator, image: np.ndarray) -> np.ndarray:
    return rng.uniform(0.3, 0.8) * image + rng.uniform(0.05, 0.4)
