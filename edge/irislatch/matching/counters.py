"""Count bits in every lane at once, with a tree of full adders (Harley and Seal).

Counters are (shifts, kinds, levels, WORDS): level n holds bit n of each lane's count. These are
Numba intrinsics on LLVM's generic vectors, so AVX-512, AVX2 and ARM all give the same counts.
"""

from collections.abc import Callable, Iterator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from irislatch.matching.planes import CODE, GROUP, LANES, MASK, WORDS

TREE_LEVELS = GROUP.bit_length()  # for 2 * GROUP planes
FIRST_PASS_PREFETCHES = 16  # for each group
PREFETCHES = 4
PLANE = ir.VectorType(ir.IntType(32), WORDS)
number = cgutils.intp_t


class _Array:
    """An intrinsic's argument, from which to take pointers."""

    def __init__(self, context: Any, builder: ir.IRBuilder, kind: Any, value: Any) -> None:
        self._array = context.make_array(kind)(context, builder, value)
        self._context = context
        self._builder = builder
        self._kind = kind
        self.shape = cgutils.unpack_tuple(builder, self._array.shape)

    def item(self, *indices: Any, of: ir.Type | None = None) -> Any:
        places = [number(index) if isinstance(index, int) else index for index in indices]
        item = cgutils.get_item_pointer(
            self._context, self._builder, self._kind, self._array, places
        )
        return self._builder.bitcast(item, of.as_pointer()) if of else item

    def load(self, *indices: Any, of: ir.Type = PLANE) -> Any:
        return self._builder.load(self.item(*indices, of=of), align=4)

    def store(self, value: Any, *indices: Any) -> None:
        self._builder.store(value, self.item(*indices, of=value.type), align=4)


def _lowered(emit: Callable[..., Any], result: Any, *arguments: Any) -> tuple[Any, Any]:
    """The signature and code generator that `intrinsic` asks for. Numbers come as intp."""
    kinds = [kind if isinstance(kind, types.Array) else types.intp for kind in arguments]

    def generate(context: Any, builder: ir.IRBuilder, _: Any, values: Any) -> Any:
        wrapped = [
            value if kind is types.intp else _Array(context, builder, kind, value)
            for kind, value in zip(kinds, values, strict=True)
        ]
        return emit(builder, *wrapped)

    return result(*kinds), generate


