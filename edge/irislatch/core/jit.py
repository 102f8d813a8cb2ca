"""Compile with Numba, keeping the result on disk for the next process."""

from collections.abc import Callable
from typing import Any

from numba import njit


def compiled(function: Callable[..., Any], **options: bool) -> Any:
    def with_cache(cache: bool) -> Any:
        return njit(cache=cache, nogil=True, error_model="numpy", **options)(function)

    try:
        return with_cache(True)
    except RuntimeError:  # neither the package's folder nor the user's home can be written
        return with_cache(False)


def inlined(function: Callable[..., Any]) -> Any:
    """For an inner loop's helper, where counting references to its arrays would cost the most."""
    return compiled(function, forceinline=True, _nrt=False)
