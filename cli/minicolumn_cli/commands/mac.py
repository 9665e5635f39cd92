"""The commands of the sequence memory."""

import json
import textwrap
from collections.abc import Iterator
from contextlib import closing
from typing import TYPE_CHECKING, Any

import click

import minicolumn
from minicolumn_cli import options
from minicolumn_cli.indexes import mac_index
from minicolumn_cli.ingest_report import committing, say_ingested
from minicolumn_cli.output import Style, chosen_style, counted, say, show_tables
from minicolumn_cli.progress import Bar
from minicolumn_cli.reading import reading
from minicolumn_cli.running import Subcommand
from minicolumn_cli.terminal import Record, format_table

if TYPE_CHECKING:
    import pyarrow as pa

_LINE = 60  # of a recalled sequence on a terminal

_columns = options.flags(
    click.option(
        "--items", metavar="COL", help="In a table, take the sequences or single events from this column."
    ),
    click.option(
        "--id", metavar="COL", help="Take ids from this column. Events with one id are one sequence."
    ),
)


@click.group()
def mac() -> None:
    """Learn sequences once, complete them, and flag unfamiliar ones.

    A file has one sequence of tokens a line, JSON Lines of tokens or of frames, or a long table of id and
    event. A frame is a list of active input numbers.
    """


@mac.command(cls=Subcommand)
@options.database
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=options.File)
@_columns
@click.option(
    "--wiring",
    type=click.Choice(["paired", "full", "context"]),
    help="Choose the kind of mac. Full tolerates noise anywhere. Default: context for tokens, paired for frames.",
)
@click.option(
    "--rule",
    type=click.Choice(["reuse", "random"]),
    help="Choose how frames get their codes. Random is the paper's rule. Default: reuse.",
)
@click.option(
    "--modules",
    type=int,
    metavar="Q",
    help="Use Q modules. Default: 100 for paired wiring, 20 for full, 16 for context.",
)
@click.option(
    "--units",
    type=int,
    metavar="K",
    help="Give each module K units. Default: 40 for paired wiring, 200 for full, 1024 for context.",
)
@click.option(
    "--inputs", type=int, metavar="N", help="For full wiring: allow the input numbers below N. Default: 2048."
)
@click.option("--seed", type=int, metavar="N", help="Seed the random choice of codes. Default: 0.")
@click.option(
    "--append", is_flag=True, help="If a known file has changed, learn it beside the old sequences."
)
@click.option(
    "--overfill", is_flag=True, help="Learn past the capacity, although that spoils what is stored."
)
@reading
def learn(
    db: "minicolumn.Database",
    name: str | None,
    files: tuple[str, ...],
    items: str | None,
    id: str | None,
    append: bool,
    overfill: bool,
    read: minicolumn.ReadOptions,
    **settings: Any,
) -> None:
    """Learn the sequences of files or folders. Running it again is always safe.

    The first run creates the mac and fixes its size. Capacity grows with the square of --units.

    \b
    Examples:
      minicolumn mac learn plato.db sentences.txt
      minicolumn mac learn logs.db events.csv --id block --items event
    """
    index = db.open_or_create(name, "mac", **settings)
    assert index.kind == "mac"
    with committing(files, "sequence") as progress:
        results = index.ingest(
            files, items=items, id=id, read=read, append=append, overfill=overfill, progress=progress
        )
    say_ingested(results, None, "sequence")
    state = index.info()
    room = "" if state["room"] is None else f", with room for about {state['room']:,} more like them"
    say(f"The mac {index.name!r} holds {counted(state['rows'], 'sequence')}{room}.")
    if state["nearly_full"]:
        say(
            f"Warning: the mac is {'nearly ' * bool(state['room'])}full. Past its capacity, recall fails for old "
            "and new sequences alike. Learn them all into a new mac with more --units."
        )


@mac.command(cls=Subcommand)
@options.database
@click.argument("file", type=options.File)
@click.option(
    "--steps", type=click.IntRange(0), metavar="N", help="Recall at most N steps. Default: up to the end."
)
@_columns
@options.answers
@reading
def recall(db: "minicolumn.Database", name: str | None, file: str, style: Style, **keywords: Any) -> None:
    """Complete each prompt in FILE, which may be -.

    `ended` says that the stored sequence ends after what is shown. A prompt that calls up nothing gets
    nothing, and has not ended.

    \b
    Example:
      echo "I went down" | minicolumn mac recall plato.db -
    """
    index = mac_index(db, name)
    with (
        Bar("prompts", beside_results=True) as bar,
        closing(index.recall_batches(file, progress=bar, **keywords)) as tables,
    ):
        if chosen_style(style) != "table":
            show_tables(map(_with_text, tables) if chosen_style(style) == "csv" else tables, style)
            return
        for table in tables:
            click.echo(format_table(list(_wrapped(table)), table.column_names))


@mac.command(cls=Subcommand)
@options.database
@click.argument("file", type=options.File)
@_columns
@options.answers
@reading
def score(db: "minicolumn.Database", name: str | None, file: str, style: Style, **keywords: Any) -> None:
    """Rate each sequence in FILE from 0 (unfamiliar) to 1 (stored).

    `familiarity` is the mean over its frames or tokens, and `lowest` that of the least familiar one.

    \b
    Example:
      minicolumn mac score logs.db today.csv --id block --items event
    """
    index = mac_index(db, name)
    with (
        Bar("sequences", beside_results=True) as bar,
        closing(index.score_batches(file, progress=bar, **keywords)) as tables,
    ):
        show_tables(tables, style)


def _text(items: list[object]) -> str:
    """Give tokens with spaces between them, or JSON for frames and for tokens that would not read back."""
    words = list(map(str, items))
    is_plain = " ".join(words).split() == words and not any(isinstance(item, list) for item in items)
    return " ".join(words) if is_plain else json.dumps(items, ensure_ascii=False)


def _with_text(table: "pa.Table") -> "pa.Table":
    name = table.column_names[-1]
    texts = [_text(items) for items in table[name].to_pylist()]
    return table.drop_columns(name).append_column(name, [texts]) if texts else table


def _wrapped(table: "pa.Table") -> Iterator[Record]:
    """Yield records for a terminal, where a long sequence runs on over further lines."""
    name = table.column_names[-1]
    for record in table.to_pylist():
        first, *rest = textwrap.wrap(_text(record[name]), _LINE) or [""]
        yield record | {name: first}
        yield from ({name: line} for line in rest)
