"""The command that finds odd rows."""

from contextlib import closing
from typing import TYPE_CHECKING, Any, Literal

import click

import minicolumn
from minicolumn_cli import options
from minicolumn_cli.asking import Rows, rows_argument
from minicolumn_cli.indexes import vectors_index
from minicolumn_cli.matching import cut_offs, matching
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
    help="List the N oddest rows, or all rows in their own order. Default: 50.",
)
@options.k(20, "Compare each row with its N best rows.")
@matching
@cut_offs
@options.where
@options.answers
@options.on_cluster
@reading
def outliers(
    db: "minicolumn.Database",
    name: str | None,
    rows: Rows | None,
    top: int | Literal["all"],
    style: Style,
    **keywords: Any,
) -> None:
    """List the oddest rows of FILE, or of the index, and say why.

    The score is a row's mean distance to the stored rows that most resemble it. By default that is L2,
    with each number weighed by the gap that is usual between neighbours. What tune saved plays no part.

    \b
    Examples:
      minicolumn outliers diamonds.db --top 20
      minicolumn outliers diamonds.db delivery.csv --top all > scores.csv
    """
    index = vectors_index(db, name, "find outliers")
    if top == "all":
        with (
            Bar(beside_results=True) as bar,
            closing(index.outliers_batches(rows, progress=bar, **keywords)) as batches,
        ):
            show_tables((_records(batch, style) for batch in batches), style)
    else:
        with Bar() as bar:
            found = index.outliers(rows, top=top, progress=bar, **keywords)
        show_tables([_records(found, style)], style)


def _records(found: "minicolumn.Outliers", style: Style) -> "pa.Table":
    """A terminal has room only for the reason of one feature in a line."""
    return found.reasons() if chosen_style(style) == "table" else found.to_arrow()
