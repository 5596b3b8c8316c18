"""The decorators that compile with Numba, and the folder in which the machine code is cached."""

from __future__ import annotations

import functools
import hashlib
import logging
import pickle
import sys
import threading
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

from classad._support import cache_folder
from classad.columnar import tags

Function = TypeVar("Function", bound=Callable[..., Any])

_log = logging.getLogger("classad")
_settings_lock = threading.Lock()


def kernel_sources() -> list[Path]:
    """Return every file whose code or constants may be compiled into a kernel."""
    return [*sorted(Path(__file__).parent.glob("*.py")), Path(tags.__file__)]


@functools.cache
def machine_code_folder() -> Path:
    """Return a folder named for all the sources, as Numba misses a change to a callee in another file."""
    digest = hashlib.sha256(f"{numba.__version__} {sys.version} {numba.config.BOUNDSCHECK}".encode())
    for source in kernel_sources():
        digest.update(source.read_bytes())
    folder = cache_folder() / f"kernels-{digest.hexdigest()[:16]}"
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder


def kernel(
    *signatures: Hashable, quietly: bool = False, folder: Path | None = None, **options: object
) -> Callable[[Function], Function]:
    """Compile a function for these signatures at once, or load what an earlier run compiled.

    The kernel releases the GIL. Unless `quietly`, the first compilation on a machine is logged.
    """

    def decorate(function: Function) -> Function:
        with _settings_lock:
            # Numba reads this setting as it makes a dispatcher; an embedder's own stays as it was.
            theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder or machine_code_folder())
            try:
                dispatcher = numba.njit(
                    cache=True, nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options
                )(function)
            finally:
                numba.config.CACHE_DIR = theirs
        for signature in signatures:
            if not _load_cached(dispatcher, signature):
                cached = Path(dispatcher.stats.cache_path).glob(f"*.{function.__name__}-*.nbi")
                if not quietly and not any(cached):
                    _log_first_compilation()
                dispatcher.compile(signature)
        dispatcher.disable_compile()
        return cast(Function, dispatcher)

    return decorate


def _load_cached(dispatcher: Any, signature: Hashable) -> bool:
    """Load cached machine code, and return whether there was any.

    `dispatcher.compile` would load it too, but first sets up the whole compiler, which takes 0.6 s and 45 MB.
    This reaches into Numba. Under a version that is built otherwise it returns False, and only time is lost.
    """
    try:
        from numba.core.compiler_lock import global_compiler_lock
        from numba.core.runtime import rtsys

        with global_compiler_lock:
            rtsys.initialize(dispatcher.targetctx)
            compiled = dispatcher._cache._load_overload(signature, dispatcher.targetctx)
            if compiled is not None:
                # A kernel that is compiled later finds this one's code in the target context.
                dispatcher.targetctx.insert_user_function(
                    compiled.entry_point, compiled.fndesc, [compiled.library]
                )
                dispatcher.add_overload(compiled)
    except (AttributeError, ImportError, OSError, TypeError):
        return False
    except (EOFError, pickle.UnpicklingError):  # a file was cut short or blanked, as by a power cut
        dispatcher._cache.flush()
        return False
    return compiled is not None


def inline(function: Function) -> Function:
    """Mark a function that only kernels call. LLVM inlines it, so that constant arguments fold away."""
    options = {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    return cast(Function, numba.njit(error_model="numpy", **options)(function))


def allocating(function: Function) -> Function:
    """Mark a function that only kernels call, and that may allocate arrays, as an `inline` one may not."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True)(function))


@functools.cache
def _log_first_compilation() -> None:
    _log.info("Compiling to machine code. This happens once; it is kept in %s", cache_folder())
