"""The command that solves the connectivity equation."""

import click

import minicolumn
from minicolumn_cli import options
from minicolumn_cli.output import show_records
from minicolumn_cli.running import Subcommand


@click.command(cls=Subcommand)
@click.option("-C", "--columns", "C", type=float, metavar="X", help="The number of feature columns.")
@click.option(
    "-D", "--density", "D", type=float, metavar="X", help="The mean number of connections of a column."
)
@click.option("-F", "--size", "F", type=float, metavar="X", help="The mean number of columns in a pattern.")
@click.option("-N", "--patterns", "N", type=float, metavar="X", help="The number of patterns.")
@options.output_format
def capacity(style: str | None, **given: float | None) -> None:
    """Solve the paper's equation of connectivity.

    Give three of the four figures in `C*D = F*N`, and it works out the fourth.
    `minicolumn info --connectivity` shows them for a stored index.

    \b
    Example:
      minicolumn capacity -C 1000 -D 1e5 -F 100
    """
    if list(given.values()).count(None) != 1:
        raise click.UsageError("Give exactly three of -C, -D, -F and -N.")
    show_records([minicolumn.capacity(**given)._asdict()], style)
