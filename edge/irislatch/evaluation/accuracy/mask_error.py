"""What MaskNet is worth: its error against true masks, and an encoder that does without it."""

from typing import NamedTuple

import cv2
import numpy as np

from irislatch.encoding.encoder import Encoder
from irislatch.encoding.stages import Stages
from irislatch.vision.maps import shrink
from irislatch.vision.unwrap import unwrap_mask


class MaskError(NamedTuple):
    """Shares of the strip's pixels where MaskNet and the true mask disagree."""

    clear_iris: float  # the mask that templates use, which also drops lashes and glints
    between_lids: float  # the mask that drops only lids


def mask_error(stages: Stages, true_mask: np.ndarray) -> MaskError:
    shape = stages.strip.shape
    truth = unwrap_mask(true_mask, stages.boundaries, shape) > 127

    def error_of(mask: np.ndarray) -> float:
        found = cv2.resize(mask, shape[::-1]) > 0.5
        return float(np.mean(found != truth))

    return MaskError(error_of(stages.visible), error_of(stages.between_lids))


class EncoderWithoutMaskNet(Encoder):
    """Takes all of the strip that lies in the frame for iris. Its thresholds promise nothing."""

    def _segment(self, strip: np.ndarray) -> np.ndarray:
        shape = super()._segment(strip).shape[1:]
        in_frame = (strip > 0).astype(np.float32)
        return shrink(in_frame, shape)[None]
