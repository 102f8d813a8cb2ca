"""Keep Python's garbage collector from holding up decisions."""

import gc
from functools import cache


@cache
def stop_collecting_what_is_loaded() -> None:
    """A full collection stops every thread for some 40 ms, nearly all of it on the libraries.

    Only once, since a cycle among the objects that exist by then is never freed.
    """
    gc.collect()
    gc.freeze()
