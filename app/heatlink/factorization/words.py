"""Sets of bits in 64-bit words, for the kernels."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from heatlink.arrays import Array, inlined, inner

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


@inlined
def has(bits: Array, place: Any) -> Any:
    return bits[place >> 6] >> np.uint64(place & 63) & ONE


@inlined
def flip(bits: Array, place: Any) -> None:
    bits[place >> 6] ^= ONE << np.uint64(place & 63)


@inner
def size_of(bits: Array) -> int:
    total = 0
    for word in bits:
        total += popcount(word)
    return total


@inner
def members_of(bits: Array, out: Array) -> Array:
    count = 0
    for place, word in enumerate(bits):
        while word:
            out[count] = 64 * place + lowest(word)
            count += 1
            word &= word - ONE
    return out[:count]


@inner
def is_within(part: Array, whole: Array) -> bool:
    for place in range(len(part)):  # noqa: SIM110
        if part[place] & ~whole[place]:
            return False
    return True


@inner
def copy_bits(source: Array, target: Array) -> None:
    flat, into = source.reshape(-1), target.reshape(-1)
    for position in range(len(flat)):
        into[position] = flat[position]
