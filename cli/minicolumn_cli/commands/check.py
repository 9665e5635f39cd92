"""The command that looks for damage, and repairs it."""

import sys

import click

import minicolumn
from minicolumn import Call, Option
from minicolumn_cli import hints, options
from minicolumn_cli.output import say
from minicolumn_cli.progress import Bar
from minicolumn_cli.running import Subcommand
from minicolumn_cli.terminal import printable


@click.command(cls=Subcommand)
@options.database
@click.option("--repair", is_flag=True, help="Rebuild postings, ids and spreads from the stored values.")
def check(db: "minicolumn.Database", name: str | None, repair: bool) -> None:
    """Look for damage in the stored data.

    It verifies checksums, postings, ids and counts in every index, or in the one named. It exits with 1 if it
    finds damage.

    \b
    Example:
      minicolumn check forest.db --repair
    """
    names = list(db) if name is None else []
    is_sound = True
    for each in names or [db.resolve(name)]:  # which says so if there is no index
        with Bar() as bar:
            result = db[each].check(repair=repair, progress=bar)
        lines = [f"repaired: {found}" for found in result.repaired]
        lines += [f"damaged: {found}" for found in result.problems]
        for line in lines + ["ok"] * result.ok:
            click.echo(printable(f"{each}: {line}"))
        is_sound &= result.ok
    if is_sound:
        return
    if repair:
        say("The rest cannot be rebuilt from the stored values. Restore a backup.")
    else:
        say(hints.worded("Run ", Call("check", options=(Option("repair", True),)), ", or restore a backup."))
    sys.exit(1)
