"""Cached machine code is used while it is right, and never after."""

import ast
import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numba

import minicolumn
from minicolumn.native.code_cache import sources_of

PACKAGE = Path(minicolumn.__file__).parent
FILES = {
    "__init__.py": "",
    "constants.py": "STEP = 1\n",
    "callee.py": "from minicolumn.constants import STEP\nfrom minicolumn.native.compiler import helper\n"
    "@helper\ndef step(): return STEP\n",
    "caller.py": "from minicolumn import callee\nfrom minicolumn.native.compiler import kernel\n"
    "@kernel\ndef answer(x): return x + callee.step()\n",
}
PROGRAM = (
    "from minicolumn.caller import answer; print(answer(10), 'loaded' if answer._cache_hits else 'compiled')"
)


def test_code_follows_its_sources_and_the_processor(tmp_path):
    package, saved = tmp_path / "minicolumn", tmp_path / "minicolumn/__pycache__"
    shutil.copytree(PACKAGE / "native", package / "native", ignore=shutil.ignore_patterns("__pycache__"))
    for name, text in FILES.items():
        (package / name).write_text(text)

    def run(**variables):
        environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA")}
        command = [sys.executable, "-B", "-c", PROGRAM]
        return subprocess.check_output(command, cwd=tmp_path, env=environment | variables, text=True).strip()

    assert run() == "11 compiled"
    assert run(NUMBA_CPU_NAME="generic") == "11 compiled"
    assert len(list(saved.iterdir())) == 2

    saved.chmod(0o555)
    written = saved.stat().st_mtime_ns
    assert run() == "11 loaded"
    assert saved.stat().st_mtime_ns == written  # the mode alone would not stop root
    saved.chmod(0o755)

    (package / "constants.py").write_text("STEP = 2\n")
    assert run() == "12 compiled"
    assert len(list(saved.iterdir())) == 1


def test_every_import_of_a_kernel_file_is_covered():
    kernel_files = [file for file in PACKAGE.rglob("*.py") if "@kernel" in file.read_text()]
    assert kernel_files
    for file in kernel_files:
        covered = sources_of(file)
        for node in (node for source in covered for node in ast.walk(ast.parse(source.read_text()))):
            if isinstance(node, ast.ImportFrom) and (node.level or node.module.startswith("minicolumn")):
                assert not node.level, "relative imports are not followed"
                spec = find_spec(node.module)
                inner = [f"{node.module}.{alias.name}" for alias in node.names]
                specs = (
                    [find_spec(name) or spec for name in inner] if spec.submodule_search_locations else [spec]
                )
                assert {Path(each.origin) for each in specs} <= covered


def test_a_function_with_no_module_still_compiles():
    names = {}
    exec("def twice(number): return 2 * number", names)
    assert numba.njit(names["twice"])(4) == 8
