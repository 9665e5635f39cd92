"""The one way that kernels are compiled."""

import gc
import logging
from collections.abc import Callable
from types import FunctionType
from typing import TypeVar, cast

import numba
from numba.core import event

from minicolumn.native.code_cache import CodeCache
from minicolumn.native.linking import HelperCompiler

Function = TypeVar("Function", bound=Callable[..., object])

_INNER = {
    "error_model": "numpy",
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
    "pipeline_class": HelperCompiler,
}


def _is_ours(compiling: event.Event) -> bool:
    module = compiling.data["dispatcher"].py_func.__module__  # None for a function that `exec` made
    return str(module).startswith("minicolumn.")


class _Announcer(event.Listener):  # type: ignore[misc]
    """Log each compilation, which is the only reason for a call to be seconds slower than the next."""

    def on_start(self, started: event.Event) -> None:
        if _is_ours(started):
            logging.getLogger(__name__).info("Compiling %s", started.data["dispatcher"].py_func.__name__)

    def on_end(self, ended: event.Event) -> None:
        pass


class _CollectorPause(event.Listener):  # type: ignore[misc]
    """Collect no garbage while a kernel of ours compiles, which saves a fifth of the time."""

    def __init__(self) -> None:
        self._pauser: object = None  # numba compiles under a lock, so there is one at a time

    def on_start(self, started: event.Event) -> None:
        if gc.isenabled() and _is_ours(started):
            self._pauser = started.data["dispatcher"]
            gc.disable()

    def on_end(self, ended: event.Event) -> None:
        if ended.data["dispatcher"] is self._pauser:
            self._pauser = None
            gc.enable()


event.register("numba:compile", _Announcer())
event.register("numba:compile", _CollectorPause())


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL, so a thread pool runs it on all cores."""
    compiled = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)
    compiled._cache = CodeCache(cast(FunctionType, function))  # numba has no public way to give it one
    return cast(Function, compiled)


def helper(function: Function) -> Function:
    """Compile a function that only other kernels call."""
    return cast(Function, numba.njit(forceinline=False, **_INNER)(function))


def inlined(function: Function) -> Function:
    """Compile a small helper into each of its callers."""
    return cast(Function, numba.njit(forceinline=True, **_INNER)(function))
