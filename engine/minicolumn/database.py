"""Opening a database, and the indexes in it."""

import importlib
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self, cast

from minicolumn.errors import ArgumentError, NotFoundError
from minicolumn.index.cache import Cache
from minicolumn.index.handle import IndexHandle, Resources, describe
from minicolumn.native.threads import Threads
from minicolumn.plots.density import draw_density
from minicolumn.progress import Report
from minicolumn.roles import Names, Roles
from minicolumn.store import indexes
from minicolumn.store.connection import Store

if TYPE_CHECKING:
    from minicolumn.mac import Mac
    from minicolumn.sets.index import Sets
    from minicolumn.vectors.index import Vectors

DEFAULT_INDEX = "default"
DEFAULT_MEMORY = "4GB"

# Imported on first use, because they bring numba and pyarrow with them.
_KINDS = {
    "vectors": ("minicolumn.vectors.index", "Vectors"),
    "sets": ("minicolumn.sets.index", "Sets"),
    "mac": ("minicolumn.mac", "Mac"),
}


def connect(
    target: str | os.PathLike[str], *, memory: int | str | None = None, threads: int | None = None
) -> "Database":
    """Open a SQLite file, ":memory:", or a SQLAlchemy URL of SQLite or PostgreSQL.

    Nothing is created until an index is. `memory` is the budget for cached segments, in bytes or as text
    such as "500MB" (4 GB by default). `threads` defaults to all cores.
    """
    if not isinstance(target, str | os.PathLike):
        raise ArgumentError(
            f"Give the database as a path or as a URL in text, not a {type(target).__name__}."
        )
    return Database(os.fspath(target), DEFAULT_MEMORY if memory is None else memory, threads)


