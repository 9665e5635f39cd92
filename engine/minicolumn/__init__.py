"""A pattern memory in a SQL database. Start with `connect`."""

import importlib
from typing import TYPE_CHECKING, Any

from minicolumn.errors import (
    ArgumentError,
    DamageError,
    Error,
    ExistsError,
    InputError,
    LimitError,
    MissingExtraError,
    NewerFormatError,
    NotFoundError,
    SourceChangedError,
    StorageError,
)
from minicolumn.formulas import escape_formula
from minicolumn.progress import Progress
from minicolumn.read_options import ReadOptions

if TYPE_CHECKING:
    from minicolumn.database import Database, connect
    from minicolumn.mac import Familiarity, Mac, Recalled
    from minicolumn.segments.checking import Checked
    from minicolumn.segments.cluster import cluster_client
    from minicolumn.segments.connectivity import Connectivity, capacity
    from minicolumn.segments.exporting import write_tables
    from minicolumn.segments.ingesting.columns import Column
    from minicolumn.segments.ingesting.ingest import Ingested
    from minicolumn.segments.searching.results import Hits
    from minicolumn.sets.index import Sets
    from minicolumn.vectors.index import Feature, Vectors
    from minicolumn.vectors.tuning import Tuning
    from minicolumn.voting.classes import Classes
    from minicolumn.voting.evaluation import Evaluation
    from minicolumn.voting.explanation import Explanation

# Imported on first use, so that a program pays for SQLAlchemy, pyarrow and numba only when it needs them.
_HOMES = {
    "Checked": "segments.checking",
    "Classes": "voting.classes",
    "Column": "segments.ingesting.columns",
    "Connectivity": "segments.connectivity",
    "Database": "database",
    "Familiarity": "mac",
    "Evaluation": "voting.evaluation",
    "Explanation": "voting.explanation",
    "Feature": "vectors.index",
    "Hits": "segments.searching.results",
    "Ingested": "segments.ingesting.ingest",
    "Mac": "mac",
    "Recalled": "mac",
    "Sets": "sets.index",
    "Tuning": "vectors.tuning",
    "Vectors": "vectors.index",
    "capacity": "segments.connectivity",
    "cluster_client": "segments.cluster",
    "connect": "database",
    "write_tables": "segments.exporting",
}

__all__ = [
    "ArgumentError",
    "Checked",
    "Classes",
    "Column",
    "Connectivity",
    "DamageError",
    "Database",
    "Error",
    "Evaluation",
    "ExistsError",
    "Explanation",
    "Familiarity",
    "Feature",
    "Hits",
    "Ingested",
    "InputError",
    "LimitError",
    "Mac",
    "MissingExtraError",
    "NewerFormatError",
    "NotFoundError",
    "Progress",
    "ReadOptions",
    "Recalled",
    "Sets",
    "SourceChangedError",
    "StorageError",
    "Tuning",
    "Vectors",
    "capacity",
    "cluster_client",
    "connect",
    "escape_formula",
    "write_tables",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'minicolumn' has no attribute {name!r}")
    return getattr(importlib.import_module(f"minicolumn.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
