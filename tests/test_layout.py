"""Rules for the source that the check of layers does not cover."""

import ast
import re
from graphlib import TopologicalSorter
from pathlib import Path

import grimp

import minicolumn


def test_no_files_import_each_other():
    graph = grimp.build_graph(
        "minicolumn", "minicolumn_cli", exclude_type_checking_imports=True, cache_dir=None
    )
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) > 100  # a cycle raises, and is named


def test_the_engine_names_no_flag():
    flags = [
        (path.name, node.value)
        for path in Path(minicolumn.__file__).parent.rglob("*.py")
        if path.name != "errors.py"  # which says how advice is rendered
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Constant) and re.search(r"(?<![\w-])--[a-z]{2}", str(node.value))
    ]
    assert flags == []
