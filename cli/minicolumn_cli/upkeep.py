"""The commands that look after a database."""

import sys

import click

import minicolumn
from minicolumn_cli import options
from minicolumn_cli.output import counted, say, show_records
from minicolumn_cli.progress import Bar
from minicolumn_cli.terminal import printable


@click.command()
@options.database
@click.option("--plot", metavar="FILE", type=options.File, help="Draw the density: .png, .svg or .pdf.")
@options.output_format
def info(db: "minicolumn.Database", name: str | None, plot: str | None, style: str | None) -> None:
    """List the indexes with their kinds and sizes.

    C, D, F and N are the columns, their density, the pattern size and the patterns in the stored postings.

    \b
    Example:
      minicolumn info forest.db
    """
    show_records(db.info(name, plot), style, ["name", "kind", "rows", "segments"])


@click.command()
@options.database
@click.argument("ids", metavar="[ID]...", nargs=-1)
@options.where
def delete(db: "minicolumn.Database", name: str | None, ids: tuple[str, ...], where: tuple[str, ...]) -> None:
    """Delete rows by their ids, or by a condition.

    \b
    Examples:
      minicolumn delete forest.db 3 17
      minicolumn delete forest.db --where "Cover_Type = 4"
    """
    options.require_one("ids or --where", ids, where)
    say(f"Deleted {counted(options.rows_index(db, name).delete(ids or None, where=where))}.")


@click.command()
@options.database
@click.argument("file", type=options.File)
@options.where
@click.option(
    "--format",
    "file_format",
    type=click.Choice(["parquet", "csv", "jsonl"]),
    help="Default: by FILE's ending, or else Parquet.",
)
def export(
    db: "minicolumn.Database", name: str | None, file: str, where: tuple[str, ...], file_format: str | None
) -> None:
    """Write the stored rows, or a mac's edges, to FILE. Parquet loses nothing.

    \b
    Example:
      minicolumn export forest.db forest.parquet
    """
    if file == "-" and sys.stdout.isatty():
        raise click.UsageError("Export to a file or a pipe. To look at rows on a terminal, use get.")
    index = options.rows_index(db, name) if where else db.index(name)
    with Bar(beside_results=file == "-") as bar:
        count = index.export(
            file, file_format=file_format, progress=bar, **({"where": where} if where else {})
        )
    say(f"Wrote {counted(count)} to {file}.")


@click.command()
@options.database
@click.option("--repair", is_flag=True, help="Rebuild postings, ids and spreads from the stored values.")
def check(db: "minicolumn.Database", name: str | None, repair: bool) -> None:
    """Verify checksums, postings and counts.

    It checks every index, or the one named, and exits 1 on damage.

    \b
    Example:
      minicolumn check forest.db --repair
    """
    sound = True
    for each in _chosen(db, name):
        with Bar() as bar:
            result = db[each].check(repair=repair, progress=bar)
        lines = [f"repaired: {found}" for found in result.repaired] + [
            f"damaged: {found}" for found in result.problems
        ]
        for line in lines + ["ok"] * result.ok:
            click.echo(printable(f"{each}: {line}"))
        sound &= result.ok
    if not sound:
        say(
            "The rest cannot be rebuilt from the stored values. Restore a backup."
            if repair
            else "Run `minicolumn check --repair`, or restore a backup."
        )
        sys.exit(1)


@click.command()
@options.database
def compact(db: "minicolumn.Database", name: str | None) -> None:
    """Merge segments, erase deleted rows and give disk space back.

    It works on every index, or on the one named.

    \b
    Example:
      minicolumn compact forest.db
    """
    with Bar() as bar:
        db.compact(name, progress=bar)
    say("Compacted.")


@click.command()
@options.database
@click.option("--yes", is_flag=True, help="Do not ask, even on a terminal.")
def drop(db: "minicolumn.Database", name: str | None, yes: bool) -> None:
    """Remove an index and all it holds.

    \b
    Example:
      minicolumn drop forest.db --index old
    """
    name = db.resolve(name)
    if not yes and sys.stdin.isatty():
        click.confirm(f"Drop the index {name!r} for good?", abort=True, err=True)
    db.drop(name)
    say(f"Dropped {name!r}. `minicolumn compact` gives its space back.")


def _chosen(db: "minicolumn.Database", name: str | None) -> list[str]:
    return (name is None and list(db)) or [db.resolve(name)]
