"""Compiled kernels on disk, under a name that covers everything their machine code depends on.

numba's own cache looks only at a kernel's file, so it runs old code after a callee has changed. It also
ignores a folder that it cannot write to.
"""

import os
import pickle
import re
import sys
import uuid
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import FunctionType

import numba
from numba.core import caching, config, serialize
from numba.core.base import BaseContext
from numba.core.codegen import Codegen
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.misc.appdirs import AppDirs
from xxhash import xxh3_64_hexdigest

_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(r"^ *(?:from|import) (minicolumn[\w.]*)(?: import (\([^)]*\)|.*))?", re.MULTILINE)
_SUFFIX = f"{sys.implementation.cache_tag}.kernel"


class CodeCache(caching.NullCache):  # type: ignore[misc]
    """This keeps one file for each signature and processor of a kernel."""

    def __init__(self, function: FunctionType) -> None:
        self._function = function
        self._source = Path(function.__code__.co_filename)
        # The sources are read now, because an upgrade may replace them while this process runs.
        self._prefix = _prefix(self._source)

    def load_overload(self, signature: object, context: BaseContext) -> CompileResult | None:
        name = self._file_name(signature, context.codegen())
        for folder in _folders(self._source):
            with suppress(OSError, EOFError, pickle.UnpicklingError):
                saved = pickle.loads((folder / name).read_bytes())
                # Finished code needs only the runtime. Setting up the whole compiler takes far longer.
                rtsys.initialize(context)
                return CompileResult._rebuild(context, *saved)
        return None

    def save_overload(self, signature: object, compiled: CompileResult) -> None:
        if compiled.library.has_dynamic_globals:  # it holds addresses of this process
            return
        name, content = self._file_name(signature, compiled.codegen), serialize.dumps(compiled._reduce())
        for folder in _folders(self._source):
            with suppress(OSError):
                folder.mkdir(parents=True, exist_ok=True)
                self._remove_stale(folder)
                draft = folder / f"{self._prefix}.{uuid.uuid4().hex}.{_SUFFIX}"
                draft.write_bytes(content)
                draft.replace(folder / name)
                return

    def _file_name(self, signature: object, codegen: Codegen) -> str:
        function = self._function
        captured = [serialize.dumps(cell.cell_contents) for cell in function.__closure__ or ()]
        processor = codegen.magic_tuple()  # follows NUMBA_CPU_NAME and NUMBA_CPU_FEATURES
        variant = (function.__code__.co_firstlineno, signature, captured, processor, config.BOUNDSCHECK)
        return f"{self._prefix}.{function.__name__}.{xxh3_64_hexdigest(repr(variant).encode())}.{_SUFFIX}"

    def _remove_stale(self, folder: Path) -> None:
        for file in folder.glob(f"*.{_SUFFIX}"):
            source = self._source.with_stem(file.name.partition(".")[0])
            if not (source.exists() and file.name.startswith(_prefix(source))):
                file.unlink(missing_ok=True)


def _folders(source: Path) -> list[Path]:
    """List the places for a source's machine code, best first."""
    own = f"minicolumn-{xxh3_64_hexdigest(os.fsencode(source.parent))}"
    if config.CACHE_DIR:
        return [Path(config.CACHE_DIR, own)]
    return [source.parent / "__pycache__", Path(AppDirs("numba", appauthor=False).user_cache_dir, own)]


@cache
def _prefix(source: Path) -> str:
    texts = [numba.__version__, *sorted(map(_text, sources_of(source)))]
    return f"{source.stem}.{xxh3_64_hexdigest(''.join(texts).encode())}"


def sources_of(source: Path) -> set[Path]:
    """Find the file itself and each file of ours that it imports, directly or not."""
    found, waiting = set(), {source}
    while waiting:
        found |= waiting
        waiting = {imported for file in waiting for imported in _imports(file)} - found
    return found


@cache
def _imports(source: Path) -> set[Path]:
    return {file for module, names in _IMPORT.findall(_text(source)) for file in _files(module, names)}


def _files(module: str, names: str) -> Iterator[Path]:
    path = _ROOT.joinpath(*module.split("."))
    if not path.is_dir():
        yield path.with_suffix(".py")
        return
    for name in re.findall(r"(\w+)(?: as \w+)?", re.sub("#.*", "", names)):
        yield file if (file := path / f"{name}.py").exists() else path / "__init__.py"


@cache
def _text(source: Path) -> str:
    return source.read_text(encoding="utf-8")
