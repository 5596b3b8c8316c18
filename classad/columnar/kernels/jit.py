"""Compiling with Numba, into a cache that any change to a kernel's source makes stale."""

from __future__ import annotations

import functools
import hashlib
import logging
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

from classad._support import cache_folder

Function = TypeVar("Function", bound=Callable[..., Any])

_log = logging.getLogger("classad")
_settings_lock = threading.Lock()


@functools.cache
def machine_code_folder() -> Path:
    """Named for all the sources, because Numba does not notice a change to a callee in another file."""
    here = Path(__file__).parent
    digest = hashlib.sha256(f"{numba.__version__} {sys.version} {numba.config.BOUNDSCHECK}".encode())
    for source in [
        *sorted(here.glob("*.py")),
        here.parent / "tags.py",
        here.parent / "execute" / "fusion.py",
    ]:
        digest.update(source.read_bytes())
    folder = cache_folder() / f"kernels-{digest.hexdigest()[:16]}"
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder


def kernel(*signatures: str, quietly: bool = False) -> Callable[[Function], Function]:
    """Compile for these signatures now, or load what an earlier run compiled. The GIL is released."""

    def compiled(function: Function) -> Function:
        with _settings_lock:
            # Numba reads this setting as it makes a dispatcher; an embedder's own stays as it was.
            theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(machine_code_folder())
            try:
                dispatcher = numba.njit(cache=True, nogil=True, error_model="numpy", no_cfunc_wrapper=True)(
                    function
                )
            finally:
                numba.config.CACHE_DIR = theirs
        for signature in signatures:
            if not _load(dispatcher, signature):
                if not quietly and not any(
                    Path(dispatcher.stats.cache_path).glob(f"*.{function.__name__}-*.nbi")
                ):
                    _announce()
                dispatcher.compile(signature)
        dispatcher.disable_compile()
        return cast(Function, dispatcher)

    return compiled


def _load(dispatcher: Any, signature: str) -> bool:
    """`compile` would load it too, but first sets up the whole compiler, which takes 0.6 s and 45 MB.

    This reaches into Numba. Under a version that is built otherwise it returns False, and only time is lost.
    """
    try:
        from numba.core.compiler_lock import global_compiler_lock
        from numba.core.runtime import rtsys

        with global_compiler_lock:
            rtsys.initialize(dispatcher.targetctx)
            compiled = dispatcher._cache._load_overload(signature, dispatcher.targetctx)
            if compiled is not None:
                dispatcher.add_overload(compiled)
    except (AttributeError, ImportError, OSError, TypeError):
        return False
    return compiled is not None


def inline(function: Function) -> Function:
    """A part of kernels, which LLVM puts in place so that constant arguments fold away."""
    options = {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    return cast(Function, numba.njit(error_model="numpy", **options)(function))


def helper(function: Function) -> Function:
    """A part of kernels that may make arrays."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True)(function))


@functools.cache
def _announce() -> None:
    _log.info("Compiling to machine code. This happens once; it is kept in %s", cache_folder())
