"""What ten times the input costs, in the time and peak memory of whole commands."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from irislatch.datasets.manifest import write_manifest
from irislatch.evaluation.speed.process import run, summary
from irislatch.evaluation.speed.rig import TWELVE_MEGAPIXELS, Rig
from irislatch.evaluation.speed.timing import Timing
from irislatch.store.key import Key

SITE_KEY = "site.key"


def scale(rig: Rig) -> Iterator[Timing]:
    Key.create(rig.folder / SITE_KEY)
    tenth, whole = _jobs(rig, 10), _jobs(rig, 1)
    for (_, few), (what, many) in zip(tenth.items(), whole.items(), strict=True):
        small, large = run(rig, *few, exits=[0, 3]), run(rig, *many, exits=[0, 3])
        time, memory = large.seconds / small.seconds, large.megabytes / small.megabytes
        note = f"{time:.1f} times the time of a tenth, and {memory:.1f} times the memory"
        yield replace(summary(f"irislatch {what}", [large]), note=note)


def _jobs(rig: Rig, divisor: int) -> dict[str, list[object]]:
    """Each command's words, for this fraction of the whole input."""
    size = max(rig.large // divisor, 1)
    store, copy = ["--store", rig.store(size)], ["--store", f"copy-{divisor}.db"]
    export = [f"export-{divisor}", "--site-key", SITE_KEY]
    width, height = (round(side / divisor**0.5) for side in TWELVE_MEGAPIXELS)
    samples = rig.samples[: max(len(rig.samples) // divisor, 4)]
    write_manifest(manifest := Path(rig.folder, f"set-{divisor}.csv"), samples)
    return {
        f"identify, {size:,}": ["identify", rig.probe, *store],
        f"subjects, {size:,}": ["subjects", "--json", *store],
        f"store backup, {size:,}": ["store", "backup", f"backup-{divisor}", *store],
        f"store export, {size:,}": ["store", "export", *export, *store],
        f"store import, {size:,}": ["store", "import", *export, *copy],
        f"audit, {size:,}": ["audit", "--csv", f"audit-{divisor}.csv", *copy],
        f"synth, {size:,}": ["synth", "--subjects", size, "--samples", 1],
        f"stress, {size:,}": ["stress", "--sizes", size, "--probes", 100],
        f"quality, {width}x{height}": ["quality", rig.enlarged_probe((width, height))],
        f"evaluate, {len(samples)} images": ["evaluate", manifest],
        f"enroll-all, {len(samples)} images": [
            "enroll-all",
            manifest,
            "--store",
            f"all-{divisor}.db",
        ],
    }
