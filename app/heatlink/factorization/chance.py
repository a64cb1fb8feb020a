"""Random numbers for the kernels, from one word of state."""

from typing import Any

import numpy as np

from heatlink.arrays import Array, inlined, inner
from heatlink.factorization.words import ONE, lowest, popcount, size_of


def kernel_rng(rng: np.random.Generator) -> Array:
    return rng.integers(1 << 63, size=1, dtype=np.uint64)


@inlined
def draw(rng: Array) -> Any:
    """A 64-bit linear congruential step, of which the high bits are good."""
    rng[0] = rng[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return np.int64(rng[0] >> np.uint64(33))


@inner
def below(rng: Array, bound: int) -> int:
    return int(draw(rng) * bound >> 31)


@inner
def uniform(rng: Array) -> float:
    return float(draw(rng) / 2**31)


@inner
def any_member(bits: Array, rng: Array) -> int:
    """A random set bit's place, or -1."""
    skip = below(rng, size_of(bits))
    for position, word in enumerate(bits):
        if skip < popcount(word):
            for _ in range(skip):
                word &= word - ONE
            return int(64 * position + lowest(word))
        skip -= popcount(word)
    return -1
