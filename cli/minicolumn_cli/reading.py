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
                help="csv, jsonl, json, parquet, xlsx, npy, arff or libsvm.",
            ),
            click.option("--delimiter", metavar="CHAR", help="Between cells: one character, tab or space."),
            click.option(
                "--quote", metavar="CHAR", help="Around cells, or none where quote marks are plain text."
            ),
            click.option(
                "--escape", metavar="CHAR", help="Before a quote or delimiter that is plain text, or none."
            ),
            click.option("--encoding", metavar="NAME", help="Such as utf-8, utf-16 or cp1252."),
            click.option(
                "--header/--no-header", default=None, help="Whether the first line names the columns."
            ),
            click.option(
                "--row-names/--no-row-names",
                default=None,
                help="Whether a header that is one name short leaves out the first column or the last.",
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
