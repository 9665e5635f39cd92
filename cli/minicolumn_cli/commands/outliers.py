"""The command that finds odd rows."""

from contextlib import closing
from typing import TYPE_CHECKING, Literal

import click

import minicolumn
from minicolumn_cli import options
from minicolumn_cli.asking import Rows, rows_argument
from minicolumn_cli.indexes import vectors_index
from minicolumn_cli.matching import Matching, cut_offs, matching
from minicolumn_cli.output import Style, chosen_style, show_tables
from minicolumn_cli.progress import Bar
from minicolumn_cli.reading import reading
from minicolumn_cli.running import Subcommand

if TYPE_CHECKING:
    import pyarrow as pa


def _top(text: str) -> int | str:
    return text if text == "all" else int(click.IntRange(1)(text))


@click.command(cls=Subcommand)
@options.database
@rows_argument(required=False)
@click.option(
    "--top",
    type=_top,
    default="50",
    metavar="N|all",
    help='Rows to list, or "all" in their order. Default: 50.',
)
@click.option(
    "-k", type=click.IntRange(1), default=20, metavar="N", help="Rows to compare with. Default: 20."
)
@matching
@cut_offs
@options.where
@options.answers
@options.scheduler
@reading
def outliers(
    db: "minicolumn.Database",
    name: str | None,
    rows: Rows | None,
    top: int | Literal["all"],
    k: int,
    matching: Matching,
    where: tuple[str, ...],
    style: Style,
    client: str | None,
    read: minicolumn.ReadOptions,
) -> None:
    """List the oddest rows of FILE, or of the index, and say why.

    The score is a row's mean distance to the stored rows that most resemble it. By default that is L2,
    with each number weighed by the gap that is usual between neighbours. What tune saved plays no part.

    \b
    Examples:
      minicolumn outliers diamonds.db --top 20
      minicolumn outliers diamonds.db delivery.csv --top all > scores.csv
    """
    options.refuse_reading_without(rows)
    with options.cluster(client) as workers, Bar(beside_results=True) as bar:
        index = vectors_index(db, name, "find outliers")
        shared: Matching = matching | {"where": where, "read": read, "progress": bar, "client": workers}
        if top == "all":
            with closing(index.outliers_batches(rows, k, **shared)) as batches:
                show_tables((_records(batch, style) for batch in batches), style)
            return
        found = index.outliers(rows, k, top=top, **shared)
    show_tables([_records(found, style)], style)


def _records(found: "minicolumn.Outliers", style: Style) -> "pa.Table":
    """A terminal has room only for the reason, which names the same features."""
    table = found.to_arrow()
    return table.drop_columns("features") if chosen_style(style) == "table" else table
