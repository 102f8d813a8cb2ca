"""The eyes that a trained FeatNet still finds hard, such as those behind long lashes."""

import numpy as np
import torch

from irislatch.vision.maps import to_levels
from irislatch_trainer.data.strips import Strips
from irislatch_trainer.losses.triplet import code_distances, soft_template
from irislatch_trainer.networks.weights import Weights

MOST_IMAGES = 10  # of one eye; more say little more
# An eye's odds of being drawn, by the distance of its worse pairs. The farthest are mislabeled.
DISTANCES = (0.2, 0.32, 0.4, 0.44)
ODDS = (1, 5, 5, 1)


@torch.no_grad()
def odds_of_eyes(camera: Strips, weights: Weights, device: torch.device) -> np.ndarray:
    architecture = weights.architecture
    worse_pairs = []
    for rows in camera.eyes:
        levels = np.array([to_levels(each) for each in camera.records["strip"][rows[:MOST_IMAGES]]])
        features, seen = weights.features(torch.from_numpy(levels)[:, None].to(device))
        templates = soft_template(features, seen, architecture.binarization.fragile_band)
        distances = code_distances(
            templates, templates, architecture.max_shift, architecture.full_overlap
        )
        pairs = distances.cpu().numpy()[np.triu_indices(len(levels), 1)]
        worse_pairs.append(np.quantile(pairs, 0.9))
    return np.interp(worse_pairs, DISTANCES, ODDS)