def _adder(masked: bool, prefetches: int) -> Any:
    """Unless `masked`, it counts differing bits whatever the gallery's masks say."""

    def emit(
        builder: ir.IRBuilder,
        block: _Array,
        planes: _Array,
        counters: _Array,
        shift: Any,
        start: Any,
        stop: Any,
        ahead: Any,
        stride: Any,
    ) -> None:
        kinds = 2 if masked else 1  # the differing bits, and the shared ones
        planes_per_prefetch = 2 * GROUP // prefetches

        def prefetch(group: Any, nth: int) -> None:
            step = builder.add(builder.mul(group, number(prefetches)), number(nth))
            word = builder.add(ahead, builder.mul(step, stride))
            _prefetch(builder, block.item(0, 0, word, of=cgutils.int8_t))

        def read(group: Any) -> Iterator[list[Any]]:
            """What to add for each plane, taken in turn from the probe's 0s and its 1s."""
            for turn in range(2 * GROUP):
                entry, bit = divmod(turn, 2)
                index = builder.add(builder.mul(group, number(GROUP)), number(entry))
                offset = builder.zext(planes.load(shift, bit, index, of=cgutils.int32_t), number)
                if turn % planes_per_prefetch == 0:
                    prefetch(group, turn // planes_per_prefetch)
                code = block.load(CODE, 0, offset)
                mask = block.load(MASK, 0, offset)
                differing = builder.not_(code) if bit else code
                yield [builder.and_(differing, mask), mask] if masked else [differing]

        def carries(height: int, inputs: Iterator[list[Any]]) -> list[Any]:
            """Add 2 ** height inputs into the levels below `height`."""
            if not height:
                return next(inputs)
            halves = zip(carries(height - 1, inputs), carries(height - 1, inputs), strict=True)
            return [
                _full_add(builder, low[kind, height - 1], *two) for kind, two in enumerate(halves)
            ]

        low = {  # in registers, for as long as the loop runs
            (kind, level): cgutils.alloca_once_value(builder, counters.load(shift, kind, level, 0))
            for kind in range(kinds)
            for level in range(TREE_LEVELS)
        }
        with cgutils.for_range(builder, stop, start) as group:
            for kind, overflow in enumerate(carries(TREE_LEVELS, read(group.index))):
                carry = cgutils.alloca_once_value(builder, overflow)
                with cgutils.for_range(builder, counters.shape[2], number(TREE_LEVELS)) as level:
                    before = counters.load(shift, kind, level.index, 0)
                    bits = builder.load(carry)
                    counters.store(builder.xor(before, bits), shift, kind, level.index, 0)
                    builder.store(builder.and_(before, bits), carry)
        for (kind, level), total in low.items():
            counters.store(builder.load(total), shift, kind, level, 0)

    def add(
        _: Any,
        block: Any,
        planes: Any,
        counters: Any,
        shift: Any,
        start: Any,
        stop: Any,
        ahead: Any,
        stride: Any,
    ) -> Any:
        return _lowered(
            emit, types.void, block, planes, counters, shift, start, stop, ahead, stride
        )

    return intrinsic(add)


def _full_add(builder: ir.IRBuilder, total: Any, first: Any, second: Any) -> Any:
    """Add two planes into the one that `total` points to. Returns the carries."""
    before = builder.load(total)
    odd = builder.xor(first, second)
    builder.store(builder.xor(before, odd), total)
    return builder.or_(builder.and_(first, second), builder.and_(before, odd))


def _prefetch(builder: ir.IRBuilder, address: Any) -> None:
    """The address may lie past the block's end: a prefetch never faults."""
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(function, [address, *map(cgutils.int32_t, (0, 2, 1))])  # to read, soon, as data


# Both add a shift's groups of planes, from start to stop. Between the planes they ask for the words
# `stride` apart from `ahead` on, so that memory works while they do; a burst would stall them.
add_differing = _adder(masked=False, prefetches=FIRST_PASS_PREFETCHES)
add_differing_and_shared = _adder(masked=True, prefetches=PREFETCHES)


@intrinsic
def drop_above(_: Any, counters: Any, shift: Any, limit: Any, dropped: Any) -> Any:
    """Add the lanes whose first count is above the limit to dropped[shift]. Is that all of them?"""

    def emit(
        builder: ir.IRBuilder, counters: _Array, shift: Any, limit: Any, dropped: _Array
    ) -> Any:
        above = cgutils.alloca_once_value(builder, PLANE(None))
        with cgutils.for_range(builder, counters.shape[2]) as level:
            below = builder.load(above)
            bits = counters.load(shift, 0, level.index, 0)
            is_set = builder.trunc(builder.lshr(limit, level.index), cgutils.bool_t)
            if_set = builder.and_(below, bits)
            if_clear = builder.or_(below, bits)
            builder.store(builder.select(is_set, if_set, if_clear), above)
        now_dropped = builder.or_(dropped.load(shift, 0), builder.load(above))
        dropped.store(now_dropped, shift, 0)
        lanes = builder.bitcast(now_dropped, ir.IntType(LANES))
        return builder.icmp_signed("==", lanes, lanes.type(-1))

    return _lowered(emit, types.boolean, counters, shift, limit, dropped)


@intrinsic
def read_counts(_: Any, counters: Any, shift: Any, kind: Any, word: Any, totals: Any) -> Any:
    """Write the counts of one word's 32 lanes to totals[kind], as integers."""
    counts = ir.VectorType(ir.IntType(32), 32)
    flags = ir.VectorType(ir.IntType(1), 32)

    def emit(
        builder: ir.IRBuilder, counters: _Array, shift: Any, kind: Any, word: Any, totals: _Array
    ) -> None:
        total = cgutils.alloca_once_value(builder, counts(None))
        top = counters.shape[2]
        with cgutils.for_range(builder, builder.add(top, number(1)), number(1)) as down:
            bits = counters.load(shift, kind, builder.sub(top, down.index), word, of=counts.element)
            ones = builder.zext(builder.bitcast(bits, flags), counts)
            above = builder.load(total)
            builder.store(builder.add(builder.add(above, above), ones), total)
        totals.store(builder.load(total), kind, builder.mul(word, number(32)))

    return _lowered(emit, types.void, counters, shift, kind, word, totals)
