"""Whole commands, from their start to their exit."""

from collections.abc import Iterator
from typing import Any

from PIL import Image

from irislatch.evaluation.speed.benchmark import SUBJECT, TWELVE_MEGAPIXELS, Benchmark
from irislatch.evaluation.speed.process import run, summary
from irislatch.evaluation.speed.timing import Timing


def commands(bench: Benchmark) -> Iterator[Timing]:
    def once(what: str, *words: object, **options: Any) -> Timing:
        return summary(what, [run(bench, *words, **options)])

    def repeated(what: str, *words: object, **options: Any) -> Timing:
        runs = [run(bench, *words, **options)]
        while sum(each.seconds for each in runs) < 2 * bench.seconds:
            runs.append(run(bench, *words, **options))
        return summary(what, runs)

    imports = "import numpy, cv2, onnxruntime"
    yield repeated(f"beside: {imports}", program=imports)
    yield repeated("irislatch --help", "--help")
    new_eye = bench.save_picture("new.jpg", bench.frames[2])
    for size in bench.sizes:
        store = ["--store", bench.store(size)]
        yield repeated(f"irislatch verify, {size:,}", "verify", SUBJECT, bench.probe, *store)
        yield repeated(f"irislatch identify, {size:,}", "identify", bench.probe, *store)
        yield once(f"irislatch enroll, {size:,}", "enroll", "new", new_eye, *store)
        yield once(f"irislatch erase, {size:,}", "erase", "new", "--yes", *store)

    verify = ["verify", SUBJECT, "--store", bench.store(bench.sizes[0])]
    empty = str(bench.folder / "cache")
    caches = {"PYTHONPYCACHEPREFIX": empty, "NUMBA_CACHE_DIR": empty}
    yield once(
        "irislatch verify, with nothing compiled yet", *verify, bench.probe, variables=caches
    )
    large = bench.enlarged_probe(TWELVE_MEGAPIXELS)
    yield repeated("irislatch verify, 12 megapixels", *verify, large)
    too_large = bench.folder / "too-large.png"
    Image.new("1", (12_000, 12_000)).save(too_large)
    yield repeated("irislatch verify, refusing 144 megapixels", *verify, too_large, exits=[2])
