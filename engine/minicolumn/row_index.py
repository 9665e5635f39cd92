"""What indexes of vectors and of sets offer alike. Each method is a thin call of a task.

Here and in the two subclasses, a method imports its task when it is called, so that a short run loads no other.
"""

import os
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from minicolumn.conditions.arguments import Where, reusable
from minicolumn.index.checked import Checked
from minicolumn.index.handle import describe
from minicolumn.index.index import Index
from minicolumn.index.settings import Label
from minicolumn.keywords import Options
from minicolumn.progress import Report
from minicolumn.read_options import ReadOptions
from minicolumn.store.indexes import Json
from minicolumn.store.sizes import Sizes, stored_bytes
from minicolumn.tasks import rows as stored_rows
from minicolumn.tasks.request import Measuring

if TYPE_CHECKING:
    from minicolumn.ingest.columns import Column
    from minicolumn.ingest.rows import Opener
    from minicolumn.tasks.storing import Storing


class RowIndex:
    """The methods that need no matching options. `Vectors` and `Sets` add those that do."""

    def __init__(self, index: Index, opener: "Opener") -> None:
        self.name, self._index, self._opener = index.handle.name, index, opener

    def __repr__(self) -> str:
        return repr(self._index.handle)

    def __len__(self) -> int:
        return int(self._index.handle.record().summary["rows"])

    def __bool__(self) -> bool:
        return True

    def info(self) -> Json:
        """Give the index's name and kind, its number of rows, and other figures about it."""
        return describe(self._index.handle.record())

    @property
    def columns(self) -> list["Column"]:
        """The role and kind of each column."""
        from minicolumn.ingest.columns import describe_columns

        return describe_columns(self._index.settings().schema)

    def add(
        self,
        rows: Any,
        labels: Any = None,
        ids: Any = None,
        progress: Report | None = None,
        *,
        targets: Any = None,
    ) -> int:
        """Add rows from memory, all or none, and give their number once they are committed.

        Labels, targets and ids are columns of `rows`, or are given here. A row's label may be a list of labels.
        A known id replaces its row, but keeps the label, target and kept cells that the new row does not mention.
        """
        from minicolumn.ingest.adding import add_rows

        given = {"label": labels, "id": ids, "target": targets}
        return add_rows(self._index, self._opener, rows, given, progress)

    def get(self, ids: Any) -> pa.Table:
        """Give the stored rows with these ids, in their order, as an Arrow table that starts with the id."""
        with self._index.reader() as reader:
            return stored_rows.get(reader, ids)

    def delete(
        self, ids: Any = None, *, where: Where = None, dry_run: bool = False, all: bool = False
    ) -> int:
        """Delete the rows with these ids, or those that meet `where`, and give their number.

        A `dry_run` only counts them. A condition that every row meets is refused unless `all` is true, and
        `all` alone deletes every row.
        """
        return stored_rows.delete(self._index, ids, reusable(where), dry_run, all)

    def export(
        self,
        path: str | os.PathLike[str],
        *,
        where: Where = None,
        file_format: str | None = None,
        progress: Report | None = None,
    ) -> int:
        """Write the stored rows to a file in their order, and give their number.

        The format goes by the file's ending: .csv, .jsonl, or else Parquet. Parquet loses nothing: it also
        holds the columns' roles and kinds, tuned defaults and links, and a new index takes them from it.
        """
        return stored_rows.export(self._index, path, reusable(where), file_format, progress)

    @property
    def links(self) -> dict[Label | None, list[Label]]:
        """The parents of each label that has any."""
        from minicolumn.tasks.classifying.links import given_links

        return given_links(self._index.settings())

    def link(self, links: Any, *, read: ReadOptions | None = None) -> int:
        """Give labels their parents, in place of any they had, and return the number of levels.

        `links` is a dict from labels to a parent or a list of parents. It may also be a list of (label, parent)
        pairs, or a file in which each column holds the parents of the one before.
        """
        from minicolumn.tasks.classifying.links import read_links, relink

        return relink(self._index, read_links(links, read), [])

    def unlink(self, labels: Any) -> int:
        """Take away the parents of these labels, and return the number of levels."""
        from minicolumn.tasks.classifying.links import relink

        return relink(self._index, {}, stored_rows.id_list(labels))

    def check(self, repair: bool = False, progress: Report | None = None) -> Checked:
        """Look for damage: verify the checksums, ids and counts, and compare the postings with the values.

        With `repair`, rebuild from the stored values whatever is wrong and can be derived from them.
        """
        from minicolumn.index.checking import check

        return check(self._index, repair, progress)

    def compact(self, progress: Report | None = None) -> None:
        """Put all rows in order, remove all traces of deleted rows, and give free space back to the disk."""
        from minicolumn.index.compacting import compact

        compact(self._index, progress)
        self._index.handle.store.vacuum()

    def _sizes(self, measuring: Measuring) -> Sizes:
        with self._index.reader() as reader:
            loaded = sum(map(measuring(reader).form.size, reader.segments))
            # Beside its searched form, a row has a number, and a code for each id, label or kept cell.
            beside = (8 + 4 * len(reader.schema.carried)) * sum(each.row_count for each in reader.segments)
            return Sizes(stored_bytes(reader.loader.connection, reader.snapshot.record), loaded + beside)

    def _storing(self, opener: "Opener", options: Options, target: str | None = None) -> "Storing":
        from minicolumn.tasks.storing import Storing

        return Storing(self._index, opener, options, target)
