"""The command that lists a database's indexes."""

import click

import minicolumn
from minicolumn_cli import options
from minicolumn_cli.output import show_records
from minicolumn_cli.running import Subcommand


@click.command(cls=Subcommand)
@options.database
@click.option("--plot", metavar="FILE", type=options.File, help="Draw the density: .png, .svg or .pdf.")
@options.output_format
def info(db: "minicolumn.Database", name: str | None, plot: str | None, style: str | None) -> None:
    """List the indexes with their kinds and sizes.

    C, D, F and N are the columns, their density, the pattern size and the patterns in the stored postings.

    \b
    Example:
      minicolumn info forest.db
    """
    show_records(db.info(name, plot), style, ["name", "kind", "rows", "segments"])
