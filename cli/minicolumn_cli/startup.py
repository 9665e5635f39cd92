"""What the program changes in a process that is its own. Start-up is most of a small job."""

import gc
import inspect
import io
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from minicolumn import hide_passwords
from minicolumn_cli.output import say

# Who imports a package only to see whether it is there. pyarrow's compiled code has no frames, so what it
# asks for seems to come from its caller. The engine itself never imports pandas.
_PROBERS = {"pandas": ("pyarrow", "minicolumn", "minicolumn_cli"), "scipy": ("numba",)}


@contextmanager
def own_process() -> Iterator[None]:
    """Set the process up for one command, which the block runs."""
    gc.set_threshold(200_000)  # imports make many objects and no garbage
    sys.meta_path.insert(0, _DeclinedProbes())
    if sys.stderr is not None:
        sys.stderr = _WithoutPasswords(
            sys.stderr.buffer, sys.stderr.encoding, sys.stderr.errors, line_buffering=True
        )
    compiler = logging.getLogger("minicolumn.native.compiler")
    compiler.setLevel(logging.INFO)
    compiler.addHandler(_CompileNotice())
    try:
        yield
    finally:
        gc.freeze()  # the interpreter need not collect on its way out


class _DeclinedProbes:
    """Tells pyarrow that there is no pandas, and numba that there is no SciPy. Anybody else gets them."""

    def find_spec(self, name: str, *_: object) -> None:
        probers = _PROBERS.get(name.partition(".")[0], ())
        if probers and _importer() in probers:
            raise ModuleNotFoundError(name, name=name)


def _importer() -> str:
    """Give the package whose code began the import that is under way."""
    frame = inspect.currentframe()
    while frame is not None:
        module: str = frame.f_globals.get("__name__", "")
        if module != __name__ and "importlib" not in module:
            return module.partition(".")[0]
        frame = frame.f_back
    return ""


class _WithoutPasswords(io.TextIOWrapper):
    """Standard error for what we do not word ourselves: tracebacks, warnings and libraries' logs."""

    def write(self, text: str) -> int:
        super().write(hide_passwords(text))
        return len(text)


class _CompileNotice(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say("Compiling for this processor. That takes a few seconds; later runs use a cache.")
        self.setLevel(logging.CRITICAL)  # once is enough
