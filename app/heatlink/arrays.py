"""Array types and the Numba decorator that every kernel uses."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, cast

import joblib
import numba
from numba.core.types.misc import unliteral
from numpy.typing import NDArray

from heatlink.kernel_cache import KernelCache

Array = NDArray[Any]


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile to machine code that is cached on disk and runs without the GIL."""
    compiled = _compiled(function, nogil=True, no_cpython_wrapper=False)
    compiled._cache = KernelCache(function)
    return cast(Function, compiled)


def inner[Function: Callable[..., Any]](function: Function) -> Function:
    """A kernel for other kernels only. Code to unpack Python's arguments is slow to compile."""
    return cast(Function, _compiled(function))


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a helper into its callers, so that their loops still vectorize."""
    return cast(Function, numba.njit(inline="always", error_model="numpy")(function))


def uncounted[Function: Callable[..., Any]](function: Function) -> Function:
    """An inner kernel that allocates nothing, and so needs no reference counts in its loops."""
    return cast(Function, _compiled(function, forceinline=True, _nrt=False))


def _compiled(function: Callable[..., Any], **options: bool) -> Any:
    usual = {"forceinline": False, "_nrt": True, "no_cpython_wrapper": True}  # not the caller's
    compiled = numba.njit(error_model="numpy", no_cfunc_wrapper=True, **usual | options)(function)
    # Numba would compile the function anew for each constant that it is called with.
    template = compiled.get_call_template
    compiled.get_call_template = lambda types, named: template(tuple(map(unliteral, types)), named)
    return compiled


def with_fixed_types[Function: Callable[..., Any]](function: Function) -> Function:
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


@cache
def cores() -> int:
    """How many cores this process may use, within its affinity and its container's quota."""
    return int(joblib.cpu_count())


def in_threads[Block, Result](
    work: Callable[[Block], Result], blocks: Sequence[Block]
) -> list[Result]:
    with ThreadPoolExecutor(cores()) as pool:
        return list(pool.map(work, blocks))
