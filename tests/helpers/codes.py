"""Random templates, and the matcher written the plain way."""

import numpy as np

from irislatch import Template
from irislatch.core.template import MIN_OVERLAP, CodeFormat

FORMAT = CodeFormat("0123456789abcdef", (2, 16, 128), max_shift=7, full_overlap=2048)


def random_template(rng, format=FORMAT, valid=0.75):
    return Template(rng.random(format.shape) < 0.5, rng.random(format.shape) < valid, format)


def noisy_copy(rng, template, flipped=0.1, shift=0):
    code = template.code ^ (rng.random(template.format.shape) < flipped)
    return Template(np.roll(code, shift, -1), np.roll(template.mask, shift, -1), template.format)


def reference_distance(template, other):
    format, best = template.format, np.inf
    for shift in range(-format.max_shift, format.max_shift + 1):
        shared = np.roll(template.mask, shift, -1) & other.mask
        if shared.sum() >= MIN_OVERLAP * format.bits:
            hamming = (np.roll(template.code, shift, -1) != other.code)[shared].mean()
            trust = np.sqrt(min(1, shared.sum() / max(format.full_overlap, 1)))
            best = min(best, 0.5 - (0.5 - hamming) * trust)
    return best
