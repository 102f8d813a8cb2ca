"""Timings from Python. Unless a row says otherwise, on one core."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib.util import find_spec
from itertools import islice

import cv2
import numpy as np

from irislatch.bench.accuracy.evaluate import evaluate
from irislatch.bench.speed.rig import QUIET, SUBJECT, Rig, Timing, seconds_of
from irislatch.bench.stress.scenario import Scenario
from irislatch.bulk import enroll_all
from irislatch.identity.enrollment import Terms
from irislatch.inference.bundle import FEAT_NET, Bundle
from irislatch.inference.onnx_runner import OnnxRunner
from irislatch.matching.gallery import Gallery
from irislatch.matching.pair import compare
from irislatch.parallel import core_count
from irislatch.synthetic.dataset import render_samples
from irislatch.synthetic.paper_codes import ENVIRONMENTS, PaperCodes
from irislatch.synthetic.population import CHUNK, chunks
from irislatch.template import Template
from irislatch.vision.binarize import binarize
from irislatch.vision.images import ImageSource, read_gray
from irislatch.vision.maps import to_levels
from irislatch.vision.pyramid import Pyramid
from irislatch.vision.quality import assess
from irislatch.vision.unwrap import unwrap

BATCH_IMAGES = 300


def encoding(rig: Rig) -> Iterator[Timing]:
    encoder, manifest = rig.encoder, rig.encoder.bundle.manifest
    large = [cv2.resize(frame, (4000, 3000)) for frame in rig.frames[:3]]
    small_jpegs, large_jpegs = (
        [cv2.imencode(".jpg", f)[1].tobytes() for f in each] for each in (rig.frames, large)
    )
    inputs: dict[str, Sequence[ImageSource]] = {
        "640x480 array": rig.frames,
        "640x480 JPEG": small_jpegs,
        "4000x3000 array": large,
        "4000x3000 JPEG": large_jpegs,
    }
    for what, sources in inputs.items():
        yield rig.timed(f"encode, {what}", [partial(encoder.inspect, each) for each in sources])
    yield rig.timed("  beside: decoding it", [partial(read_gray, each) for each in large_jpegs])

    one, networks = encoder.inspect(rig.frames[0]), encoder.networks
    frame, strip = Pyramid(one.image), to_levels(one.strip)
    stages: dict[str, Callable[[], object]] = {
        "locate": lambda: encoder.find(Pyramid(one.image)),
        "unwrap": partial(unwrap, frame, one.boundaries, manifest.strip_shape),
        "MaskNet": partial(networks.mask_net, strip),
        "FeatNet": partial(networks.feat_net, strip, one.visible),
        "binarize": partial(
            binarize, one.features, one.visible, manifest.binarization, manifest.code
        ),
        "quality": partial(assess, frame, one.boundaries, one.strip, one.visible, one.template),
    }
    for name, call in stages.items():
        yield rig.timed(f"stage: {name}", [call])
    paper = OnnxRunner(Bundle.load("paper").graph(FEAT_NET), threads=1)
    yield rig.timed("  beside: the paper's FeatNet alone", [partial(paper, strip)])
    yield rig.timed("Encoder.assess", [partial(encoder.assess, each) for each in rig.frames])


def matching(rig: Rig) -> Iterator[Timing]:
    probes = [probe for _, probe in rig.scenario(rig.large).mates()]
    yield rig.timed("compare", [partial(compare, probes[0], other) for other in probes])
    for name, codes in (
        ("2,048-bit", PaperCodes(ENVIRONMENTS["A"])),
        ("calibrated", rig.scenario(1).codes),
    ):
        yield rig.timed(
            f"synth, {name}", [partial(codes.words, *np.divmod(np.arange(CHUNK), 5))], CHUNK
        )

    on_gpu = rig.backend == "tensorrt"
    for scenario in map(rig.scenario, rig.sizes):
        size, probes = scenario.size, [probe for _, probe in scenario.mates()]
        for threads in sorted({1, 1 if on_gpu or size < rig.large else core_count()}):
            with Gallery(threads, backend=rig.backend) as gallery:
                scenario.fill(gallery, range(size))
                calls: dict[str, Callable[[Template], object]] = {
                    "Gallery.distances": gallery.distances,
                    "Gallery.search": gallery.search,
                    "Gallery.search as identify does": partial(
                        gallery.search, top=2, within=scenario.threshold
                    ),
                }
                for name, call in calls.items():
                    what = f"{name}, {size:,}" + f", {threads} cores" * (threads > 1)
                    yield rig.timed(what, [partial(call, probe) for probe in probes], size)
        if find_spec("faiss"):
            yield _faiss(rig, scenario, probes)


def deciding(rig: Rig) -> Iterator[Timing]:
    for size in rig.sizes:
        with rig.verifier(size) as verifier:
            ready = seconds_of(partial(verifier.identify, rig.probe))
            yield Timing.of(f"Verifier, open to first identify, {size:,}", [ready])
            yield rig.timed(
                f"Verifier.verify, {size:,}", [partial(verifier.verify, SUBJECT, rig.probe)]
            )
            yield rig.timed(
                f"Verifier.identify, {size:,}, all cores", [partial(verifier.identify, rig.probe)]
            )
            people = list(islice(enumerate(rig.frames), 2, None))
            times = [seconds_of(partial(verifier.enroll, str(n), frame)) for n, frame in people]
            yield Timing.of(f"Verifier.enroll, {size:,}", times)
            times = [seconds_of(partial(verifier.erase, str(n))) for n, _ in people]
            yield Timing.of(f"Verifier.erase, {size:,}", times)


def batches(rig: Rig) -> Iterator[Timing]:
    eyes = range(1000, 1000 + BATCH_IMAGES // 2)
    samples = list(render_samples(rig.folder / "set", eyes, 2, (640, 480)))
    spent = seconds_of(partial(evaluate, rig.encoder, samples, QUIET))
    yield Timing.of(f"evaluate, {len(samples)} images, all cores", [spent], len(samples))
    for size in rig.sizes:
        with rig.verifier(size) as verifier:
            verifier.warm_up()
            spent = seconds_of(partial(list, enroll_all(verifier, samples, Terms())))
        yield Timing.of(f"enroll-all into {size:,}, all cores", [spent], len(samples))


def _faiss(rig: Rig, scenario: Scenario, probes: list[Template]) -> Timing:
    """The same bits and shifts. It ignores masks, so it does less."""
    import faiss

    code = scenario.codes.format
    faiss.omp_set_num_threads(1)
    index = faiss.IndexBinaryFlat(32 * code.words)
    for *_, words in chunks(scenario.codes, range(scenario.size), 1):
        index.add(words[..., 0].copy().view(np.uint8))
    shifts = np.arange(-code.max_shift, code.max_shift + 1) * code.words_per_column
    turned = [
        np.array([np.roll(probe.words[:, 0], n) for n in shifts]).view(np.uint8) for probe in probes
    ]
    calls = [partial(index.search, each, 5) for each in turned]
    return rig.timed(f"  beside: FAISS IndexBinaryFlat, {scenario.size:,}", calls, scenario.size)
