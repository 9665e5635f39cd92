"""The commands that take rows or a whole index away."""

import sys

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
def delete(db: "minicolumn.Database", name: str | None, ids: tuple[str, ...], where: tuple[str, ...]) -> None:
    """Delete rows by their ids, or by a condition.

    \b
    Examples:
      minicolumn delete forest.db 3 17
      minicolumn delete forest.db --where "Cover_Type = 4"
    """
    options.require_one("ids or --where", bool(ids), bool(where))
    say(f"Deleted {counted(rows_index(db, name).delete(ids or None, where=where))}.")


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
