"""The command that fills in missing cells."""

from contextlib import closing
from typing import Any

import click

import minicolumn
from minicolumn_cli import options
from minicolumn_cli.asking import Rows, rows_argument
from minicolumn_cli.indexes import vectors_index
from minicolumn_cli.matching import cut_offs, matching
from minicolumn_cli.output import Style, show_tables
from minicolumn_cli.progress import Bar
from minicolumn_cli.reading import reading
from minicolumn_cli.running import Subcommand


@click.command(cls=Subcommand)
@options.database
@rows_argument(required=False)
@options.k(32, "Fill from the N best rows.")
@matching
@cut_offs
@options.where
@options.answers
@options.on_cluster
@reading
def fill(
    db: "minicolumn.Database", name: str | None, rows: Rows | None, style: Style, **keywords: Any
) -> None:
    """Fill in the missing cells of FILE, or of the stored rows.

    It prints the rows with each missing feature estimated from the stored rows that most resemble the row.
    The index does not change. The measure is l1 by default, and what tune saved plays no part.

    \b
    Examples:
      minicolumn fill loans.db > complete.csv
      minicolumn fill loans.db applications.csv --into filled
    """
    index = vectors_index(db, name, "fill cells")
    with (
        Bar(beside_results=True) as bar,
        closing(index.fill_batches(rows, progress=bar, **keywords)) as batches,
    ):
        show_tables(batches, style)
