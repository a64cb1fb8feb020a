"""Bit operations that Numba lacks."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from heatlink.arrays import inlined

ONE = np.uint64(1)


@intrinsic
def popcount(context: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.uint64), generate


@inlined
def lowest(word: Any) -> Any:
    """The place of the lowest set bit."""
    return popcount((word - ONE) & ~word)
