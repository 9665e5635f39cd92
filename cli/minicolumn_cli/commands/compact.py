"""The command that gives disk space back."""

import click

import minicolumn
from minicolumn_cli import options
from minicolumn_cli.output import say
from minicolumn_cli.progress import Bar
from minicolumn_cli.running import Subcommand


@click.command(cls=Subcommand)
@options.database
def compact(db: "minicolumn.Database", name: str | None) -> None:
    """Sort the rows, erase deleted ones and give disk space back.

    It works on every index, or on the one named.

    \b
    Example:
      minicolumn compact forest.db
    """
    with Bar() as bar:
        db.compact(name, progress=bar)
    say("Compacted.")
