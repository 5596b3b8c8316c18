"""The decorators that compile with Numba, and the cache of their machine code.

Numba's own cache trusts what it reads, fails when it cannot write, and may write beside the package. Ours has one
checked file for each kernel, and so no index that processes could race for.
"""

from __future__ import annotations

import functools
import hashlib
import logging
import pickle
import sys
from collections.abc import Callable, Hashable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.registry import cpu_target

from classad._support import KERNEL_LOCK, lasting_cache_folder, read_cached, write_cached
from classad.columnar import tags

Function = TypeVar("Function", bound=Callable[..., Any])

_log = logging.getLogger("classad")


def kernel_sources() -> list[Path]:
    """Return every file whose code or constants may be compiled into a kernel."""
    return [*sorted(Path(__file__).parent.glob("*.py")), Path(tags.__file__)]


def kernel(
    signature: Hashable, *, quietly: bool = False, made_from: str = "", **options: object
) -> Callable[[Function], Function]:
    """Compile a function at once, or load what an earlier run compiled. The kernel releases the GIL.

    `made_from` must change with any of its code that is not in `kernel_sources`. Unless `quietly`, the first
    compilation in a process is logged.
    """

    def decorate(function: Function) -> Function:
        with KERNEL_LOCK:
            jit = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)
            dispatcher = jit(function)
            name = cached_name(f"{function.__module__}.{function.__qualname__}", signature, made_from)
            if (code := read_cached(name)) is None or not _load(dispatcher, code):
                if not quietly:
                    _log_first_compilation()
                dispatcher.compile(signature)
                _save(dispatcher, name)
            dispatcher.disable_compile()
        return cast(Function, dispatcher)

    return decorate


def cached_name(function: str, signature: Hashable, made_from: str = "") -> str:
    """Return the name in the cache of a function's machine code for this processor."""
    with KERNEL_LOCK:
        processor = cpu_target.target_context.codegen().magic_tuple()
    digest = hashlib.sha256(f"{signature} {made_from} {processor}".encode())
    return f"{_subfolder()}/{function}-{digest.hexdigest()[:16]}"


@functools.cache
def _subfolder() -> str:
    """Return a name made from all the sources, since a kernel holds the code of what it calls in other files."""
    digest = hashlib.sha256(f"{numba.__version__} {sys.version} {numba.config.BOUNDSCHECK}".encode())
    for source in kernel_sources():
        digest.update(source.read_bytes())
    return f"kernels-{digest.hexdigest()[:16]}"


def _save(dispatcher: Any, name: str) -> None:
    """Keep a kernel's machine code. This and `_load` reach into Numba; if it is built otherwise, only time is lost."""
    with suppress(AttributeError, ImportError, TypeError):
        from numba.core.compiler_lock import global_compiler_lock
        from numba.core.serialize import dumps

        (compiled,) = dispatcher.overloads.values()
        with global_compiler_lock:
            if not compiled.library.has_dynamic_globals:  # addresses that only this process has
                write_cached(name, dumps(compiled._reduce()))


def _load(dispatcher: Any, code: bytes) -> bool:
    """Load machine code, and return whether that worked. It skips the compiler's set-up, of 0.6 s and 45 MB."""
    try:
        from numba.core.compiler import CompileResult
        from numba.core.compiler_lock import global_compiler_lock
        from numba.core.runtime import rtsys

        parts, context = pickle.loads(code), dispatcher.targetctx
        with global_compiler_lock:
            rtsys.initialize(context)
            compiled = CompileResult._rebuild(context, *parts)
            # A kernel that is compiled later finds this one's code in the target context.
            context.insert_user_function(compiled.entry_point, compiled.fndesc, [compiled.library])
            dispatcher.add_overload(compiled)
    except (AttributeError, ImportError, TypeError):
        return False
    return True


def inline(function: Function) -> Function:
    """Mark a function that only kernels call. LLVM inlines it, so that constant arguments fold away."""
    options = {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    return cast(Function, numba.njit(error_model="numpy", **options)(function))


def allocating(function: Function) -> Function:
    """Mark a function that only kernels call, and that may allocate arrays, as an `inline` one may not."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True)(function))


@functools.cache
def _log_first_compilation() -> None:
    if (folder := lasting_cache_folder()) is None:
        _log.info(
            "Compiling to machine code. To keep it, set CLASSAD_CACHE_DIR to a folder that is yours alone"
        )
    else:
        _log.info("Compiling to machine code. This happens once; it is kept in %s", folder)
