"""What ten times the input costs, in the time and peak memory of whole commands."""

from collections.abc import Iterator
from dataclasses import replace

from irislatch.datasets.manifest import write_manifest
from irislatch.evaluation.speed.benchmark import TWELVE_MEGAPIXELS, Benchmark
from irislatch.evaluation.speed.process import run, summary
from irislatch.evaluation.speed.timing import Timing
from irislatch.store.key import Key

SITE_KEY = "site.key"


def scale(bench: Benchmark) -> Iterator[Timing]:
    Key.create(bench.folder / SITE_KEY)
    tenth = _commands(bench, divisor=10)
    whole = _commands(bench, divisor=1)
    for what, words_for_a_tenth in zip(whole, tenth.values(), strict=True):
        small = run(bench, *words_for_a_tenth, exits=[0, 3])
        large = run(bench, *whole[what], exits=[0, 3])
        time = large.seconds / small.seconds
        memory = large.megabytes / small.megabytes
        note = f"{time:.1f} times the time of a tenth, and {memory:.1f} times the memory"
        yield replace(summary(f"irislatch {what}", [large]), note=note)


def _commands(bench: Benchmark, divisor: int) -> dict[str, list[object]]:
    """Each command's words, for this fraction of the whole input."""
    size = max(bench.large // divisor, 1)
    store = ["--store", bench.store(size)]
    copy = ["--store", f"copy-{divisor}.db"]
    empty = ["--store", f"all-{divisor}.db"]
    export = [f"export-{divisor}", "--site-key", SITE_KEY]
    width, height = (round(side / divisor**0.5) for side in TWELVE_MEGAPIXELS)
    samples = bench.samples[: max(len(bench.samples) // divisor, 4)]
    manifest = bench.folder / f"set-{divisor}.csv"
    write_manifest(manifest, samples)
    return {
        f"identify, {size:,}": ["identify", bench.probe, *store],
        f"subjects, {size:,}": ["subjects", "--json", *store],
        f"store backup, {size:,}": ["store", "backup", f"backup-{divisor}", *store],
        f"store export, {size:,}": ["store", "export", *export, *store],
        f"store import, {size:,}": ["store", "import", *export, *copy],
        f"audit, {size:,}": ["audit", "--csv", f"audit-{divisor}.csv", *copy],
        f"synth, {size:,}": ["synth", "--subjects", size, "--samples", 1],
        f"stress, {size:,}": ["stress", "--sizes", size, "--probes", 100],
        f"quality, {width}x{height}": ["quality", bench.enlarged_probe((width, height))],
        f"evaluate, {len(samples)} images": ["evaluate", manifest],
        f"enroll-all, {len(samples)} images": ["enroll-all", manifest, *empty],
    }
