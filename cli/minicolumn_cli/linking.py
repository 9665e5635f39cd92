"""The commands that arrange labels in levels."""

import click

import minicolumn
from minicolumn_cli import options
from minicolumn_cli.output import counted, say, show_records
from minicolumn_cli.reading import reading


@click.command()
@options.database
@click.argument("pairs", metavar="[LABEL=PARENT]...", nargs=-1)
@click.option(
    "--file",
    metavar="FILE",
    type=options.File,
    help="A table: each column has the parents of the one before.",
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
    if pairs and file:
        raise click.UsageError("Give either LABEL=PARENT or --file.")
    if any(pair.count("=") != 1 for pair in pairs):
        raise click.UsageError("Write each link as LABEL=PARENT. For labels that contain =, use --file.")
    index = options.rows_index(db, name)
    if pairs or file:
        _report(index.link(file or [pair.split("=") for pair in pairs], read=read))
    else:
        records = [{"label": label, "parent": up} for label, parents in index.links.items() for up in parents]
        show_records(records, style, ["label", "parent"])


@click.command()
@options.database
@click.argument("labels", metavar="LABEL...", nargs=-1, required=True)
def unlink(db: "minicolumn.Database", name: str | None, labels: tuple[str, ...]) -> None:
    """Take away the parents of some labels.

    \b
    Example:
      minicolumn unlink plants.db tree
    """
    _report(options.rows_index(db, name).unlink(labels))


def _report(levels: int) -> None:
    say(f"The labels have {counted(levels, 'level')}.")