class Database:
    """Named indexes in one SQL database. Threads may share it; use it in a `with` block, or `close` it."""

    def __init__(self, target: str, memory: int | str, threads: int | None) -> None:
        if threads is not None and (not isinstance(threads, Integral) or threads < 1):
            raise ArgumentError(f"threads must be a whole number of at least 1, not {threads!r}.")
        self._cache, self._threads = Cache(_bytes(memory)), Threads(threads and int(threads))
        self._store = Store(target)
        self._opened: dict[tuple[str, str], Any] = {}
        try:
            self._store.revision()  # an unreachable server, a foreign file or a newer format fails here
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<minicolumn database {self._store.label}>"

    def __iter__(self) -> Iterator[str]:
        """The names of the indexes, oldest first."""
        return iter(self._kinds() if self._store.revision() else ())

    def __contains__(self, name: object) -> bool:
        return name in list(self)

    def __getitem__(self, name: str) -> Any:
        """The index with this name."""
        return self.index(name)

    def index(self, name: str | None = None) -> Any:
        """The index with this name; without one, the index called "default" or else the only one."""
        kinds = self._kinds()
        name = self._existing(name, kinds)
        if (name, kinds[name]) not in self._opened:
            self._opened[name, kinds[name]] = self._handle(kinds[name], name, None)
        return self._opened[name, kinds[name]]

    def resolve(self, name: str | None = None) -> str:
        """The name of the index that `index` would open."""
        return self._existing(name, self._kinds())

    def create_vectors(
        self,
        name: str = DEFAULT_INDEX,
        *,
        label: str | None = None,
        id: str | None = None,
        keep: Names = (),
        ignore: Names = (),
        text: Names = (),
    ) -> "Vectors":
        """Create an index of table rows. Its features are the other columns of the first rows that it gets.

        `keep` columns are stored and returned but not compared, `ignore` columns are dropped, and `text`
        columns are compared as text even if they look like numbers.
        """
        settings = _row_settings(Roles.of(label, id, keep, ignore, text))
        return cast("Vectors", self._create("vectors", name, settings))

    def create_sets(
        self,
        name: str = DEFAULT_INDEX,
        *,
        items: str | None = None,
        label: str | None = None,
        id: str | None = None,
        keep: Names = (),
        ignore: Names = (),
        text: Names = (),
    ) -> "Sets":
        """Create an index of sets of numbers or of text tokens.

        `items` is the column of elements, where a table has several that could be. In a table with an item a
        row, `id` says which rows make one set. The other roles are those of `create_vectors`.
        """
        settings = _row_settings(Roles.of(label, id, keep, ignore, text))
        return cast(
            "Sets", self._create("sets", name, settings | {"items": None if items is None else str(items)})
        )

    def create_mac(self, name: str = DEFAULT_INDEX, **settings: Any) -> "Mac":
        """Create a sequence memory of `modules` modules with `units` units each.

        `wiring` is "context" for tokens, and "paired" or "full" (with `inputs`) for frames; by default the
        first sequences decide. `rule` is "reuse" or the paper's "random". `seed` varies the codes.
        """
        return cast("Mac", self._create("mac", name, settings))

    def open_or_create(
        self, name: str | None = None, kind: str | None = None, like: str | None = None, **settings: Any
    ) -> Any:
        """The index to learn into: the existing one, or a new one that its first commit creates.

        So an ingest that fails at its start leaves nothing behind. `kind` is "vectors" (the default for a
        new index), "sets" or "mac". If the file `like` is a Parquet export, its kind is that default.
        """
        kinds = self._kinds() if self._store.revision() else {}
        if name is None and (len(kinds) != 1 or kind not in (None, *kinds.values())):
            name = DEFAULT_INDEX
        if name is not None and name not in kinds:
            from minicolumn.ingest.heritage import exported_kind

            kind = kind or (like and exported_kind(like)) or "vectors"
            return self._handle(kind, name, settings if kind == "mac" else _row_settings(Roles()) | settings)
        index = self.index(name)
        if kind not in (None, index.kind):
            raise ArgumentError(
                f"The index {index.name!r} holds {index.kind}, not {kind}. Name a new one with --index."
            )
        return index

    def already_ingested(self, files: Sequence[str], name: str | None = None, **roles: Any) -> list[str]:
        """The files that these paths mean, if an ingest with these roles would add nothing; else none.

        It opens no index, so a program that only has to find this out starts in half the time.
        """
        from minicolumn.formats import expand_paths
        from minicolumn.ingest.history import all_finished

        with suppress(NotFoundError), self._store.reading() as connection:
            record = indexes.find(connection, self._existing(name, indexes.kinds(connection)))
            paths, asked = expand_paths(files), Roles.of(**roles)
            if record and record.kind != "mac" and all_finished(connection, record, paths, asked):
                return paths
        return []

    def info(
        self, name: str | None = None, plot: str | os.PathLike[str] | None = None
    ) -> list[dict[str, Any]]:
        """For each index, or the named one: its name, kind, rows, segments, connectivity (C, D, F, N) and more.

        `plot` is a .png, .svg or .pdf file in which to draw one index's density.
        """
        with self._store.reading() as connection:
            kinds = indexes.kinds(connection)
            names = kinds if name is None else [self._existing(name, kinds)]
            records = [indexes.find(connection, each) for each in names]
            if plot is not None and (drawn := indexes.find(connection, self._existing(name, kinds))):
                draw_density(connection, drawn, plot)
        return [describe(record) for record in records if record]

    def compact(self, name: str | None = None, progress: Report | None = None) -> None:
        """Compact every index, or the named one, and give the space of dropped ones back."""
        for each in self._kinds() if name is None else [name]:
            if self[each].kind != "mac":
                self[each]._merge_all(progress)
        self._store.vacuum()

    def drop(self, name: str) -> None:
        """Remove an index and all its rows."""
        if name is None:  # elsewhere that means the default index
            raise ArgumentError("Name the index to drop.")
        with self._store.writing(self.resolve(name)) as connection:
            indexes.drop(connection, name)
        self._cache.clear()

    def close(self) -> None:
        """Free the connections and the cache."""
        self._store.close()
        self._cache.clear()

    def _kinds(self) -> dict[str, str]:
        with self._store.reading() as connection:
            return indexes.kinds(connection)

    def _existing(self, name: str | None, kinds: dict[str, str]) -> str:
        if name is None and len(kinds) == 1:
            return next(iter(kinds))
        wanted = DEFAULT_INDEX if name is None else name
        if isinstance(wanted, str) and wanted in kinds:
            return wanted
        problem = "has several indexes" if name is None and kinds else f"has no index {wanted!r}"
        names = ", ".join(map(repr, kinds))
        fix = f"Choose one with --index: {names}." if kinds else "`minicolumn ingest` creates one."
        raise NotFoundError(f"{self._store.label} {problem}. {fix}")

    def _create(self, kind: str, name: str, settings: dict[str, Any]) -> Any:
        index = self._handle(kind, name, settings)
        index._handle.create()
        self._opened[name, kind] = index
        return index

    def _handle(self, kind: str, name: str, settings: dict[str, Any] | None) -> Any:
        if not isinstance(name, str) or not 0 < len(name) <= 200 or not name.isprintable():
            raise ArgumentError(f"An index's name is 1 to 200 printable characters, not {name!r:.60}.")
        if kind not in _KINDS:
            raise ArgumentError(f"There is no kind of index called {kind!r}, only {', '.join(_KINDS)}.")
        module, class_name = _KINDS[kind]
        index_type = getattr(importlib.import_module(module), class_name)
        blank = None if settings is None else index_type._blank_record(name, settings)
        return index_type(IndexHandle(Resources(self._store, self._cache, self._threads), name, kind, blank))


def _row_settings(roles: Roles) -> dict[str, Any]:
    return {"schema": {"roles": vars(roles)}}


def _bytes(size: int | str) -> int:
    match = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*([kmgt]?)(i?)b?\s*", str(size), re.IGNORECASE)
    if match is None:
        raise ArgumentError(f"Cannot read the memory budget {size!r}. Write it like 500MB or 2GB.")
    return int(float(match[1]) * (1024 if match[3] else 1000) ** " kmgt".index(match[2].lower() or " "))
