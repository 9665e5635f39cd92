"""The command that follows a table of the user's own."""

from typing import Any

import click

import minicolumn
from minicolumn_cli import options
from minicolumn_cli.indexes import index_to_fill
from minicolumn_cli.ingest_report import mirroring, say_synced
from minicolumn_cli.running import Subcommand


@click.command(cls=Subcommand)
@options.database
@click.argument("table", metavar="[TABLE]", required=False)
@click.option(
    "--source", metavar="URL", type=options.File, help="Read the table from this database. Default: DB."
)
@click.option("--id", metavar="COL", help="Tell rows apart by this column. Default: the primary key.")
@options.roles
@options.force
@click.option("--dry-run", is_flag=True, help="Count the changes, and make none.")
@click.option(
    "--decimal", type=click.Choice([".", ","]), help="Take this as the decimal mark of numbers kept as text."
)
@click.option(
    "--dates",
    type=click.Choice(["dmy", "mdy"]),
    help="Read the text 03/04/2026 with the day or the month first.",
)
@click.option("--missing", multiple=True, metavar="TEXT", help="Take this value for a missing cell.")
def sync(
    db: "minicolumn.Database",
    name: str | None,
    table: str | None,
    sets: bool,
    dry_run: bool,
    decimal: str | None,
    dates: str | None,
    missing: tuple[str, ...],
    **keywords: Any,
) -> None:
    """Make an index equal to a table or view.

    Only rows that changed are written. The index remembers TABLE and the flags, apart from --force and any
    password. A run that was stopped goes on where it was.

    \b
    Examples:
      minicolumn sync postgresql:///shop diamonds --id sku --label cut
      minicolumn sync gems.db diamonds --source postgresql://ada@db.example.org/shop
      minicolumn sync gems.db
    """
    if dry_run:
        options.refuse("force", reason="with --dry-run, which counts the changes however many they are")
    index = index_to_fill(db, name, sets or "items" in keywords)
    read = minicolumn.ReadOptions(decimal=decimal, dates=dates, missing=missing)
    with mirroring(db, index) as bar:
        result = index.sync(table, read=read, dry_run=dry_run, progress=bar, **keywords)
    say_synced(result, index.name, dry_run=dry_run)
