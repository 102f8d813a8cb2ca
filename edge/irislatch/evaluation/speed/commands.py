"""Whole commands, from their start to their exit."""

from collections.abc import Callable, Iterator
from functools import partial

from PIL import Image

from irislatch.evaluation.speed.process import Run, run, summary
from irislatch.evaluation.speed.rig import SUBJECT, TWELVE_MEGAPIXELS, Rig
from irislatch.evaluation.speed.timing import Timing


def commands(rig: Rig) -> Iterator[Timing]:
    def timed(what: str, once: Callable[[], Run]) -> Timing:
        runs = [once()]
        while sum(each.seconds for each in runs) < 2 * rig.seconds:
            runs.append(once())
        return summary(what, runs)

    imports = partial(run, rig, program="import numpy, cv2, onnxruntime")
    yield timed("beside: import numpy, cv2, onnxruntime", imports)
    yield timed("irislatch --help", partial(run, rig, "--help"))
    for size in rig.sizes:
        store = "--store", rig.store(size)
        yield timed(
            f"irislatch verify, {size:,}", partial(run, rig, "verify", SUBJECT, rig.probe, *store)
        )
        yield timed(
            f"irislatch identify, {size:,}", partial(run, rig, "identify", rig.probe, *store)
        )
        enroll = partial(run, rig, "enroll", "new", rig.picture("new.jpg", rig.frames[2]), *store)
        yield summary(f"irislatch enroll, {size:,}", [enroll()])
        yield summary(f"irislatch erase, {size:,}", [run(rig, "erase", "new", "--yes", *store)])

    verify = "verify", SUBJECT, "--store", rig.store(rig.sizes[0])
    fresh = dict.fromkeys(["PYTHONPYCACHEPREFIX", "NUMBA_CACHE_DIR"], str(rig.folder / "cache"))
    first = run(rig, *verify, rig.probe, exits=[0], **fresh)
    yield summary("irislatch verify, with nothing compiled yet", [first])
    large = rig.enlarged_probe(TWELVE_MEGAPIXELS)
    yield timed("irislatch verify, 12 megapixels", partial(run, rig, *verify, large))
    Image.new("1", (12_000, 12_000)).save(bomb := rig.folder / "bomb.png")
    refuse = partial(run, rig, *verify, bomb, exits=[2])
    yield timed("irislatch verify, refusing 144 megapixels", refuse)
