"""The one decorator that compiles kernels, and its cache policy.

Numba's own cache raises when nothing is writable, crashes on a failed write, misses changes in
called modules, and shares one index file that racing jobs can mix up. Here each compiled
signature is a single checksummed file, and any trouble with it only means compiling again.
"""

import contextlib
import functools
import gc
import hashlib
import inspect
import os
import pickle
import re
import sys
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np
from numba.core import caching, compiler, registry, serialize

Function = TypeVar("Function", bound=Callable[..., Any])

_KERNEL_IMPORT = re.compile(rb"^from ships_cli\.kernels\.([\w.]+) import", re.MULTILINE)
_DIGEST_BYTES = 32
# Kernels allocate nothing, so they need no reference counts, which threads would contend for.
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}


def kernel(function: Function) -> Function:
    """Compile an entry point: it releases the GIL, and is cached on disk."""
    dispatcher = numba.njit(function, nogil=True, **_OPTIONS)
    if not numba.config.DISABLE_JIT:
        dispatcher._cache = _SafeCache(function)
    return dispatcher


def helper(function: Function) -> Function:
    """Compile a function that only kernels call; it is cached as a part of them."""
    return numba.extending.register_jitable(no_cpython_wrapper=True, **_OPTIONS)(function)


def inlined(function: Function) -> Function:
    """A `helper` for inner loops, where passing arrays to it would cost more than its work."""
    options = {"no_cpython_wrapper": True, "forceinline": True, **_OPTIONS}
    return numba.extending.register_jitable(**options)(function)


@functools.cache
def target() -> tuple[str, str, str]:
    """The triple, CPU name and features compiled for; follows NUMBA_CPU_NAME and _FEATURES."""
    return registry.cpu_target.target_context.codegen().magic_tuple()


@functools.cache
def _source_digest(path: Path) -> bytes:
    """A hash of one module and of the kernel modules that it imports."""
    source = path.read_bytes()
    names = (name.decode().replace(".", "/") for name in _KERNEL_IMPORT.findall(source))
    imported = (Path(__file__).parent / f"{name}.py" for name in names)
    return hashlib.sha256(source + b"".join(map(_source_digest, imported))).digest()


def _cache_root() -> Path:
    chosen = os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME")
    return Path(chosen or Path.home() / ".cache") / "ships"


class _SafeCache(caching.NullCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        self._name = function.__qualname__
        self._source = _source_digest(Path(inspect.getfile(function)))
        self._closure = [cell.cell_contents for cell in function.__closure__ or ()]

    def _file(self, signature: Any) -> Path:
        build = (numba.__version__, np.__version__, sys.version, numba.config.BOUNDSCHECK, target())
        folder = hashlib.sha256(repr(build).encode() + self._source).hexdigest()[:24]
        variant = hashlib.sha256(repr((signature, self._closure)).encode()).hexdigest()[:24]
        return _cache_root() / folder / f"{self._name}.{variant}"

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            stored = self._file(sig).read_bytes()
        except (OSError, RuntimeError):  # RuntimeError: the user has no home folder
            return None
        digest, payload = stored[:_DIGEST_BYTES], stored[_DIGEST_BYTES:]
        if hashlib.sha256(payload).digest() != digest:
            return None
        # Unlike numba's cache, this leaves the compiler's slow-loading registries alone.
        return compiler.CompileResult._rebuild(target_context, *pickle.loads(payload))

    def save_overload(self, sig: Any, cres: Any) -> None:
        gc.collect(0)  # the compiler leaves megabytes in reference cycles
        if cres.library.has_dynamic_globals:  # it holds addresses of this process
            return
        payload = serialize.dumps(cres._reduce())
        with contextlib.suppress(OSError, RuntimeError):
            file = self._file(sig)
            file.parent.mkdir(parents=True, exist_ok=True)
            draft = file.with_name(f"{uuid.uuid4().hex}.draft")
            try:
                draft.write_bytes(hashlib.sha256(payload).digest() + payload)
                draft.replace(file)
            finally:
                draft.unlink(missing_ok=True)
