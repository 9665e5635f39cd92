"""The command that finds the stored rows that resemble new ones."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING, Any

import click

import minicolumn
from minicolumn_cli import options, terminal
from minicolumn_cli.asking import Rows, rows_argument
from minicolumn_cli.indexes import rows_index
from minicolumn_cli.matching import cut_offs, matching
from minicolumn_cli.output import Style, chosen_style, counted, say, show_records, show_tables
from minicolumn_cli.progress import Bar
from minicolumn_cli.reading import reading
from minicolumn_cli.running import Subcommand

if TYPE_CHECKING:
    import pyarrow as pa

_MOST_FEATURES = 24  # that are worth trying to fit on a terminal
_SAMPLE = 200  # records, by which their widths are judged


@click.command(cls=Subcommand)
@options.database
@rows_argument(required=False)
@options.k(10, "Find N rows for each query.")
@click.option("--like", multiple=True, metavar="ID", help="Use the stored row with this id as a query.")
@click.option(
    "--columns",
    multiple=True,
    metavar="COL,...|all",
    help="Also show these stored columns. Default: on a terminal, the features that fit.",
)
@click.option(
    "--nested", is_flag=True, help="Print one line of JSON for each query, with a list of the rows found."
)
@matching
@cut_offs
@options.where
@options.answers
@options.on_cluster
@reading
def query(
    db: "minicolumn.Database",
    name: str | None,
    rows: Rows | None,
    like: tuple[str, ...],
    columns: tuple[str, ...],
    nested: bool,
    style: Style,
    **keywords: Any,
) -> None:
    """Find the stored rows that most resemble each query.

    The queries are the rows of a file or folder, or one row written as COL=VALUE, which may leave features
    out. With - as FILE, each line of standard input is answered as it arrives.

    A stored row gets a vote from each feature that is near the query's. By default, rows rank by most votes
    and then by least distance.

    \b
    Examples:
      minicolumn query diamonds.db carat=1 cut=Ideal --columns price
      minicolumn query forest.db test.csv -k 5 --where "Elevation > 3000"
      minicolumn query forest.db --like 17 --measure l2 --max-distance 0.5
    """
    if nested:
        options.refuse("style", "into", reason="with --nested, which prints JSON")
    index = rows_index(db, name)
    is_fitted = not (columns or nested) and chosen_style(style) == "table" and terminal.width() < sys.maxsize
    features = _features(index, rows) if is_fitted else []
    shown = features[:_MOST_FEATURES] or _named(columns, index)
    with Bar("queries", beside_results=True) as bar, ExitStack() as stack:
        batches: Iterable[minicolumn.Hits]
        if rows is None:
            batches = [index.query(like=like, columns=shown, **keywords)]
        else:
            answers = index.query_batches(rows, columns=shown, progress=bar, **keywords)
            batches = stack.enter_context(closing(answers))
        if nested:
            for hits in batches:
                show_records(hits.by_query(), "jsonl")
        else:
            tables = (hits.to_arrow() for hits in batches)
            show_tables(_fitted(tables, len(features)) if features else tables, style)


def _named(texts: Sequence[str], index: "minicolumn.Vectors | minicolumn.Sets") -> list[str] | None:
    """Give what --columns asks for. A column's own name counts as one, even if it has a comma or is "all"."""
    if not texts:
        return None
    known = {column.name for column in index.columns}
    names: list[str] = []
    for text in texts:
        for name in [text] if text in known else map(str.strip, text.split(",")):
            names += _features(index, None) if name == "all" and name not in known else [name]
    return names


def _features(index: "minicolumn.Vectors | minicolumn.Sets", rows: Rows | None) -> list[str]:
    """Give all features, starting with those that a query on the command line names."""
    asked = rows if isinstance(rows, dict) else ()
    names = [column.name for column in index.columns if column.role == "feature"]
    return sorted(names, key=lambda name: name not in asked)


def _fitted(tables: Iterable["pa.Table"], features: int) -> Iterator["pa.Table"]:
    """Keep as many of the features, which are the last fields, as fit beside the others in the first table."""
    spare, hidden, names = min(features, _MOST_FEATURES), 0, None
    for table in tables:
        if names is None:
            names, records = table.column_names, table.slice(0, _SAMPLE).to_pylist()
            while hidden < spare and not terminal.fits(records, names):
                names, hidden = names[:-1], hidden + 1
        yield table.select(names)
    if features == hidden == 1:  # as the elements of sets are
        say(f"The column {table.column_names[-1]!r} did not fit. Use --columns all to see it.")
    elif count := features - spare + hidden:
        say(f"{counted(count, 'more feature')} did not fit. Use --columns all to see every one.")
