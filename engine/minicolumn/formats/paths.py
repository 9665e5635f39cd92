"""Which files a list of paths means, and what is in them."""

import os
import re
from collections.abc import Iterable, Iterator
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

import xxhash

from minicolumn.errors import InputError, NotFoundError
from minicolumn.formats.streams import reading

_PACKED = (".gz", ".zst", ".zstd", ".bz2")
_DATA = re.compile(
    r"\.(csv|tsv|tab|psv|txt|dat|data|tra|tes|trn|tst|train|test|jsonl|ndjson|json|parquet|pq|xlsx|xlsm|xls|ods"
    r"|npy|arff|svm|libsvm|svmlight)"
)
# These tables keep the files of deleted and replaced rows, and only their log tells which those are.
_LOGS = {"_delta_log": "Delta", ".hoodie": "Hudi", "metadata/*.metadata.json*": "Iceberg"}
_NOTES = ("readme", "license", "licence", "changelog", "notice", "copying")
_HIDDEN = (".", "~$", "__MACOSX", "_temporary")  # also what Excel, zip and Spark leave behind


def _is_data(path: Path) -> bool:
    name = path.name.lower()
    stem, suffix = os.path.splitext(path.stem.lower() if name.endswith(_PACKED) else name)
    is_unmarked = not suffix and name.endswith(_PACKED)  # such as part-0001.gz
    return (bool(_DATA.fullmatch(suffix)) or is_unmarked) and stem not in _NOTES and path.is_file()


def _refuse_logged_table(folder: Path) -> None:
    for pattern, kind in _LOGS.items():
        if os.path.isdir(folder / Path(pattern).parts[0]) and any(folder.glob(pattern)):
            raise InputError(
                f"{folder} is a{'n' * (kind == 'Iceberg')} {kind} table, whose files also hold rows that "
                f"were deleted or replaced. Read it with a {kind} library, and save the rows as Parquet."
            )


def _walk(folder: Path, seen: set[Path]) -> Iterator[str]:
    _refuse_logged_table(folder)
    seen.add(folder.resolve())  # links may form a loop
    with reading(str(folder)):
        paths = sorted(path for path in folder.iterdir() if not path.name.startswith(_HIDDEN))
    for path in paths:
        if path.is_dir() and path.resolve() not in seen:
            yield from _walk(path, seen)
        elif _is_data(path):
            yield str(path)


def expand_paths(paths: Iterable[str | os.PathLike[str]] | str | os.PathLike[str]) -> list[str]:
    """List files as given, and the data files in folders. No path is a pattern."""
    files: list[str] = []
    for given in [paths] if isinstance(paths, str | os.PathLike) else paths:
        path = os.fspath(given)
        if path != "-" and not os.path.exists(path):
            raise NotFoundError(f"There is no file or folder {path}. Check the path; it is not a pattern.")
        if path == "-" or not os.path.isdir(path):
            files.append(path)
            continue
        for above in Path(path).resolve().parents:
            _refuse_logged_table(above)
        if not (found := list(_walk(Path(path), set()))):
            raise NotFoundError(
                f"The folder {path} has no data files, such as .csv. Name the files themselves."
            )
        files += found
    return list(dict.fromkeys(files))


def partition_cells(path: str) -> dict[str, str]:
    """Give the cells that Spark and Arrow leave out of a file, and put in its folders' names: year=2026/."""
    folders = (re.fullmatch(r"([^=]+)=([^=]*)", folder.name) for folder in Path(path).parents)
    pairs = [(unquote(match[1]), unquote(match[2])) for match in takewhile(bool, folders) if match]
    return {name: "" if cell == "__HIVE_DEFAULT_PARTITION__" else cell for name, cell in reversed(pairs)}


def fingerprint(path: str | os.PathLike[str]) -> str:
    """Hash a file's bytes as they are on disk."""
    hasher, block = xxhash.xxh3_128(), memoryview(bytearray(2**18))
    with reading(os.fspath(path)), open(path, "rb", buffering=0) as file:
        while size := file.readinto(block):
            hasher.update(block[:size])
    return hasher.hexdigest()
