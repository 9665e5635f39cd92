"""The command that finds the stored rows that resemble new ones."""

from contextlib import closing

import click

import minicolumn
from minicolumn_cli import options
from minicolumn_cli.indexes import rows_index
from minicolumn_cli.matching import Matching, matching
from minicolumn_cli.output import Style, show_tables
from minicolumn_cli.progress import Bar
from minicolumn_cli.reading import reading
from minicolumn_cli.running import Subcommand


@click.command(cls=Subcommand)
@options.database
@click.argument("rows", metavar="[FILE]", required=False, type=options.File)
@click.option("-k", type=click.IntRange(1), default=10, metavar="N", help="Rows for each query. Default: 10.")
@click.option("--like", multiple=True, metavar="ID", help="Query with this stored row, in place of FILE.")
@click.option("--min-score", type=float, metavar="X", help="Sets: leave out those that score less.")
@matching
@options.where
@options.answers
@options.scheduler
@reading
def query(
    db: "minicolumn.Database",
    name: str | None,
    rows: str | None,
    k: int,
    like: tuple[str, ...],
    min_score: float | None,
    matching: Matching,
    where: tuple[str, ...],
    style: Style,
    client: str | None,
    read: minicolumn.ReadOptions,
) -> None:
    """Find the stored rows that most resemble each row of FILE.

    Rows rank by most votes, then least distance. Columns are matched by name. FILE may be - or a folder.

    \b
    Examples:
      minicolumn query forest.db test.csv -k 5 --where "Elevation > 3000"
      minicolumn query forest.db --like 17
    """
    options.require_file_or_like(rows, like)
    if min_score is not None:
        matching["min_score"] = min_score
    with options.cluster(client) as workers, Bar("queries", beside_results=True) as bar:
        index = rows_index(db, name)
        if rows is None:
            show_tables(
                [index.query(k=k, like=like, where=where, client=workers, **matching).to_arrow()], style
            )
            return
        batches = index.query_batches(
            rows, k, where=where, read=read, progress=bar, client=workers, **matching
        )
        with closing(batches):
            show_tables((hits.to_arrow() for hits in batches), style)
