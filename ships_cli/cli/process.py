"""How the command's own process starts and ends. The Python API leaves its caller's alone."""

import atexit
import gc
import importlib
import importlib.util
import os
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ships_cli.runtime.machine import usable_addresses

# What each library imports if it can, for features that we never use. That takes a third as long
# as the libraries themselves.
_UNUSED_BY = {
    "pandas": ("pyarrow", "numexpr", "bottleneck"),
    "numba": ("scipy", "yaml"),
    "bed_reader": ("scipy", "pooch"),
}
_UNUSED_BY_SCIPY = ("f2py", "testing")  # it imports every name of numpy
_RETRY_SECONDS = 0.05
_REFUSED: Any = None  # in sys.modules, this makes an import fail


class _Signalled(SystemExit):
    """Its status is the shell's for a signal: 128 and the signal's number."""


def _unwind(number: int, _: object) -> None:
    raise _Signalled(128 + number)


def run_as_process(program: Callable[[], object]) -> None:
    # Set before numpy loads: BLAS works inside our threads, so it needs no pool of its own.
    for variable in ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        os.environ[variable] = "1"
    # Unwind on a scheduler's signal, so that staged files are removed. nohup stays in force.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, _unwind)
    sys.unraisablehook = _signal_again
    # Grid Engine raises the stack limit to the job's memory, which each thread would reserve.
    threading.stack_size(8 << 20)
    # Scanning the libraries' objects for cycles would cost a fifth of a short run.
    gc.set_threshold(500_000)
    status: list[int] = []
    atexit.register(_exit_at_once, status)  # the first registered is the last to run
    try:
        program()
    except SystemExit as end:
        if isinstance(end.code, int):
            status.append(end.code)
        raise


def _signal_again(lost: Any) -> None:
    """Python drops an exception raised in a finaliser, or in a callback from the compiler."""
    if isinstance(lost.exc_value, KeyboardInterrupt):
        number = int(signal.SIGINT)
    elif isinstance(lost.exc_value, _Signalled):
        number = lost.exc_value.args[0] - 128
    else:
        return sys.__unraisablehook__(lost)
    again = threading.Timer(_RETRY_SECONDS, os.kill, (os.getpid(), number))
    again.daemon = True
    again.start()


def _exit_at_once(status: list[int]) -> None:
    """Python would go on to free each object of each library."""
    with suppress(OSError):
        if status:
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(status[0])


def load_libraries(kernels: bool) -> None:
    """Import what a command is about to need, without the extras."""
    usable_addresses()  # with too few, the libraries would abort while they load
    for library in _UNUSED_BY if kernels else ["pandas"]:
        hidden = [name for name in _UNUSED_BY[library] if name not in sys.modules]
        sys.modules.update(dict.fromkeys(hidden, _REFUSED))
        try:
            importlib.import_module(library)
        finally:
            for name in hidden:
                del sys.modules[name]
    for name in _UNUSED_BY_SCIPY:
        _import_when_used("numpy", name)


def _import_when_used(package: str, name: str) -> None:
    full_name = f"{package}.{name}"
    spec = None if full_name in sys.modules else importlib.util.find_spec(full_name)
    if spec and spec.loader:
        spec.loader = importlib.util.LazyLoader(spec.loader)
        module = sys.modules[full_name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        setattr(sys.modules[package], name, module)
