"""A population of imaginary eyes, of which any sample can be made on its own."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from irislatch.core.errors import IrisError
from irislatch.core.files import whole_file
from irislatch.core.template import Template
from irislatch.synthetic.calibrated_codes import CalibratedCodes, CodeModel
from irislatch.synthetic.paper_codes import ENVIRONMENTS, PaperCodes

CALIBRATED = "calibrated"
CHUNK = 4096  # templates made at a time

Population = CalibratedCodes | PaperCodes


def population(environment: str, model: Path, seed: int) -> Population:
    if not 0 <= seed < 2**63:
        raise IrisError(f"The seed must be 0 to 2**63 - 1, not {seed}")
    if environment.lower() == CALIBRATED:
        return CalibratedCodes(CodeModel.load(model), seed)
    if environment.upper() not in ENVIRONMENTS:
        raise IrisError(f"An environment is calibrated, A, B, C or D, not {environment!r}")
    return PaperCodes(ENVIRONMENTS[environment.upper()], seed)


def templates(
    codes: Population, eyes: range | np.ndarray, samples: int | np.ndarray
) -> list[Template]:
    words = codes.words(np.array(eyes, np.int64), np.full(len(eyes), samples, np.int64))
    return [Template.from_packed(each.tobytes(), codes.format) for each in words]


def chunks(
    codes: Population, eyes: range, samples: int
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """The first `samples` of each eye in order, as their eye numbers, sample numbers and words."""
    stop = eyes.stop * samples
    for start in range(eyes.start * samples, stop, CHUNK):
        eye_numbers, sample_numbers = np.divmod(np.arange(start, min(start + CHUNK, stop)), samples)
        yield eye_numbers, sample_numbers, codes.words(eye_numbers, sample_numbers)


def write_codes(path: Path, codes: Population, subjects: range, samples: int) -> None:
    """As a .npy file of records, without ever holding more than a chunk."""
    bits = ("<u4", (codes.format.words,))
    record = np.dtype([("subject", "<i8"), ("sample", "<i4"), ("code", *bits), ("mask", *bits)])
    header = {"descr": record.descr, "fortran_order": False, "shape": (len(subjects) * samples,)}
    with whole_file(path) as file:
        np.lib.format.write_array_header_1_0(file, header)
        for eye_numbers, sample_numbers, words in chunks(codes, subjects, samples):
            fields = [eye_numbers, sample_numbers, words[..., 0], words[..., 1]]
            file.write(np.rec.fromarrays(fields, record).data)
