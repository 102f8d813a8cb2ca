"""From an image to a template."""

from collections.abc import Callable, Iterator
from functools import partial

import cv2
import numpy as np

from irislatch.core.boundaries import Boundaries
from irislatch.core.decision import DEFAULT_FMR
from irislatch.core.errors import CaptureRejected, Eye, Reason
from irislatch.core.template import Template
from irislatch.encoding.assessment import Assessment
from irislatch.encoding.stages import Capture, Stages, best_of
from irislatch.inference.bundle import Bundle, BundleSource
from irislatch.inference.networks import Networks
from irislatch.vision.attacks import AttackScores
from irislatch.vision.binarize import binarize
from irislatch.vision.guard import GuardMaps
from irislatch.vision.images import ImageSource, read_pictures
from irislatch.vision.interference import Tolerance
from irislatch.vision.locate import zoom_in
from irislatch.vision.maps import to_levels
from irislatch.vision.pattern_removal import roughly_without_pattern, without_pattern
from irislatch.vision.pyramid import Pyramid
from irislatch.vision.quality import MIN_RADIUS, SURE_GAZE, assess
from irislatch.vision.sides import FoundEye, sight_eyes
from irislatch.vision.surround import Surround
from irislatch.vision.unwrap import unwrap

CLEANER = 0.8  # a smaller gain from cleaning is the guard's doubt, and no sign of a pattern gone


