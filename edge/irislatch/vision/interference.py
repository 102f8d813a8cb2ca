"""How much of a foreign pattern a code can bear, before strangers who share it match."""

from typing import NamedTuple

from irislatch.core.template import CodeFormat

DISCOUNT = 3.5  # for each share of foreign detail; it keeps the nearest strangers where they were
HARMLESS = 0.07  # foreign share that costs no bits
WORTH_CLEANING = 0.07  # foreign share; few clean pictures seem to have more, and cleaning is slow
OBVIOUS = 0.12  # foreign share; from here on, it is the likeliest reason that an owner fails
IMITATION_DISCOUNT = 0.2  # for each unit of its logit above 0, which some real eyes reach too


class Interference(NamedTuple):
    covered: float  # share of the whole ring that is under a cover or a heavy pattern
    overlaid: float  # share of the visible iris that had to be masked
    foreign: float  # share of the detail on the rest
    imitation: float  # the logit of a double exposure, or of a pattern that keeps to the iris

    @property
    def total(self) -> float:
        """About the foreign share of the whole visible iris, masked or not."""
        return self.foreign + self.overlaid / 2

    @property
    def is_worth_cleaning(self) -> bool:
        return self.total > WORTH_CLEANING

    @property
    def is_obvious(self) -> bool:
        return self.total > OBVIOUS


class Tolerance(NamedTuple):
    most: Interference  # past any of these, the answer is a retry
    drops_bits: bool

    @classmethod
    def of(cls, code: CodeFormat) -> "Tolerance":
        return WITH_DISCOUNT if code.full_overlap else WITHOUT_DISCOUNT

    def level(self, found: Interference) -> float:
        """1 is the most that is safe."""
        return max(value / limit for value, limit in zip(found, self.most, strict=True))

    def trusted_share(self, found: Interference, is_left_over: bool) -> float:
        """Of the bits. With fewer a distance is pulled towards 0.5, so a match must be better."""
        if not self.drops_bits:
            return 1
        harmless = 0 if is_left_over else HARMLESS  # what is left of a sure pattern is no mistake
        foreign = DISCOUNT * max(found.foreign - harmless, 0)
        return (1 + foreign + IMITATION_DISCOUNT * max(found.imitation, 0)) ** -2


WITH_DISCOUNT = Tolerance(
    Interference(covered=1, overlaid=0.6, foreign=0.25, imitation=4), drops_bits=True
)
# The paper's distance ignores how few bits it rests on, so only a retry protects it.
WITHOUT_DISCOUNT = Tolerance(
    Interference(covered=0.2, overlaid=0.4, foreign=0.15, imitation=2), drops_bits=False
)
