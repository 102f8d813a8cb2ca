"""A gallery of imaginary people, and the probes that search it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from irislatch.core.calibration import Calibration
from irislatch.core.decision import DEFAULT_FMR, search_fmr
from irislatch.core.template import Template
from irislatch.matching.gallery import Gallery
from irislatch.synthetic.population import Population, chunks, templates

SHARD = 131_072  # templates
BYTES_PER_KEY = 56


@dataclass(frozen=True)
class Scenario:
    """A gallery of `size` people. Person n has the eyes from n * eyes on."""

    codes: Population
    size: int
    eyes: int
    templates_per_eye: int
    probes: int  # of enrolled people, and as many of strangers
    calibration: Calibration
    backend: str = "cpu"  # of the timed searches

    @property
    def per_person(self) -> int:
        return self.eyes * self.templates_per_eye

    @property
    def templates(self) -> int:
        return self.size * self.per_person

    @property
    def bytes_needed(self) -> int:
        return self.templates * (self.codes.format.packed_bytes + BYTES_PER_KEY)

    @cached_property
    def threshold(self) -> float:
        return self.calibration.threshold(search_fmr(DEFAULT_FMR, self.templates, self.per_person))

    def mates(self) -> list[tuple[int, Template]]:
        """People from all over the gallery, each with a capture that was never enrolled."""
        visits = np.arange(self.probes)
        people = visits * self.size // self.probes
        eyes = people * self.eyes + visits % self.eyes
        samples = self.templates_per_eye + visits
        return list(zip(people.tolist(), templates(self.codes, eyes, samples), strict=True))

    def strangers(self) -> list[Template]:
        return templates(self.codes, self.size * self.eyes + np.arange(self.probes), 0)

    def eyes_of(self, people: range) -> range:
        return range(people.start * self.eyes, people.stop * self.eyes)

    def enrolled(self, people: range) -> Iterator[tuple[list[int], bytes]]:
        for numbers, _, words in chunks(self.codes, self.eyes_of(people), self.templates_per_eye):
            yield (numbers // self.eyes).tolist(), words.tobytes()

    def fill(self, gallery: Gallery, people: range) -> None:
        for keys, packed in self.enrolled(people):
            gallery.extend(keys, packed, self.codes.format)

    def shards(self, templates: int) -> list[range]:
        step = max(templates // self.per_person, 1)
        return [range(start, min(start + step, self.size)) for start in range(0, self.size, step)]
