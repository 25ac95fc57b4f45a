"""Compiles hot loops (kernels) with Numba, which is imported only when the first one runs.

Machine code is cached on disk. A kernel's code includes the kernels that it calls and the
constants that it reads, so the cache is keyed on the sources of all kernels. A kernel may use
only names that are defined in a module with kernels, or in `limits`.
"""

import hashlib
import logging
import multiprocessing
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from functools import cache, cached_property
from pathlib import Path
from typing import Any, cast

_is_compiling_allowed = ContextVar("is_compiling_allowed", default=True)
_undeclared_kernels: list[_Kernel] = []
"""The kernels that Numba can't yet call from another kernel."""


class _CacheMissError(Exception):
    """A kernel is not in the cache, and compiling is not allowed."""


class _Kernel:
    """A function that is compiled, or loaded from the cache, on its first call."""

    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        self._function = function
        self._options = {"error_model": "numpy", "no_cfunc_wrapper": True, **options}
        _undeclared_kernels.append(self)

    def declare(self) -> None:
        """Let other kernels call this one."""
        from numba.extending import overload

        overload(self, jit_options=self._options, strict=False)(lambda *_: self._function)

    @cached_property
    def _dispatcher(self) -> Any:
        import numba

        dispatcher = numba.njit(**self._options)(self._function)
        with suppress(RuntimeError):  # No cache directory is writable, so every run compiles.
            dispatcher._cache = _create_cache_class()(self._function)
        with numba.core.compiler_lock.global_compiler_lock:
            while _undeclared_kernels:
                _undeclared_kernels.pop().declare()
        return dispatcher

    def __call__(self, *arguments: Any) -> Any:
        try:
            return self._dispatcher(*arguments)
        except SystemError as error:
            # Numba wraps a KeyboardInterrupt that arrives as it returns. Decoders would then
            # report it as an unreadable file.
            cause: BaseException = error
            while isinstance(cause, SystemError) and cause.__cause__:
                cause = cause.__cause__
            if isinstance(cause, KeyboardInterrupt):
                raise KeyboardInterrupt from None
            raise


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile `function` on its first call. It then takes only positional arguments."""
    return cast(Function, _Kernel(function))


def fastmath_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Like `kernel`, but float sums may be reordered, so their last digits can't be in a score."""
    return cast(Function, _Kernel(function, fastmath=True))


def is_compiled(call_kernels: Callable[[], object]) -> bool:
    """Run `call_kernels` until it needs a kernel that is not cached; return whether it finished."""
    try:
        with _is_compiling_allowed.set(False):
            call_kernels()
    except _CacheMissError:
        return False
    return True


@cache
def _create_cache_class() -> Any:
    """Return a subclass of Numba's private `FunctionCache`, which is why Numba has a version cap.

    Unlike `cache=True`, it notices changes to kernels in other files, and treats an unreadable or
    unwritable file as a miss. It also loads code without initializing the compiler, which saves
    0.1 s in every process.
    """
    from numba.core.caching import FunctionCache, IndexDataCacheFile
    from numba.core.runtime import rtsys

    source_digest = _compute_kernel_source_digest()

    class KernelCache(FunctionCache):  # type: ignore[misc]
        def __init__(self, function: Callable[..., Any]) -> None:
            super().__init__(function)
            # With the digest in the file name, an interrupted write can't expose older code.
            file_name = f"{self._impl.filename_base}-{source_digest}"
            self._cache_file = IndexDataCacheFile(self.cache_path, file_name, source_digest)

        def load_overload(self, signature: object, context: object) -> object:
            rtsys.initialize(context)
            try:
                if code := self._load_overload(signature, context):
                    return code
            except Exception:  # Unpickling a corrupt file can raise any type.
                with suppress(OSError):
                    self.flush()
            _log_compiling_once()
            if not _is_compiling_allowed.get():
                raise _CacheMissError
            return None

        def save_overload(self, signature: object, code: object) -> None:
            with suppress(Exception):  # Saving reads the index file first.
                super().save_overload(signature, code)

    return KernelCache


def _compute_kernel_source_digest() -> str:
    """Return a digest of this module, `limits`, and every module that imports this one."""
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parent.rglob("*.py")):
        source = path.read_bytes()
        if path.stem in ("jit", "limits") or __name__.encode() in source:
            digest.update(source)
    return digest.hexdigest()[:16]


@cache
def _log_compiling_once() -> None:
    if not multiprocessing.parent_process():
        logging.getLogger("vosboard").info("Compiling for this machine. The code is cached.")
