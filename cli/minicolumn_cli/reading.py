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
                help="Read the file as csv, jsonl, json, parquet, xlsx, npy, arff or libsvm.",
            ),
            click.option(
                "--delimiter", metavar="CHAR", help="Split cells at this character, or at tab or space."
            ),
            click.option(
                "--quote",
                metavar="CHAR",
                help="Take this as the mark around cells. Give none if quote marks are plain text.",
            ),
            click.option(
                "--escape",
                metavar="CHAR",
                help="Take this as the mark that makes a quote or delimiter plain text, or give none.",
            ),
            click.option(
                "--encoding",
                metavar="NAME",
                help="Read the text in this encoding, such as utf-8, utf-16 or cp1252.",
            ),
            click.option(
                "--header/--no-header", default=None, help="Say whether the first line names the columns."
            ),
            click.option(
                "--row-names/--no-row-names",
                default=None,
                help="If the header is one name short, say whether it is the first column that has no name.",
            ),
            click.option("--skip", type=click.IntRange(0), metavar="N", help="Skip N lines above the table."),
            click.option("--decimal", type=click.Choice([".", ","]), help="Take this as the decimal mark."),
            click.option(
                "--dates",
                type=click.Choice(["dmy", "mdy"]),
                help="Read 03/04/2026 with the day first (dmy) or the month first (mdy).",
            ),
            click.option(
                "--missing", multiple=True, metavar="TEXT", help="Also take this text for a missing cell."
            ),
            click.option("--sheet", metavar="NAME", help="Read this worksheet of an xlsx file."),
        ],
        run,
        "Flags for reading files",
    )
