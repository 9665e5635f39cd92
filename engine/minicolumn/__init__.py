"""A pattern memory in a SQL database. Start with `connect`."""

import importlib
from typing import TYPE_CHECKING, Any

from minicolumn.errors import (
    ArgumentError,
    Call,
    DamageError,
    Error,
    ExistsError,
    InputError,
    LimitError,
    MissingExtraError,
    NewerFormatError,
    NotFoundError,
    Option,
    SourceChangedError,
    StorageError,
)
from minicolumn.formulas import escape_formula
from minicolumn.progress import Progress
from minicolumn.read_options import ReadOptions

if TYPE_CHECKING:
    from minicolumn.database import Database, connect
    from minicolumn.formats.writing import write_tables
    from minicolumn.index.checking import Checked
    from minicolumn.index.connectivity import Connectivity, capacity
    from minicolumn.ingest.columns import Column
    from minicolumn.ingest.pipeline import Ingested
    from minicolumn.mac import Familiarity, Mac, Recalled
    from minicolumn.search.cluster import cluster_client
    from minicolumn.search.results import Hits
    from minicolumn.sets.index import Sets
    from minicolumn.tasks.classes import Classes
    from minicolumn.tasks.evaluation import Evaluation
    from minicolumn.tasks.explanation import Explanation
    from minicolumn.vectors.index import Feature, Vectors
    from minicolumn.vectors.tuning import Tuning

# Imported on first use, so that a program pays for SQLAlchemy, pyarrow and numba only when it needs them.
_HOMES = {
    "Checked": "index.checking",
    "Classes": "tasks.classes",
    "Column": "ingest.columns",
    "Connectivity": "index.connectivity",
    "Database": "database",
    "Familiarity": "mac",
    "Evaluation": "tasks.evaluation",
    "Explanation": "tasks.explanation",
    "Feature": "vectors.index",
    "Hits": "search.results",
    "Ingested": "ingest.pipeline",
    "Mac": "mac",
    "Recalled": "mac",
    "Sets": "sets.index",
    "Tuning": "vectors.tuning",
    "Vectors": "vectors.index",
    "capacity": "index.connectivity",
    "cluster_client": "search.cluster",
    "connect": "database",
    "write_tables": "formats.writing",
}

__all__ = [
    "ArgumentError",
    "Call",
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
    "Option",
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
