"""Add lighter graphs to a bundle, if they make no more errors."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from rich.progress import Progress

from irislatch.core.errors import IrisError
from irislatch.datasets.manifest import Sample, read_manifest
from irislatch.encoding.encoder import Encoder
from irislatch.evaluation.accuracy.curves import Curves
from irislatch.evaluation.accuracy.evaluate import outcomes_of
from irislatch.evaluation.accuracy.scores import Scores, score_pairs
from irislatch.evaluation.accuracy.training_overlap import training_warning
from irislatch.inference.bundle import PRECISIONS, Bundle, graph_name
from irislatch_deploy.lighter_graphs import lighter_graphs

FMR = 1e-4


@dataclass(frozen=True)
class Trial:
    """Genuine pairs that fail at FMR 1e-4."""

    manifest: str
    precision: str
    genuine_pairs: int
    fp32_failures: int
    failures: int
    mixed_failures: int  # with one image of each pair in FP32
    test_rows: bool  # if not, training and the 8-bit ranges may have used the same images

    @property
    def passes(self) -> bool:
        allowed = self.fp32_failures + max(self.fp32_failures / 10, 2)
        return max(self.failures, self.mixed_failures) <= allowed


def add_precisions(
    bundle: Bundle, precisions: Sequence[str], manifests: Sequence[Path], progress: Progress
) -> tuple[Bundle, list[Trial]]:
    """A precision that fails on any manifest is left out, even if the bundle had it."""
    if unknown := set(precisions) - set(PRECISIONS[1:]):
        raise IrisError(f"The precision must be fp16, int8 or uint8, not {min(unknown)!r}")
    ranges = [row for path in manifests for row in read_manifest(path, "train", may_be_empty=True)]
    tests = {str(path): read_manifest(path, "test") for path in manifests}

    for name, samples in tests.items():
        if warning := training_warning(samples):
            progress.console.print(f"Warning: {name}: {warning}", markup=False, soft_wrap=True)

    networks = dict(bundle.networks)
    for precision in precisions:
        networks |= lighter_graphs(bundle, precision, ranges)
    candidate = bundle.with_networks(networks)
    trials = [
        trial
        for name, samples in tests.items()
        for trial in _trials(candidate, precisions, name, samples, progress)
    ]
    failed = {
        graph_name(n, trial.precision)
        for trial in trials
        if not trial.passes
        for n in bundle.own_networks
    }
    passed = {name: graph for name, graph in networks.items() if name not in failed}
    return bundle.with_networks(passed), trials


def _trials(
    bundle: Bundle,
    precisions: Sequence[str],
    manifest: str,
    samples: Sequence[Sample],
    progress: Progress,
) -> Iterator[Trial]:
    exact = outcomes_of(Encoder(bundle, precision="fp32"), samples, progress)
    reference = score_pairs(samples, exact)
    for precision in precisions:
        light = outcomes_of(Encoder(bundle, precision=precision), samples, progress)
        yield Trial(
            manifest,
            precision,
            genuine_pairs=len(reference.genuine),
            fp32_failures=_failures(reference),
            failures=_failures(score_pairs(samples, light)),
            mixed_failures=_failures(score_pairs(samples, exact, probes=light)),
            test_rows=not training_warning(samples),
        )


def _failures(scores: Scores) -> int:
    return round(Curves.of(scores).fnmr_at(FMR) * len(scores.genuine))
