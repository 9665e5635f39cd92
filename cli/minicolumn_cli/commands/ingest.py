"""The command that adds rows."""

import os
from dataclasses import asdict
from typing import Any, cast

import click

import minicolumn
from minicolumn_cli import options
from minicolumn_cli.indexes import index_to_fill
from minicolumn_cli.ingest_report import (
    committing,
    describe_columns,
    mirroring,
    say_ingested,
    say_known,
    say_synced,
    was_known,
)
from minicolumn_cli.output import counted, say, show_records
from minicolumn_cli.reading import reading
from minicolumn_cli.running import Subcommand

_STORING = ("append", "replace", "mirror", "force", "rejects", "client")
_RELOADING = "--replace would restore deleted rows, or apply other flags for reading."


@click.command(cls=Subcommand)
@options.database
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=options.File)
@click.option(
    "--id", metavar="COL", help="Take ids from this column. A row with a known id replaces the old one."
)
@options.roles
@click.option("--append", is_flag=True, help="If a known file has changed, add its rows beside the old ones.")
@click.option("--replace", is_flag=True, help="Reload a known file that has changed or lost rows.")
@click.option("--mirror", is_flag=True, help="Leave the index with these rows and no others.")
@options.force
@click.option(
    "--rejects", metavar="FILE", type=options.File, help="Write bad rows to this file, and store the others."
)
@click.option(
    "--dry-run", is_flag=True, help="Show the roles and kinds in the first file, and store nothing."
)
@options.output_format
@options.scheduler
@reading
def ingest(
    db: "minicolumn.Database",
    name: str | None,
    files: tuple[str, ...],
    sets: bool,
    append: bool,
    replace: bool,
    mirror: bool,
    force: bool,
    rejects: str | None,
    dry_run: bool,
    style: str | None,
    client: str | None,
    read: minicolumn.ReadOptions,
    **roles: Any,
) -> None:
    """Add the rows of files or folders. Running it again is always safe.

    An interrupted or grown file is resumed, and a finished one adds nothing. The index remembers the
    columns' roles. FILE may be - for standard input, which cannot resume.

    \b
    Examples:
      minicolumn ingest forest.db train.csv --label Cover_Type
      minicolumn ingest peaks.db spectra.jsonl --sets --items mz --label compound
      minicolumn ingest shop.db today.csv --id sku --mirror
    """
    if dry_run:
        options.refuse(*_STORING, reason="with --dry-run, which stores nothing")
    else:
        options.refuse("style", reason="without --dry-run. To name the files' format, use --input-format")
    if mirror:
        options.refuse("append", "replace", "client", reason="with --mirror")
    else:
        options.refuse("force", reason="without --mirror")
    # The quick way out knows only roles, so any other flag has to be judged by a full ingest.
    has_only_roles = not options.given("sets", "items", "dry_run", *_STORING, *options.READING)
    if has_only_roles and (paths := db.already_ingested(files, name, **roles)):
        (record,) = db.info(db.resolve(name))
        say_known(paths)
        say(f"The index {record['name']!r} holds {counted(record['rows'])}.\n{_RELOADING}")
        return
    index = index_to_fill(db, name, sets or "items" in roles, like=files[0])
    if dry_run:
        for file in set(files[1:]) - {"-"}:
            os.stat(file)  # a real run would fail on a mistyped name too
        show_records([asdict(column) for column in index.preview(files[0], read=read, **roles)], style)
        if len(files) > 1:
            say(f"These are the columns of {files[0]}. {counted(len(files) - 1, 'other file')} went unread.")
        return
    if mirror:
        with mirroring(db, index) as bar:
            results = index.ingest(
                files, read=read, mirror=True, force=force, rejects=rejects, progress=bar, **roles
            )
        say_synced(cast("minicolumn.Synced", results[0]), index.name, rejects=rejects)
        return
    with (
        options.cluster(client) as workers,
        committing(files, on_first_commit=lambda: say(describe_columns(index.columns))) as progress,
    ):
        results = index.ingest(
            files,
            read=read,
            append=append,
            replace=replace,
            rejects=rejects,
            progress=progress,
            client=workers,
            **roles,
        )
    say_ingested(results, rejects)
    say(f"The index {index.name!r} holds {counted(len(index))}.")
    if not replace and all(map(was_known, results)):
        say(_RELOADING)
