"""Numba's cache of machine code, which a process can use without being able to write to it."""

import contextlib
import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from numba.core import caching


class _ReadOnlyLocator(caching.InTreeCacheLocator):  # type: ignore[misc]
    """Finds code that was compiled before the file system became read-only, as in an image."""

    @classmethod
    def from_function(cls, function: Callable[..., Any], file: str) -> Any:
        kind = caching.UserProvidedCacheLocator if caching.config.CACHE_DIR else cls
        return kind(function, file)


class _Storage(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (*caching.CompileResultCacheImpl._locator_classes, _ReadOnlyLocator)


class KernelCache(caching.FunctionCache):  # type: ignore[misc]
    _impl_class = _Storage

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        # Numba watches only a kernel's own file, but compiles into it whatever it calls or reads.
        self._cache_file._source_stamp = _digest(Path(function.__code__.co_filename).parent)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(OSError):  # read-only or full: the next start compiles it again
            super().save_overload(signature, compiled)


@cache
def _digest(folder: Path) -> bytes:
    """Of the sources in the folder, or in the whole of the subpackage that it belongs to."""
    if folder.parent.parent == Path(__file__).parent:
        return _digest(folder.parent)
    return hashlib.sha256(b"".join(map(Path.read_bytes, sorted(folder.rglob("*.py"))))).digest()
