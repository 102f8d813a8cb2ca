import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers.codes import FORMAT, noisy_copy, random_template, reference_distance
from irislatch import Gallery, IrisError, Template, compare
from irislatch.core.template import CodeFormat
from irislatch.matching import blocks
from irislatch.matching import gallery as galleries


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@st.composite
def formats(draw):
    shape = draw(st.tuples(st.integers(1, 3), st.integers(1, 40), st.integers(3, 70)))
    max_shift = draw(st.integers(0, (shape[2] - 1) // 2))
    return CodeFormat(FORMAT.id, shape, max_shift, draw(st.integers(0, math.prod(shape))))


@given(formats(), st.integers(1, 20), st.floats(0.2, 1), st.integers(0, 99))
def test_kernel_equals_the_reference(format, size, valid, seed):
    rng = np.random.default_rng(seed)
    gallery = Gallery()
    probe, *others = (random_template(rng, format, valid) for _ in range(size + 1))
    for key, other in enumerate(others):
        gallery.add(key, other)
    distances = gallery.distances(probe)
    assert distances == pytest.approx([reference_distance(probe, other) for other in others])
    assert distances.tolist() == [compare(other, probe).distance for other in others]


def test_counts_do_not_overflow_when_every_bit_differs():
    format = CodeFormat(FORMAT.id, (1, 64, 512), 16, 0)
    ones = np.ones((1, 64, 512), bool)
    assert compare(Template(ones, ones, format), Template(~ones, ones, format)).distance == 1


@pytest.mark.parametrize(("shift", "found"), [(-8, False), (-7, True), (7, True), (8, False)])
def test_shift_range(rng, shift, found):
    template = random_template(rng)
    assert (compare(template, noisy_copy(rng, template, 0, shift)).distance == 0) == found


@pytest.mark.parametrize("columns", [0, 1, 10])
def test_little_overlap_cannot_be_compared(rng, columns):
    mask = np.broadcast_to(np.arange(128) < columns, FORMAT.shape)
    sliver = Template(random_template(rng).code, mask, FORMAT)
    gallery = Gallery()
    gallery.add("sliver", sliver)
    assert compare(sliver, sliver).distance == math.inf
    assert gallery.search(sliver) == []


def test_other_codes_are_never_compared(rng):
    ours = random_template(rng)
    theirs = random_template(rng, replace(FORMAT, id="f" * 16))
    gallery = Gallery()
    gallery.add("ours", ours)
    for attempt in (
        lambda: compare(ours, theirs),
        lambda: gallery.add("theirs", theirs),
        lambda: gallery.search(theirs),
    ):
        with pytest.raises(IrisError, match="cannot be compared"):
            attempt()


def test_search_names_each_key_once_nearest_first(rng):
    probe = random_template(rng)
    gallery = Gallery()
    assert gallery.search(probe) == []
    for _ in range(30):
        gallery.add("mate", noisy_copy(rng, probe))
    gallery.add("stranger", random_template(rng))
    gallery.add("relative", noisy_copy(rng, probe, 0.3))
    found = gallery.search(probe, top=2)
    assert [candidate.key for candidate in found] == ["mate", "relative"]
    assert found[0].distance == gallery.distances(probe).min()


@pytest.mark.parametrize("threads", [1, 3])
def test_a_gallery_of_several_segments_keeps_its_order(rng, threads, monkeypatch):
    monkeypatch.setattr(blocks, "SEGMENT_BYTES", 2**19)
    pool = [random_template(rng) for _ in range(7)]
    gallery = Gallery(threads)
    for key in range(1300):
        gallery.add(key % 100, pool[key % 7])
        if key % 333 == 0:
            gallery.distances(pool[1])
    expected = np.resize([compare(pool[0], each).distance for each in pool], len(gallery))
    assert np.array_equal(gallery.distances(pool[0]), expected)
    assert gallery.remove(14) == 13
    assert gallery.remove(14) == 0
    assert len(gallery) == 1287
    assert np.array_equal(gallery.distances(pool[0]), np.delete(expected, np.s_[14::100]))
    assert {each.key for each in gallery.search(pool[0], top=200)} == set(range(100)) - {14}


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 4)), max_size=20), st.integers(1, 12))
def test_a_gallery_answers_alike_before_and_after_it_compiles(steps, limit):
    pool = [random_template(np.random.default_rng(seed)) for seed in range(5)]
    late = Gallery(compile_above=limit)
    early = Gallery()
    for is_added, key in steps:
        for gallery in (late, early):
            if is_added:
                gallery.add(key, pool[key])
            else:
                gallery.remove(key)
        assert late.search(pool[0]) == early.search(pool[0])
        assert late.distances(pool[0]).tolist() == early.distances(pool[0]).tolist()


@pytest.mark.parametrize("within", [0.25, 0.32])
def test_the_first_pass_keeps_mates_at_every_shift_and_skips_most_strangers(
    rng, within, monkeypatch
):
    monkeypatch.setattr(galleries, "EXACT_UP_TO", 0)
    gallery = Gallery()
    probes = [random_template(rng) for _ in range(15)]
    strangers = rng.bytes(700 * FORMAT.packed_bytes)
    for number, probe in enumerate(probes):
        gallery.extend([None] * 700, strangers, FORMAT)
        gallery.add(number, noisy_copy(rng, probe, within - 0.03, number - 7))
    for number, probe in enumerate(probes):
        nearest = gallery.search(probe, 2, within=within)[0]
        assert nearest.key == number
        assert nearest.distance == gallery.distances(probe).min()
        assert len(gallery._slots.shortlist(probe, within)[0]) == 512


def test_a_probe_with_few_bits_skips_the_first_pass(rng, monkeypatch):
    monkeypatch.setattr(galleries, "EXACT_UP_TO", 0)
    gallery = Gallery()
    ones = Template(np.ones(FORMAT.shape, bool), random_template(rng).mask, FORMAT)
    gallery.extend(range(900), rng.bytes(900 * FORMAT.packed_bytes), FORMAT)
    gallery.add("mate", noisy_copy(rng, ones))
    assert gallery.search(ones)[0].key == "mate"


@given(formats(), st.integers(0, 99))
def test_templates_survive_bytes(format, seed):
    code, mask = np.random.default_rng(seed).random((2, *format.shape)) < 0.5
    restored = Template.from_bytes(Template(code, mask, format).to_bytes())
    assert restored.format == format
    assert np.array_equal([restored.code, restored.mask], [code, mask])


@given(st.integers(0, 1053), st.integers(1, 255))
def test_damaged_bytes_are_refused(place, change):
    data = bytearray(random_template(np.random.default_rng(0)).to_bytes())
    with pytest.raises(IrisError):
        Template.from_bytes(bytes(data[:place]))
    data[place] ^= change
    with pytest.raises(IrisError):
        Template.from_bytes(bytes(data))


def test_templates_are_immutable(rng):
    template = random_template(rng)
    for array in (template.code, template.mask, template.words):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0
