import numpy as np
import pytest

from irislatch.core.boundaries import Boundaries, Ellipse
from irislatch.vision.surround import SURROUND_SHAPE, surround_points
from irislatch_trainer.augment.rephotograph import surround_at


@pytest.mark.parametrize("dilation", [0.2, 0.4, 0.7])
def test_a_surround_sampled_at_its_own_points_is_itself(dilation):
    surround = np.random.default_rng(0).random(SURROUND_SHAPE, np.float32)
    x, y = surround_points(Boundaries(Ellipse(0, 0, dilation), Ellipse(0, 0, 1)))
    # OpenCV rounds angles and positions, by a few hundredths of a pixel.
    assert np.abs(surround_at(surround, dilation, x, y) - surround).max() < 0.05
