"""The command that gives new rows a class."""

from contextlib import closing
from typing import Any

import click

import minicolumn
from minicolumn_cli import options
from minicolumn_cli.asking import Rows, rows_argument
from minicolumn_cli.indexes import rows_index
from minicolumn_cli.matching import matching, voting
from minicolumn_cli.output import Style, show_tables
from minicolumn_cli.progress import Bar
from minicolumn_cli.reading import reading
from minicolumn_cli.reports import UNKNOWN
from minicolumn_cli.running import Subcommand


@click.command(cls=Subcommand)
@options.database
@rows_argument(required=True)
@voting
@options.level
@click.option("--histograms", is_flag=True, help="List the score of every class at every level instead.")
@matching
@options.where
@options.answers
@options.on_cluster
@reading
def classify(
    db: "minicolumn.Database", name: str | None, rows: Rows, histograms: bool, style: Style, **keywords: Any
) -> None:
    """Give each row of FILE a class, chosen among its best rows.

    An unknown class is an empty cell in CSV and null in JSON Lines. FILE may be - or a folder.

    \b
    Examples:
      minicolumn classify forest.db test.csv > classes.csv
      minicolumn classify loans.db new.csv --positive bad --threshold 0.3
    """
    if histograms:
        reason = "with --histograms, which lists all scores of all levels"
        options.refuse("level", "min_votes", "positive", "threshold", reason=reason)
    index = rows_index(db, name)
    with (
        Bar("queries", beside_results=True) as bar,
        closing(index.classify_batches(rows, progress=bar, **keywords)) as batches,
    ):
        tables = (classes.histograms() if histograms else classes.to_arrow() for classes in batches)
        show_tables(tables, style, {"label": UNKNOWN})
