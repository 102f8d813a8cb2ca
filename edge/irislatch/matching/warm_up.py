"""Compile and load the CPU's kernels ahead of the first search."""

import subprocess
import sys
from pathlib import Path

from irislatch.core.template import CodeFormat, Template
from irislatch.matching.blocks import Blocks
from irislatch.matching.kernel import find_blocks

ANY_CODE = CodeFormat("0" * 16, (2, 16, 128), max_shift=1, full_overlap=0)


def warm_up() -> None:
    """Compiling leaves 50 MB behind for good, so the first time a child fills Numba's cache."""
    cache = find_blocks.stats.cache_path
    if cache and not any(Path(cache).glob("*.find_blocks-*.nbc")):
        subprocess.run([sys.executable, "-m", __name__], check=False, cwd=cache)
    _search_once()


def _search_once() -> None:
    blank = Template.from_packed(bytes(ANY_CODE.packed_bytes), ANY_CODE)
    blocks = Blocks(ANY_CODE, threads=1)
    blocks.append(blank.packed)
    blocks.shortlist(blank, within=0.25)


if __name__ == "__main__":
    _search_once()
