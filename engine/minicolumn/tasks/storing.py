"""From the keywords of `ingest`, `sync` and `preview` to the objects of `ingest/` that do the work."""

from contextlib import nullcontext
from typing import Any

from minicolumn.errors import ArgumentError, Option
from minicolumn.formats import NotANumberError, ReadOptions, check_options, expand_paths
from minicolumn.index.cluster import Cluster
from minicolumn.index.index import Index
from minicolumn.ingest.columns import Column, preview_columns
from minicolumn.ingest.commits import Ingested
from minicolumn.ingest.dask import dask_runner
from minicolumn.ingest.mirror import Synced
from minicolumn.ingest.pipeline import Ingest, Paths, listed_paths
from minicolumn.ingest.rebuilding import with_rebuild_advice
from minicolumn.ingest.rows import Opener, RowSink
from minicolumn.ingest.snapshots import mirror_files
from minicolumn.ingest.sync import Sync
from minicolumn.keywords import Options
from minicolumn.roles import Roles


class Storing:
    """One call that reads rows into an index."""

    def __init__(self, index: Index, opener: Opener, options: Options, target: str | None = None) -> None:
        roles = {role: options[role] for role in vars(Roles()) if role in options}
        self._index, self._options = index, options
        self._sink = RowSink(index, opener, Roles.of(**roles, target=target))

    def ingest(self, files: Paths, *own_options: Option) -> list[Ingested]:
        """Run an ingest, here or on a cluster. Advice on how to run it again includes the kind's `own_options`."""
        given, resources = self._options.get, self._index.handle.resources
        read, client, force = given("read") or ReadOptions(), given("client"), given("force", False)
        append, replace = given("append", False), given("replace", False)
        ingest = Ingest(self._sink, read, append, replace, given("rejects"), given("progress"))
        if given("mirror"):
            return [mirror_files(ingest, files, force, client is not None)]
        if force:
            raise ArgumentError(Option("force", True), " has no effect without ", Option("mirror", True), ".")
        paths = listed_paths(files)
        try:
            with (
                nullcontext() if client is None else dask_runner(Cluster(resources, client)) as ingest.runner
            ):
                return ingest.run(paths)
        except NotANumberError as error:
            raise with_rebuild_advice(
                error, self._index, self._sink.asked, paths, read, own_options
            ) from None

    def sync(self, table: str | None) -> Synced:
        given = self._options.get
        force, dry_run = given("force", False), given("dry_run", False)
        return Sync(
            self._sink, table, given("source"), given("read"), force, dry_run, given("progress")
        ).run()

    def preview(self, file: Any) -> list[Column]:
        paths, read = expand_paths(listed_paths([file])), self._options.get("read") or ReadOptions()
        check_options(paths, read)
        return preview_columns(self._sink, self._sink.open(paths[0], read))
