"""Array types and the Numba decorator that every kernel uses."""

import hashlib
import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numpy.typing import NDArray

Array = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile to machine code that is cached on disk and runs without the GIL."""
    return _cached(function, nogil=True)


def inlined(function: Function) -> Function:
    """Compile a helper into its callers, so that their loops still vectorize."""
    return cast(Function, numba.njit(inline="always", error_model="numpy")(function))


def uncounted(function: Function) -> Function:
    """An inlined helper that allocates nothing, and so needs no reference counts in its loops."""
    return _cached(function, forceinline=True, _nrt=False)


def _cached(function: Function, **options: bool) -> Function:
    compiled = numba.njit(cache=True, error_model="numpy", **options)(function)
    # Numba watches only a kernel's own file, but compiles into it whatever it calls or reads.
    compiled._cache._cache_file._source_stamp = _digest(Path(function.__code__.co_filename).parent)
    return cast(Function, compiled)


@cache
def _digest(folder: Path) -> bytes:
    return hashlib.sha256(b"".join(map(Path.read_bytes, sorted(folder.glob("*.py"))))).digest()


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
