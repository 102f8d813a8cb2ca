"""Give images the circles and masks that their manifest lacks."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import torch
from PIL import Image

from irislatch.core.boundaries import Boundaries, Ellipse
from irislatch.core.errors import CaptureRejected
from irislatch.core.parallel import Item, Result, on_all_cores
from irislatch.datasets.manifest import Sample
from irislatch.vision.images import read_gray, read_mask
from irislatch.vision.locate import GLANCE_SIZE, MAP_SIZE, Locator, Sighting, locate
from irislatch.vision.pyramid import Pyramid
from irislatch.vision.sides import find_labeled_eye
from irislatch_trainer.data.circle_fit import fit_boundaries

AGREEMENT = 0.04  # of the iris radius
MIN_LABEL_ASPECT = 0.92  # labels are circles, which an eye that looks aside does not show


def with_circles(sample: Sample) -> Sample:
    """The sample, with circles fitted to its mask if it has only that."""
    if sample.boundaries or not sample.mask:
        return sample
    mask = read_mask(sample.mask, read_gray(sample.path).shape)
    return replace(sample, boundaries=fit_boundaries(mask))


def model_label(sample: Sample, locator: Locator, mask_path: Path) -> Sample | None:
    """Label an image with the locator, unless it disagrees with itself on the mirror image."""
    image = read_gray(sample.path)
    try:
        sighting = locate(Pyramid(image), locator)
        mirrored = np.array(locate(Pyramid(cv2.flip(image, 1)), locator).boundaries)[:, :3]
    except CaptureRejected:
        return None
    mirrored[:, 0] = image.shape[1] - 1 - mirrored[:, 0]
    circles = np.array(sighting.boundaries)[:, :3]
    if np.abs(mirrored - circles).max() > AGREEMENT * sighting.boundaries.iris.radius:
        return None
    if sighting.boundaries.aspect < MIN_LABEL_ASPECT:
        return None
    middle = (mirrored + circles) / 2
    Image.fromarray(predicted_mask(sighting, image.shape)).save(mask_path, compress_level=1)
    boundaries = Boundaries(*(Ellipse(*circle) for circle in middle.tolist()))
    return replace(sample, mask=sample.mask or mask_path, boundaries=boundaries)


def labeled_eye(image: np.ndarray, sample: Sample, locator: Locator) -> Sighting:
    """Of a frame with both eyes, the one that the manifest names."""
    sighting = find_labeled_eye(Pyramid(image), locator, GLANCE_SIZE, sample.eye)
    if not sighting:
        raise CaptureRejected("no_eye")
    return sighting


def predicted_mask(sighting: Sighting, shape: tuple[int, ...]) -> np.ndarray:
    """The locator's map of visible iris, laid over the frame."""
    placement = sighting.view.placement(MAP_SIZE)
    return (cv2.warpAffine(sighting.maps[2], placement, shape[::-1]) > 0.5) * np.uint8(255)


def as_locator(network: torch.nn.Module, device: torch.device) -> Locator:
    def run(view: np.ndarray) -> np.ndarray:
        logits = network(torch.from_numpy(view)[None, None].to(device))
        return logits[0].sigmoid().contiguous().cpu().numpy()

    return run


def map_images(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterable[Result]:
    """One image per core at a time, which beats spreading one small image over all cores."""
    threads = torch.get_num_threads()

    def alone(item: Item) -> Result:
        torch.set_num_threads(1)
        return work(item)

    try:
        yield from on_all_cores(alone, items, threads)
    finally:
        torch.set_num_threads(threads)
