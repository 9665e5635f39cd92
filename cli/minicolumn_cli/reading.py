"""The flags that overrule what is detected about a file."""

from dataclasses import fields
from functools import wraps
from typing import Any

import click

import minicolumn
from minicolumn_cli.options import Command, stacked


def reading(command: Command) -> Command:
    """Flags that overrule what is detected about a file. The command gets `read`."""

    @wraps(command)
    def run(**values: Any) -> Any:
        given = {field.name: values.pop(field.name) for field in fields(minicolumn.ReadOptions)}
        return command(read=minicolumn.ReadOptions(**given), **values)

    return stacked(
        [
            click.option(
                "--input-format",
                "file_format",
                metavar="KIND",
                help="csv, jsonl, json, parquet, xlsx or npy.",
            ),
            click.option("--delimiter", metavar="CHAR", help="Between cells: one character, tab or space."),
            click.option("--encoding", metavar="NAME", help="Such as utf-8, utf-16 or cp1252."),
            click.option(
                "--header/--no-header", default=None, help="Whether the first line names the columns."
            ),
            click.option("--skip", type=click.IntRange(0), metavar="N", help="Lines above the table."),
            click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
            click.option("--dates", type=click.Choice(["dmy", "mdy"]), help="How to read 03/04/2026."),
            click.option(
                "--missing", multiple=True, metavar="TEXT", help="Another spelling of a missing cell."
            ),
            click.option("--sheet", metavar="NAME", help="The worksheet of an xlsx file."),
        ],
        run,
    )
