"""Array types and the Numba decorator that every kernel uses."""

import os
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


def uncounted(function: Function) -> Function:
    """An inlined helper that allocates nothing, and so needs no reference counts in its loops."""
    compile_ = numba.njit(cache=True, error_model="numpy", forceinline=True, _nrt=False)
    return cast(Function, compile_(function))


def with_fixed_types(function: Function) -> Function:
    """Call a kernel as it was compiled for its first call, which spares Numba's dispatch.

    On two dozen arrays that is several microseconds. Later arguments must have the same types.
    """
    compiled = None

    def call(*arguments: Any) -> Any:
        nonlocal compiled
        if compiled is None:
            compiled = function.compile(tuple(map(numba.typeof, arguments)))  # type: ignore[attr-defined]
        return compiled(*arguments)

    return cast(Function, call)


def cores() -> int:
    """How many cores this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
