"""The commands that give stored rows back."""

import sys
from typing import Any

import click

import minicolumn
from minicolumn_cli import options
from minicolumn_cli.indexes import rows_index
from minicolumn_cli.output import Style, counted, say, show_tables
from minicolumn_cli.progress import Bar
from minicolumn_cli.running import Subcommand


@click.command(cls=Subcommand)
@options.database
@click.argument("ids", metavar="ID...", nargs=-1, required=True)
@options.answers
def get(db: "minicolumn.Database", name: str | None, ids: tuple[str, ...], style: Style) -> None:
    """Show stored rows by their ids.

    If the index has no id column, the ids are the rows' numbers.

    \b
    Example:
      minicolumn get forest.db 17 18
    """
    show_tables([rows_index(db, name).get(ids)], style)


@click.command(cls=Subcommand)
@options.database
@click.argument("path", metavar="FILE", type=options.File)
@options.where
@options.keyword(
    "--format",
    "file_format",
    type=click.Choice(["parquet", "csv", "jsonl"]),
    help="Write this format. Default: the one that FILE's ending names, or else Parquet.",
)
def export(db: "minicolumn.Database", name: str | None, path: str, **keywords: Any) -> None:
    """Write the stored rows, or a mac's edges, to FILE. Parquet loses nothing.

    FILE may be - for standard output. It may not be a database, or a file that an index was read from.

    \b
    Example:
      minicolumn export forest.db forest.parquet
    """
    if path == "-" and sys.stdout.isatty():
        raise click.UsageError("Export to a file or a pipe. To look at rows on a terminal, use get.")
    index = rows_index(db, name) if "where" in keywords else db.index(name)
    with Bar(beside_results=path == "-") as bar:
        count = index.export(path, progress=bar, **keywords)
    say(f"Wrote {counted(count)} to {'standard output' if path == '-' else path}.")
