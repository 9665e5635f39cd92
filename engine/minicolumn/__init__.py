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
    UnknownTextWarning,
)
from minicolumn.formulas import escape_formula
from minicolumn.passwords import hide_passwords, without_passwords
from minicolumn.progress import Progress
from minicolumn.read_options import ReadOptions
from minicolumn.table_text import format_table, printable

if TYPE_CHECKING:
    from minicolumn.database import Database, connect
    from minicolumn.formats import SkippedLine
    from minicolumn.formats.bad_lines import reporting_bad_lines
    from minicolumn.formats.writing import write_tables
    from minicolumn.index.checked import Checked
    from minicolumn.index.cluster import cluster_client
    from minicolumn.index.connectivity import Connectivity, capacity
    from minicolumn.ingest.columns import Column
    from minicolumn.ingest.commits import Ingested
    from minicolumn.ingest.mirror import Synced
    from minicolumn.mac import CodeLists, Completions, Familiarity, Mac, Recalled
    from minicolumn.record_text import format_records
    from minicolumn.results import Result
    from minicolumn.search.hits import Hits
    from minicolumn.sets.index import Sets
    from minicolumn.sets.measure import SetHits
    from minicolumn.store.sizes import Sizes
    from minicolumn.tasks.classifying.classes import Classes
    from minicolumn.tasks.cleaning.duplicates import Duplicates
    from minicolumn.tasks.cleaning.outliers import Outliers
    from minicolumn.tasks.evaluating.evaluation import Evaluation
    from minicolumn.tasks.evaluating.of_numbers import NumberEvaluation
    from minicolumn.tasks.explaining.explanation import Explanation
    from minicolumn.tasks.predicting.predict import Estimates
    from minicolumn.tasks.tuning.report import Tuning
    from minicolumn.vectors.defaults import Feature
    from minicolumn.vectors.index import Vectors
    from minicolumn.vectors.measure import VectorHits

# Imported on first use, so that a program pays for SQLAlchemy, pyarrow and numba only when it needs them.
_HOMES = {
    "Checked": "index.checked",
    "Classes": "tasks.classifying.classes",
    "CodeLists": "mac",
    "Column": "ingest.columns",
    "Completions": "mac",
    "Connectivity": "index.connectivity",
    "Database": "database",
    "Duplicates": "tasks.cleaning.duplicates",
    "Estimates": "tasks.predicting.predict",
    "Evaluation": "tasks.evaluating.evaluation",
    "Explanation": "tasks.explaining.explanation",
    "Familiarity": "mac",
    "Feature": "vectors.defaults",
    "Hits": "search.hits",
    "Ingested": "ingest.commits",
    "Mac": "mac",
    "Outliers": "tasks.cleaning.outliers",
    "NumberEvaluation": "tasks.evaluating.of_numbers",
    "Recalled": "mac",
    "Result": "results",
    "SetHits": "sets.measure",
    "Sets": "sets.index",
    "Sizes": "store.sizes",
    "SkippedLine": "formats",
    "Synced": "ingest.mirror",
    "Tuning": "tasks.tuning.report",
    "VectorHits": "vectors.measure",
    "Vectors": "vectors.index",
    "capacity": "index.connectivity",
    "cluster_client": "index.cluster",
    "connect": "database",
    "format_records": "record_text",
    "reporting_bad_lines": "formats.bad_lines",
    "write_tables": "formats.writing",
}

__all__ = [
    "ArgumentError",
    "Call",
    "Checked",
    "Classes",
    "CodeLists",
    "Column",
    "Completions",
    "Connectivity",
    "DamageError",
    "Database",
    "Duplicates",
    "Error",
    "Estimates",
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
    "NumberEvaluation",
    "Option",
    "Outliers",
    "Progress",
    "ReadOptions",
    "Recalled",
    "Result",
    "SetHits",
    "Sets",
    "Sizes",
    "SkippedLine",
    "SourceChangedError",
    "StorageError",
    "Synced",
    "Tuning",
    "UnknownTextWarning",
    "VectorHits",
    "Vectors",
    "capacity",
    "cluster_client",
    "connect",
    "escape_formula",
    "format_records",
    "format_table",
    "hide_passwords",
    "printable",
    "reporting_bad_lines",
    "without_passwords",
    "write_tables",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'minicolumn' has no attribute {name!r}")
    return getattr(importlib.import_module(f"minicolumn.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