class Encoder:
    """Threads may share one encoder; `threads` is how many cores a single image may use.

    With `liveness`, captures are also checked for prints and lenses, but `encode` heeds neither.
    """

    def __init__(
        self,
        bundle: BundleSource = "default",
        *,
        threads: int = 1,
        backend: str = "cpu",
        precision: str = "auto",
        liveness: bool = False,
    ) -> None:
        self.bundle = Bundle.load(bundle)
        self.networks = Networks(self.bundle, backend, precision, threads, liveness)
        self.liveness = liveness
        self.backend = self.networks.name
        self._tolerance = Tolerance.of(self.bundle.manifest.code)

    def __enter__(self) -> "Encoder":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Frees a GPU's memory. On the CPU there is no need."""
        self.networks.close()

    @property
    def code_id(self) -> str:
        return self.bundle.code_id

    def __reduce__(self) -> tuple[Callable[[Bundle], "Encoder"], tuple[Bundle]]:
        """A cluster's workers run it on their CPUs."""
        make = partial(type(self), precision=self.networks.precision, liveness=self.liveness)
        return make, (self.bundle,)

    def encode(self, source: ImageSource, *, to_enroll: bool = False) -> Template:
        """Turn an eye image into a template, or raise CaptureRejected."""
        stages = self.inspect(source)
        if flaw := stages.quality.flaw(to_enroll=to_enroll):
            raise CaptureRejected(flaw)
        return stages.template

    def inspect(self, source: ImageSource) -> Stages:
        """Every stage's output for the best eye, however poor. Refuses only if there is none."""
        return self.best_capture(source).stages

    def assess(self, source: ImageSource) -> list[Assessment]:
        """A score and the ISO/IEC 29794-6 measures, for each eye."""
        return list(map(Assessment.of, self.captures(source)))

    def best_capture(self, source: ImageSource, eye: Eye = "unknown") -> Capture:
        """Given the image's label, a capture of that eye, and never of its other one."""
        return best_of(self.captures(source), eye)

    def captures(self, source: ImageSource) -> Iterator[Capture]:
        """Every eye of an image or an ISO record; at least one."""
        for picture in read_pictures(source):
            frame = Pyramid(picture.pixels)
            eyes = self.find(frame) or self.find(Pyramid(roughly_without_pattern(frame.image)))
            captures = self.describe_all(frame, eyes)
            if not captures:
                is_tiny = min(picture.pixels.shape) < 2 * MIN_RADIUS
                yield Capture(picture.eye, "iris_too_small" if is_tiny else "no_eye")
            elif len(captures) == 1 and picture.eye != "unknown":  # a record says which eye it is
                yield captures[0]._replace(eye=picture.eye, is_side_unclear=False)
            else:
                yield from captures

    def find(
        self, frame: Pyramid, near: Boundaries | None = None, expected_eyes: int = 1
    ) -> list[FoundEye]:
        glance_size = self.bundle.manifest.glance_size
        return sight_eyes(frame, self.networks.locator, glance_size, near, expected_eyes)

    def describe_all(self, frame: Pyramid, eyes: list[FoundEye]) -> list[Capture]:
        """If a lone eye's side is known, then so is the side that is missing."""
        captures = [
            self.capture(frame, sighting.boundaries)._replace(eye=eye, is_side_unclear=is_unclear)
            for eye, sighting, is_unclear in eyes
        ]
        if len(eyes) == 1 and eyes[0].eye != "unknown":
            captures.append(Capture("left" if eyes[0].eye == "right" else "right", "no_eye"))
        return captures

    def capture(self, frame: Pyramid, located: Boundaries) -> Capture:
        stages = self.describe(frame, located)
        if not self.networks.attack_net:
            return Capture("unknown", stages)
        logits = self.networks.attack_net(stages.surround.detail, stages.surround.shading)
        scores = AttackScores.of(logits, frame, located, stages.doubt == "interference")
        return Capture("unknown", stages, attack_scores=scores)

    def describe(self, frame: Pyramid, located: Boundaries) -> Stages:
        """The eye at this place. A pattern over it is taken out of the frame, if that helps."""
        best = first = self._describe(frame, located)
        doubt = self._doubt(first)
        tries = without_pattern(frame.image, located.iris)
        while best.interference.is_worth_cleaning and (image := next(tries, None)) is not None:
            cleaned = Pyramid(image)
            again = self.locate_again(cleaned, located)
            stages = self._describe(cleaned, again, had_pattern=doubt == "interference")
            if stages.interference.total > CLEANER * best.interference.total:
                break
            best = stages
        return best._replace(surround=first.surround, doubt=doubt)

    def locate_again(self, frame: Pyramid, near: Boundaries) -> Boundaries:
        """As this bundle's locator draws an eye that is known to be there."""
        try:
            return zoom_in(frame, self.networks.locator, near.iris).boundaries
        except CaptureRejected:
            return near

    def mirrored(self, stages: Stages) -> Template:
        """The template of the same eye in a mirror, which no shift can turn into the original."""
        strip, visible = cv2.flip(stages.strip, 1), cv2.flip(stages.visible, 1)
        return self._to_template(to_levels(strip), visible, stages.quality.trusted)[1]

    def threshold(self, fmr: float = DEFAULT_FMR) -> float:
        """Distances at or below this match, at the given false match rate per comparison."""
        return self.bundle.manifest.calibration.threshold(fmr)

    def _describe(self, frame: Pyramid, located: Boundaries, had_pattern: bool = False) -> Stages:
        manifest = self.bundle.manifest
        boundaries = located.drawn_as(manifest.outline)
        strip = unwrap(frame, boundaries, manifest.strip_shape)
        levels = to_levels(strip)
        masks = self._segment(levels)
        surround = Surround.of(frame, boundaries)
        guard = GuardMaps.of(surround, self.networks.guard)
        visible = guard.own_iris(masks[0])
        interference = guard.interference(masks[0])
        trusted = self._tolerance.trusted_share(interference, is_left_over=had_pattern)
        features, template = self._to_template(levels, visible, trusted)
        quality = assess(
            frame,
            boundaries,
            strip,
            visible,
            template,
            interference=self._tolerance.level(interference),
            trusted=trusted,
            gaze=located.gaze,
            turn=guard.turn(),
        )
        return Stages(
            frame.image,
            boundaries,
            strip,
            visible,
            masks[-1],
            features,
            template,
            quality,
            interference,
            surround,
        )

    def _doubt(self, stages: Stages) -> Reason | None:
        if stages.interference.is_obvious:
            return "interference"
        if stages.quality.gaze > SURE_GAZE[self.bundle.manifest.outline]:
            return "looking_away"
        return None

    def _segment(self, strip: np.ndarray) -> np.ndarray:
        return self.networks.mask_net(strip)

    def _to_template(
        self, strip: np.ndarray, visible: np.ndarray, trusted: float
    ) -> tuple[np.ndarray, Template]:
        features = self.networks.feat_net(strip, visible)
        manifest = self.bundle.manifest
        return features, binarize(features, visible, manifest.binarization, manifest.code, trusted)
