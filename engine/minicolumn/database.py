"""Opening a database, and the indexes in it."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from numbers import Integral
from typing import TYPE_CHECKING, Any, Literal, Self, cast, overload

from minicolumn import kinds
from minicolumn.errors import ArgumentError, Call, NotFoundError, Option
from minicolumn.index.cache import Cache
from minicolumn.index.handle import IndexHandle, Resources, describe
from minicolumn.native.threads import Threads
from minicolumn.progress import Report
from minicolumn.roles import Names, Roles
from minicolumn.store import indexes
from minicolumn.store.connection import Store
from minicolumn.store.indexes import Json

if TYPE_CHECKING:
    from minicolumn.kinds import AnyIndex
    from minicolumn.mac import Mac
    from minicolumn.sets.index import Sets
    from minicolumn.vectors.index import Vectors

DEFAULT_INDEX = "default"
DEFAULT_MEMORY = "4GB"

_MOST_NAMES = 20  # of indexes, in a message


def connect(
    target: str | os.PathLike[str],
    *,
    memory: int | str | None = None,
    threads: int | None = None,
    lock_timeout: float | None = None,
) -> "Database":
    """Open a SQLite file, ":memory:", or a SQLAlchemy URL of SQLite or PostgreSQL.

    Nothing is created until an index is. `memory` is the budget for rows held in memory, in bytes or as text
    such as "500MB" (4 GB by default). `threads` defaults to all cores. A write waits at most `lock_timeout`
    seconds for another writer, and by default for as long as it takes.
    """
    if not isinstance(target, str | os.PathLike):
        raise ArgumentError(
            f"Give the database as a path or as a URL in text, not a {type(target).__name__}."
        )
    return Database(os.fspath(target), DEFAULT_MEMORY if memory is None else memory, threads, lock_timeout)


class Database:
    """Named indexes in one SQL database. Threads may share it; use it in a `with` block, or `close` it."""

    def __init__(
        self, target: str, memory: int | str, threads: int | None, lock_timeout: float | None
    ) -> None:
        if threads is not None and (not isinstance(threads, Integral) or threads < 1):
            raise ArgumentError(f"threads must be a whole number of at least 1, not {threads!r}.")
        self._cache, self._store = Cache(_bytes(memory)), Store(target, lock_timeout)
        self._resources = Resources(self._store, self._cache, Threads(threads and int(threads)))
        self._opened: dict[tuple[str, str], AnyIndex] = {}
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
        """Yield the names of the indexes, oldest first."""
        return iter(self._kinds())

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and self._kind_of(name) is not None

    def __getitem__(self, name: str) -> "AnyIndex":
        """Give the index with this name."""
        return self.index(name)

    @overload
    def index(self, name: str | None = None, *, kind: Literal["vectors"]) -> "Vectors": ...
    @overload
    def index(self, name: str | None = None, *, kind: Literal["sets"]) -> "Sets": ...
    @overload
    def index(self, name: str | None = None, *, kind: Literal["mac"]) -> "Mac": ...
    @overload
    def index(self, name: str | None = None, *, kind: str | None = None) -> "AnyIndex": ...

    def index(self, name: str | None = None, *, kind: str | None = None) -> "AnyIndex":
        """Give the index with this name; without one, the index called "default" or else the only one.

        With a `kind`, an index of another kind is refused, and your editor knows which methods it has.
        """
        name, found = key = self._existing(name)
        if kind not in (None, found):
            raise ArgumentError(
                f"The index {name!r} holds {found}, not {kind}. Name another with ", Option("name"), "."
            )
        if (index := self._opened.get(key)) is None:
            index = self._opened[key] = kinds.opened(IndexHandle(self._resources, name, found))
        return index

    def resolve(self, name: str | None = None) -> str:
        """Give the name of the index that `index` would open."""
        return self._existing(name)[0]

    def create_vectors(
        self,
        name: str = DEFAULT_INDEX,
        *,
        label: str | None = None,
        target: str | None = None,
        id: str | None = None,
        keep: Names = (),
        ignore: Names = (),
        text: Names = (),
    ) -> "Vectors":
        """Create an index of table rows. Its features are the other columns of the first rows that it gets.

        `label` is a column of classes to `classify` by, and `target` a column of numbers to `predict`.
        `keep` columns are stored and returned but not compared, `ignore` columns are dropped, and `text`
        columns are compared as text even if they look like numbers.
        """
        settings = vars(Roles().extended(Roles.of(label, id, keep, ignore, text, target), fresh=True))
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
        settings = {"label": label, "id": id, "keep": keep, "ignore": ignore, "text": text, "items": items}
        return cast("Sets", self._create("sets", name, settings))

    def create_mac(self, name: str = DEFAULT_INDEX, **settings: Any) -> "Mac":
        """Create a sequence memory of `modules` modules with `units` units each.

        `wiring` is "context" for tokens, and "paired" or "full" (with `inputs`) for frames; by default the
        first sequences decide. `rule` is "reuse" or the paper's "random". `seed` varies the codes.
        """
        return cast("Mac", self._create("mac", name, settings))

    def open_or_create(
        self, name: str | None = None, kind: str | None = None, like: str | None = None, **settings: Any
    ) -> "AnyIndex":
        """Give the index with this name, or a new one if there is none.

        A new index is created by its first commit, so an ingest that fails at its start leaves nothing behind.
        `kind` is "vectors", "sets" or "mac". Without it, a new index holds vectors, or else the kind that the
        file `like` was exported from.
        `settings` are the keywords of that kind's `create_` method, and an existing index must have them.
        """
        if name is None:
            first = self._kinds(most=2)
            name = next(iter(first)) if len(first) == 1 and kind in (None, *first.values()) else DEFAULT_INDEX
        if name not in self:
            from minicolumn.ingest.heritage import exported_kind

            kind = kind or (like and exported_kind(like)) or "vectors"
            return kinds.opened(self._new(kind, name, settings))
        index = self.index(name, kind=kind)
        if settings:
            kinds.require_settings(IndexHandle(self._resources, name, index.kind).record(), settings)
        return index

    def already_ingested(self, files: Sequence[str], name: str | None = None, **roles: Any) -> list[str]:
        """Give the files that these paths mean, if an ingest with these roles would add nothing; else none.

        It opens no index, so a program that only has to find this out starts in half the time.
        """
        from minicolumn.formats import expand_paths
        from minicolumn.ingest.history import all_finished

        with suppress(NotFoundError), self._handle(name).reading() as (connection, record):
            paths = expand_paths(files)
            if record.kind != "mac" and all_finished(connection, record, paths, Roles.of(**roles)):
                return paths
        return []

    def info(self, name: str | None = None, plot: str | os.PathLike[str] | None = None) -> list[Json]:
        """Give a dict for each index, or for the named one, with its name, kind, rows and other figures.

        Among those are the paper's C, D, F and N. `plot` is a .png, .svg or .pdf file in which to draw one
        index's density.
        """
        if plot is not None:
            _draw_density(self._handle(name), plot)
        names = None if name is None else [self.resolve(name)]
        with self._store.reading() as connection:
            records = [indexes.find(connection, each) for each in names or indexes.kinds(connection)]
        return [describe(record) for record in records if record]

    def write_table(
        self, table: str, records: Any, *, replace: bool = False, index: str | None = None
    ) -> int:
        """Write answers to a table of this database in one transaction, and give the number of rows.

        `records` is a result, an Arrow table, or batches of those. An existing table takes `replace`. Ids get a
        type that joins with the table that they came from; `index` says whose they are, where there are several.
        """
        from minicolumn.tasks.answer_tables import write_table

        has_one = index is not None or DEFAULT_INDEX in self or len(self._kinds(most=2)) == 1
        owner = kinds.rows_of(self._handle(index)) if has_one else None
        return write_table(self._store, table, records, replace, owner)

    def check_table(self, table: str, *, replace: bool = False) -> None:
        """Raise the error that `write_table` would have for this name, before any work is spent on answers."""
        from minicolumn.tasks.answer_tables import check_table

        check_table(self._store, table, replace)

    def compact(self, name: str | None = None, progress: Report | None = None) -> None:
        """Compact every index, or the named one, and give the space of dropped ones back."""
        for record in self.info(name):
            kinds.compact(IndexHandle(self._resources, record["name"], record["kind"]), progress)
        self._store.vacuum()

    def drop(self, name: str) -> None:
        """Remove an index and all its rows."""
        if name is None:  # elsewhere that means the default index
            raise ArgumentError("Name the index to drop.")
        with self._store.writing(self.resolve(name)) as connection:
            indexes.drop(connection, name)
        self._forget()

    def close(self) -> None:
        """Free the connections and the cache."""
        self._store.close()
        self._forget()

    def _forget(self) -> None:
        self._cache.clear()
        self._opened.clear()  # a mac holds its weights itself

    def _kinds(self, most: int | None = None) -> dict[str, str]:
        if self._store.revision() is None:
            return {}
        with self._store.reading() as connection:
            return indexes.kinds(connection, most)

    def _kind_of(self, name: str) -> str | None:
        if not _is_name(name) or self._store.revision() is None:
            return None
        with self._store.reading() as connection:
            return indexes.kind_of(connection, name)

    def _existing(self, name: str | None) -> tuple[str, str]:
        """Give the name and kind of the index that a user means."""
        wanted = DEFAULT_INDEX if name is None else name
        with self._store.reading() as connection:
            if _is_name(wanted) and (kind := indexes.kind_of(connection, wanted)):
                return wanted, kind
            first = indexes.kinds(connection, _MOST_NAMES + 1)
        if name is None and len(first) == 1:
            return next(iter(first.items()))
        missing = "several indexes" if name is None and first else f"no index {wanted!r}"
        problem = f"{self._store.label} has {missing}. "
        if not first:
            raise NotFoundError(problem, Call("ingest"), " creates one.")
        names, more = ", ".join(map(repr, [*first][:_MOST_NAMES])), " and more" * (len(first) > _MOST_NAMES)
        raise NotFoundError(problem, "Choose one with ", Option("name"), f": {names}{more}.")

    def _handle(self, name: str | None) -> IndexHandle:
        return IndexHandle(self._resources, *self._existing(name))

    def _new(self, kind: str, name: str, settings: Json) -> IndexHandle:
        if not _is_name(name):
            raise ArgumentError(f"An index's name is 1 to 200 printable characters, not {name!r:.60}.")
        return IndexHandle(self._resources, name, kind, kinds.blank_record(kind, name, settings))

    def _create(self, kind: str, name: str, settings: Json) -> "AnyIndex":
        handle = self._new(kind, name, settings)
        handle.create()
        index = self._opened[name, kind] = kinds.opened(handle)
        return index


def _is_name(name: object) -> bool:
    return isinstance(name, str) and 0 < len(name) <= 200 and name.isprintable()


def _draw_density(handle: IndexHandle, path: str | os.PathLike[str]) -> None:
    from minicolumn.plots.density import draw_connectivity
    from minicolumn.store.segments import posting_sizes

    with handle.reading() as (connection, record):
        sizes = posting_sizes(connection, record.id)
    connectivity = [record.summary.get(name, 0) for name in "CDFN"]
    draw_connectivity(path, record.name, connectivity, sizes, handle.protected())


def _bytes(size: int | str) -> int:
    """Read a size such as 500MB or 2GiB."""
    match = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*([kmgt]?)(i?)b?\s*", str(size), re.IGNORECASE)
    if match is None:
        raise ArgumentError(f"Cannot read the memory budget {size!r}. Write it like 500MB or 2GB.")
    return int(float(match[1]) * (1024 if match[3] else 1000) ** " kmgt".index(match[2].lower() or " "))
