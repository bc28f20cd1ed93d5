"""Leaves the saved memory so that a call writes to few of its pages.

Each page that a call writes to is copied, and restored afterwards: that is much of its cost.
"""

import gc

_ballast: list[object] = []


def settle() -> None:
    """Call it last in the build."""
    gc.collect()
    _fill_holes()
    # The collector need never look at what exists now, and looking is writing.
    gc.freeze()


def _fill_holes() -> None:
    """A call's objects then lie side by side, and not in the gaps all over the heap."""
    # An id is an address.
    end = max(map(id, gc.get_objects()))
    for size in (1 << 16, 1 << 13, 1 << 10, 256, 128, 64, 32, 16, 2):
        while id(filler := bytes(size)) < end:
            _ballast.append(filler)
    while id(smallest := object()) < end:
        _ballast.append(smallest)
