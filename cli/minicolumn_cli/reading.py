"""The flags that overrule what is detected about a file."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import fields
from functools import wraps
from typing import Any

import click

import minicolumn
from minicolumn_cli import hints
from minicolumn_cli.options import Command, flags
from minicolumn_cli.output import say, show_records


@contextmanager
def _errors_as_records() -> Iterator[None]:
    """In JSON Lines, answer a bad line of standard input with its error, and fail only at the end.

    CSV has no place for an error, and a program that waits for a line would wait for ever.
    """
    params, has_failed = click.get_current_context().params, False

    def report(error: minicolumn.InputError) -> None:
        nonlocal has_failed
        has_failed, message = True, hints.worded(*error.parts)
        say(f"Error: {message}")
        show_records([{"error": message}], "jsonl")

    is_piped = "-" in params.values() or ("-",) in params.values()
    is_json = params.get("nested") or params.get("style") == "jsonl"
    with minicolumn.reporting_bad_lines(report) if is_piped and is_json else nullcontext():
        yield
    if has_failed:
        raise click.exceptions.Exit(1)


def reading(command: Command) -> Command:
    """Flags that overrule what is detected about a file. The command gets `read`."""

    @wraps(command)
    def run(**values: Any) -> Any:
        given = {field.name: values.pop(field.name) for field in fields(minicolumn.ReadOptions)}
        with _errors_as_records():
            return command(read=minicolumn.ReadOptions(**given), **values)

    return flags(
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
        section="Flags for reading files",
    )(run)
