"""The command that adds rows."""

import shutil
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any

import click

import minicolumn
from minicolumn_cli import options
from minicolumn_cli.output import counted, say, show_records
from minicolumn_cli.progress import Bar
from minicolumn_cli.reading import reading

_MOST_NAMES = 60  # of one role and kind; --dry-run lists all
_NOTHING_NEW = "already ingested, so nothing was added."
_RELOADING = "--replace would restore deleted rows, or apply other flags for reading."


@click.command()
@options.database
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=options.File)
@options.one_column("--label", 'The column of classes: a name, a number from 1, or "last".')
@options.one_column("--id", "The column of ids. A known id replaces its row.")
@click.option("--keep", multiple=True, metavar="COL", help="Stored and returned, but not compared.")
@click.option("--ignore", multiple=True, metavar="COL", help="Left out.")
@click.option("--text", multiple=True, metavar="COL", help="Compared as text, even if it looks like numbers.")
@click.option("--sets", is_flag=True, help="Each row is a set of numbers or tokens, of any length.")
@click.option("--items", metavar="COL", help="Sets: the column of lists, or of one item a row under --id.")
@click.option("--append", is_flag=True, help="If a known file has changed, add its rows beside the old ones.")
@click.option("--replace", is_flag=True, help="Reload a known file that has changed or lost rows.")
@click.option("--rejects", metavar="FILE", type=options.File, help="Write bad rows here and carry on.")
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
    items: str | None,
    append: bool,
    replace: bool,
    rejects: str | None,
    dry_run: bool,
    style: str | None,
    read: minicolumn.ReadOptions,
    client: Any,
    **settings: Any,
) -> None:
    """Add the rows of files or folders. Running it again is always safe.

    An interrupted or grown file is resumed, and a finished one adds nothing. The index remembers the
    columns' roles. FILE may be - for standard input, which cannot resume.

    \b
    Examples:
      minicolumn ingest forest.db train.csv --label Cover_Type
      minicolumn ingest peaks.db spectra.jsonl --sets --items mz --label compound
    """
    kind = "sets" if sets or items is not None else None
    if not (kind or replace or dry_run) and (paths := db.already_ingested(files, name, **settings)):
        (record,) = db.info(db.resolve(name))
        say("\n".join(f"{path}: {_NOTHING_NEW}" for path in paths))
        say(f"The index {record['name']!r} holds {counted(record['rows'])}.\n{_RELOADING}")
        return
    index = db.open_or_create(name, kind, like=files[0])
    settings |= {"read": read} | ({} if items is None else {"items": items})
    if index.kind == "mac":
        raise minicolumn.ArgumentError(
            f"{index.name!r} is a mac. Use `minicolumn mac learn`, or another --index."
        )
    if dry_run:
        show_records([asdict(column) for column in index.preview(files[0], **settings)], style)
        return
    with learning(files, on_first_commit=lambda: say(_roles(index.columns))) as progress:
        results = index.ingest(
            files,
            append=append,
            replace=replace,
            rejects=rejects,
            progress=progress,
            client=client,
            **settings,
        )
    report(results, rejects)
    say(f"The index {index.name!r} holds {counted(len(index))}.")


@contextmanager
def learning(
    files: Sequence[str], noun: str = "row", on_first_commit: Callable[[], None] = lambda: None
) -> Iterator[Callable[[minicolumn.Progress], None]]:
    """A progress callback. If the block fails, its message says what was committed."""
    with Bar(f"{noun}s") as bar:

        def advance(progress: minicolumn.Progress) -> None:
            if not bar.done:
                on_first_commit()
            bar(progress)

        try:
            yield advance
        except BaseException as error:
            committed = f"This run committed {counted(sum(bar.done.values()), noun)}."
            if "-" in files:
                error.add_note(f"{committed} Standard input cannot resume, so send only the rest next time.")
            elif bar.done:
                error.add_note(f"{committed} The same command goes on from there.")
            raise


def report(results: Sequence["minicolumn.Ingested"], rejects: str | None, noun: str = "row") -> None:
    for result in results:
        if result.resumed and not result.rows and not result.rejected:
            say(f"{result.source}: {_NOTHING_NEW}")
            continue
        added = f"added {counted(result.rows, noun)}{' after those of an earlier run' * result.resumed}"
        rejected = f"; wrote {counted(result.rejected, f'bad {noun}')} to {rejects}" * bool(result.rejected)
        say(f"{result.source}: {added}{rejected}.")


def _roles(columns: Sequence["minicolumn.Column"]) -> str:
    groups = defaultdict(list)
    for column in columns:
        title = f"feature, {column.kind or 'empty so far'}" if column.role == "feature" else column.role
        groups[title].append(column.name)
    lines, width = [], shutil.get_terminal_size().columns if sys.stderr.isatty() else 100
    for title, names in groups.items():
        more = f" and {len(names) - _MOST_NAMES:,} more" * (len(names) > _MOST_NAMES)
        lines.append(
            click.wrap_text(
                ", ".join(names[:_MOST_NAMES]) + more, width, f"{title}:".ljust(17) + " ", " " * 18
            )
        )
    return "\n".join(lines)
