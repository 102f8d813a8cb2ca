"""What each network is given for a few rendered eyes, to check one way of running it by another."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np

from irislatch.core.boundaries import Boundaries
from irislatch.inference.bundle import ATTACK_NET, FEAT_NET, GUARD, LOCATOR, MASK_NET
from irislatch.synthetic.eyes import Shot, as_print, render_eye, under_bands
from irislatch.vision.locate import View, look
from irislatch.vision.maps import to_levels
from irislatch.vision.pyramid import Pyramid
from irislatch.vision.surround import split_detail, unwrap_surround
from irislatch.vision.unwrap import unwrap

EYES = 6
Inputs = dict[str, list[tuple[np.ndarray, ...]]]  # by network, the images of each call


def check_inputs(
    strip_shape: tuple[int, int], glance_size: int, mask_net: Callable[[np.ndarray], np.ndarray]
) -> Inputs:
    inputs: Inputs = defaultdict(list)
    for identity in range(EYES):
        image, boundaries, _ = render_eye(identity, Shot.random(identity, (320, 240)))
        add_inputs(inputs, Pyramid(image), boundaries, strip_shape, glance_size, mask_net)
    return inputs


def add_inputs(
    inputs: Inputs,
    frame: Pyramid,
    boundaries: Boundaries,
    strip_shape: tuple[int, int],
    glance_size: int,
    mask_net: Callable[[np.ndarray], np.ndarray],
) -> None:
    views = View.close_up(boundaries.iris), View.whole(frame)._replace(size=glance_size)
    strip = to_levels(unwrap(frame, boundaries, strip_shape))
    inputs[LOCATOR] += [(look(frame, view),) for view in views]
    inputs[MASK_NET].append((strip,))
    inputs[FEAT_NET].append((strip, mask_net(strip)[0]))
    # Under bands too, which reach outputs that no clean eye does.
    banded = Pyramid(under_bands(frame.image, depth=0.2, radians_a_row=0.4))
    surrounds = [split_detail(unwrap_surround(each, boundaries)) for each in (frame, banded)]
    inputs[GUARD] += surrounds
    printed = Pyramid(as_print(frame.image))
    inputs[ATTACK_NET] += [*surrounds, split_detail(unwrap_surround(printed, boundaries))]
