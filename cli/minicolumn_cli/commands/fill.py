"""The command that fills in missing cells."""

from contextlib import closing

import click

import minicolumn
from minicolumn_cli import options
from minicolumn_cli.asking import Rows, rows_argument
from minicolumn_cli.indexes import vectors_index
from minicolumn_cli.matching import Matching, cut_offs, matching
from minicolumn_cli.output import Style, show_tables
from minicolumn_cli.progress import Bar
from minicolumn_cli.reading import reading
from minicolumn_cli.running import Subcommand


@click.command(cls=Subcommand)
@options.database
@rows_argument(required=False)
@click.option("-k", type=click.IntRange(1), default=32, metavar="N", help="Rows to fill from. Default: 32.")
@matching
@cut_offs
@options.where
@options.answers
@options.scheduler
@reading
def fill(
    db: "minicolumn.Database",
    name: str | None,
    rows: Rows | None,
    k: int,
    matching: Matching,
    where: tuple[str, ...],
    style: Style,
    client: str | None,
    read: minicolumn.ReadOptions,
) -> None:
    """Fill in the missing cells of FILE, or of the stored rows.

    It prints the rows with each missing feature estimated from the stored rows that most resemble the row.
    The index does not change. The measure is l1 by default, and what tune saved plays no part.

    \b
    Examples:
      minicolumn fill loans.db > complete.csv
      minicolumn fill loans.db applications.csv --into filled
    """
    options.refuse_reading_without(rows)
    with options.cluster(client) as workers, Bar(beside_results=True) as bar:
        batches = vectors_index(db, name, "fill cells").fill_batches(
            rows, k, where=where, read=read, progress=bar, client=workers, **matching
        )
        with closing(batches):
            show_tables(batches, style)
