"""The command that estimates a number for new rows."""

from contextlib import closing
from typing import Any

import click

import minicolumn
from minicolumn_cli import options
from minicolumn_cli.asking import Rows, rows_argument
from minicolumn_cli.indexes import vectors_index
from minicolumn_cli.matching import estimating, matching, vote_by
from minicolumn_cli.output import Style, show_tables
from minicolumn_cli.progress import Bar
from minicolumn_cli.reading import reading
from minicolumn_cli.reports import UNKNOWN
from minicolumn_cli.running import Subcommand


@click.command(cls=Subcommand)
@options.database
@rows_argument(required=True)
@options.keyword(
    "--voters",
    type=click.IntRange(1),
    metavar="N",
    help="Estimate from the N best rows. Default: 64, or the index's own.",
)
@vote_by
@options.keyword(
    "--no-ranges", "ranges", flag_value=False, help="Leave low and high empty, which is quicker."
)
@estimating
@matching
@options.where
@options.answers
@options.on_cluster
@reading
def predict(db: "minicolumn.Database", name: str | None, rows: Rows, style: Style, **keywords: Any) -> None:
    """Estimate a number for each row of FILE, with a range.

    The estimate is the mean over the best stored rows, each adjusted for how it differs. Four of five true
    values lie between low and high. A row that matches nothing gets empty cells. FILE may be - or a folder.

    \b
    Examples:
      minicolumn predict homes.db for_sale.csv > prices.csv
      minicolumn predict homes.db rooms=4 town=Ames --target area
    """
    index = vectors_index(db, name, "estimate numbers")
    with (
        Bar("queries", beside_results=True) as bar,
        closing(index.predict_batches(rows, progress=bar, **keywords)) as batches,
    ):
        show_tables((estimates.to_arrow() for estimates in batches), style, {"value": UNKNOWN})
