"""The pieces of the reports that a person reads on a terminal."""

from collections.abc import Mapping, Sequence

import click

from minicolumn_cli.terminal import Record, format_table, printable

UNKNOWN = "(unknown)"
MOST_LINES = 30  # of one table


def show_fields(fields: Mapping[str, str]) -> None:
    width = max(10, *map(len, fields))
    for name, text in fields.items():
        click.echo(f"{click.style(f'{name:<{width}}', bold=True)}  {printable(text)}")


def show_heading(text: str, first: bool = False) -> None:
    click.echo("\n" * (not first) + click.style(printable(text), bold=True))


def show_excerpt(
    records: Sequence[Record],
    flag: str,
    names: Sequence[str] = (),
    blanks: Mapping[str, str] | None = None,
    most: int = MOST_LINES,
) -> None:
    """Print the first records as a table, and name the flag that lists the others too."""
    if records:
        click.echo(format_table(records[:most], names or list(records[0]), blanks))
    if len(records) > most:
        click.echo(f"… and {len(records) - most:,} more; {flag} lists all.")


def rounded(number: float | None) -> str:
    """Give an amount with at least four digits, and with no exponent unless it is extreme."""
    if number is None or number != number:
        return UNKNOWN
    return f"{number:,.0f}" if 1000 <= abs(number) < 1e15 else f"{number:.4g}"


def listed(names: Sequence[str], most: int) -> str:
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)
