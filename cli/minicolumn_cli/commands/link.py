"""The commands that arrange labels in levels."""

import click

import minicolumn
from minicolumn_cli import options
from minicolumn_cli.indexes import rows_index
from minicolumn_cli.output import counted, say, show_records
from minicolumn_cli.reading import reading
from minicolumn_cli.running import Subcommand


@click.command(cls=Subcommand)
@options.database
@click.argument("pairs", metavar="[LABEL=PARENT]...", nargs=-1)
@click.option(
    "--file",
    metavar="FILE",
    type=options.File,
    help="Read links from a table in which each column has the parents of the one before.",
)
@options.output_format
@reading
def link(
    db: "minicolumn.Database",
    name: str | None,
    pairs: tuple[str, ...],
    file: str | None,
    style: str | None,
    read: minicolumn.ReadOptions,
) -> None:
    """Give labels their parent labels, or list the links. `classify --level 2` answers with parents.

    A label's new parents take the place of its old ones. Name a label twice to give it two.

    \b
    Example:
      minicolumn link plants.db oak=tree fir=tree tree=plant
    """
    if pairs or file is not None:
        options.require_one("LABEL=PARENT or --file", bool(pairs), file is not None)
        options.refuse("style", reason="while links are made. It is for listing them")
    options.refuse_reading_without(file)
    if any(pair.count("=") != 1 for pair in pairs):
        raise click.UsageError("Write each link as LABEL=PARENT. For labels that contain =, use --file.")
    index = rows_index(db, name)
    if file is not None:
        _report(index.link(file, read=read))
    elif pairs:
        _report(index.link([pair.split("=") for pair in pairs]))
    else:
        records = [{"label": label, "parent": up} for label, parents in index.links.items() for up in parents]
        show_records(records, style, ["label", "parent"])


@click.command(cls=Subcommand)
@options.database
@click.argument("labels", metavar="LABEL...", nargs=-1, required=True)
def unlink(db: "minicolumn.Database", name: str | None, labels: tuple[str, ...]) -> None:
    """Take away the parents of some labels.

    \b
    Example:
      minicolumn unlink plants.db tree
    """
    _report(rows_index(db, name).unlink(labels))


def _report(levels: int) -> None:
    say(f"The labels have {counted(levels, 'level')}.")
