"""Array types and the Numba decorator that every kernel uses."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numpy.typing import NDArray

Array = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile to machine code that is cached on disk and runs without the GIL.

    Numba notices changes only in a kernel's own file, so kernels that call each other share one.
    """
    return cast(Function, numba.njit(nogil=True, cache=True, error_model="numpy")(function))


def inlined(function: Function) -> Function:
    """Compile a helper into its callers, so that their loops still vectorize."""
    return cast(Function, numba.njit(inline="always", error_model="numpy")(function))
