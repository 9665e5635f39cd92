"""The commands that read rows and answer queries."""

from contextlib import closing
from typing import Any

import click

import minicolumn
from minicolumn_cli import options
from minicolumn_cli.output import show_tables
from minicolumn_cli.progress import Bar
from minicolumn_cli.reading import reading
from minicolumn_cli.reports import UNKNOWN


@click.command()
@options.database
@click.argument("file", required=False, type=options.File)
@click.option("-k", type=click.IntRange(1), default=10, metavar="N", help="Rows for each query. Default: 10.")
@click.option("--like", multiple=True, metavar="ID", help="Query with this stored row, in place of FILE.")
@options.matching
@options.where
@options.output_format
@options.scheduler
@reading
def query(
    db: "minicolumn.Database",
    name: str | None,
    file: str | None,
    like: tuple[str, ...],
    matching: dict[str, Any],
    style: str | None,
    **settings: Any,
) -> None:
    """Find the stored rows that most resemble each row of FILE.

    Rows rank by most votes, then least distance. Columns are matched by name. FILE may be -.

    \b
    Examples:
      minicolumn query forest.db test.csv -k 5 --where "Elevation > 3000"
      minicolumn query forest.db --like 17
    """
    options.require_one("FILE or --like ID", file, like)
    index = options.rows_index(db, name)
    if like:
        show_tables([index.query(like=like, **settings, **matching).to_arrow()], style)
        return
    with (
        Bar("queries", beside_results=True) as bar,
        closing(index.query_batches(file, progress=bar, **settings, **matching)) as batches,
    ):
        show_tables((hits.to_arrow() for hits in batches), style)


@click.command()
@options.database
@click.argument("file", type=options.File)
@options.voters
@options.vote_by
@options.min_votes
@options.level
@click.option("--histograms", is_flag=True, help="List the score of every class at every level instead.")
@options.matching
@options.where
@options.output_format
@options.scheduler
@reading
def classify(
    db: "minicolumn.Database",
    name: str | None,
    file: str,
    histograms: bool,
    matching: dict[str, Any],
    style: str | None,
    **settings: Any,
) -> None:
    """Give each row of FILE a class, by a vote of its best rows.

    An unknown class is an empty cell in CSV and null in JSON Lines. FILE may be -.

    \b
    Example:
      minicolumn classify forest.db test.csv > classes.csv
    """
    index = options.rows_index(db, name)
    with (
        Bar("queries", beside_results=True) as bar,
        closing(index.classify_batches(file, progress=bar, **settings, **matching)) as batches,
    ):
        tables = (classes.histograms() if histograms else classes.to_arrow() for classes in batches)
        show_tables(tables, style, {"label": UNKNOWN})


@click.command()
@options.database
@click.argument("ids", metavar="ID...", nargs=-1, required=True)
@options.output_format
def get(db: "minicolumn.Database", name: str | None, ids: tuple[str, ...], style: str | None) -> None:
    """Show stored rows by their ids.

    These are row numbers if the index has no id column.

    \b
    Example:
      minicolumn get forest.db 17 18
    """
    show_tables([options.rows_index(db, name).get(ids)], style)
