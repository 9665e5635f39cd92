"""The commands that take rows or a whole index away."""

import sys
from typing import Any

import click

import minicolumn
from minicolumn import Call, Option
from minicolumn_cli import hints, options
from minicolumn_cli.indexes import rows_index
from minicolumn_cli.output import counted, say
from minicolumn_cli.running import Subcommand


@click.command(cls=Subcommand)
@options.database
@click.argument("ids", metavar="[ID]...", nargs=-1)
@options.where
@click.option("--dry-run", is_flag=True, help="Count the rows, and delete none.")
@click.option("--all", is_flag=True, help="Allow every row to be deleted.")
def delete(
    db: "minicolumn.Database",
    name: str | None,
    ids: tuple[str, ...],
    dry_run: bool,
    all: bool,
    **keywords: Any,
) -> None:
    """Delete rows by their ids, or by a condition.

    A condition that every row meets is refused without --all.

    \b
    Examples:
      minicolumn delete forest.db 3 17
      minicolumn delete forest.db --where "Cover_Type = 4" --dry-run
    """
    options.require_one("ids, or --where or --all", bool(ids), "where" in keywords or all)
    index = rows_index(db, name)
    count = index.delete(ids or None, dry_run=dry_run, all=all, **keywords)
    say(f"This would delete {count:,} of {counted(len(index))}." if dry_run else f"Deleted {counted(count)}.")


@click.command(cls=Subcommand)
@options.database
@click.option("--yes", is_flag=True, help="Do not ask, even on a terminal.")
def drop(db: "minicolumn.Database", name: str | None, yes: bool) -> None:
    """Remove an index and all it holds.

    \b
    Example:
      minicolumn drop forest.db --index old
    """
    name = db.resolve(name)
    if not yes and sys.stdin.isatty():
        click.confirm(f"Drop the index {name!r} for good?", abort=True, err=True)
    db.drop(name)
    compacting = Call("compact", options=(Option("name", ()),))  # with no --index, since that one is gone
    say(hints.worded(f"Dropped {name!r}. ", compacting, " gives its space back."))
