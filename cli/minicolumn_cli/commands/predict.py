"""The command that estimates a number for new rows."""

from contextlib import closing

import click

import minicolumn
from minicolumn_cli import options
from minicolumn_cli.asking import Rows, rows_argument
from minicolumn_cli.indexes import vectors_index
from minicolumn_cli.matching import Estimating, Matching, VoteBy, estimating, matching, vote_by
from minicolumn_cli.output import Style, show_tables
from minicolumn_cli.progress import Bar
from minicolumn_cli.reading import reading
from minicolumn_cli.reports import UNKNOWN
from minicolumn_cli.running import Subcommand


@click.command(cls=Subcommand)
@options.database
@rows_argument(required=True)
@click.option(
    "--voters",
    type=click.IntRange(1),
    metavar="N",
    help="Best rows to estimate from. Default: 64, or as tuned.",
)
@vote_by
@click.option(
    "--no-ranges",
    "ranges",
    flag_value=False,
    default=True,
    help="Leave low and high empty, which is quicker.",
)
@estimating
@matching
@options.where
@options.answers
@options.scheduler
@reading
def predict(
    db: "minicolumn.Database",
    name: str | None,
    rows: Rows,
    voters: int | None,
    vote_by: VoteBy | None,
    ranges: bool,
    estimating: Estimating,
    matching: Matching,
    where: tuple[str, ...],
    style: Style,
    client: str | None,
    read: minicolumn.ReadOptions,
) -> None:
    """Estimate a number for each row of FILE, with a range.

    The estimate is the mean over the best stored rows, each adjusted for how it differs. Four of five true
    values lie between low and high. A row that matches nothing gets empty cells. FILE may be - or a folder.

    \b
    Examples:
      minicolumn predict homes.db for_sale.csv > prices.csv
      minicolumn predict homes.db rooms=4 town=Ames --target area
    """
    with options.cluster(client) as workers, Bar("queries", beside_results=True) as bar:
        batches = vectors_index(db, name, "estimate numbers").predict_batches(
            rows,
            voters=voters,
            vote_by=vote_by,
            ranges=ranges,
            where=where,
            read=read,
            progress=bar,
            client=workers,
            **estimating,
            **matching,
        )
        with closing(batches):
            show_tables((estimates.to_arrow() for estimates in batches), style, {"value": UNKNOWN})
