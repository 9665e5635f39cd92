"""The command that chooses an index's default settings."""

from dataclasses import asdict

import click

import minicolumn
from minicolumn import Call, Option
from minicolumn_cli import hints, options
from minicolumn_cli.commands.defaults import show_defaults
from minicolumn_cli.indexes import vectors_index
from minicolumn_cli.output import chosen_style, say, show_records
from minicolumn_cli.progress import Bar
from minicolumn_cli.reports import show_fields
from minicolumn_cli.running import Subcommand


@click.command(cls=Subcommand)
@options.database
@options.group
@click.option(
    "--sample", type=click.IntRange(1), metavar="N", help="Rows to try settings on. Default: up to 16,000."
)
@click.option("--dry-run", is_flag=True, help="Report, but save nothing.")
@options.where
@options.output_format
def tune(
    db: "minicolumn.Database",
    name: str | None,
    group: str | None,
    sample: int | None,
    dry_run: bool,
    where: tuple[str, ...],
    style: str | None,
) -> None:
    """Pick radius, voters and weights, and save them as defaults.

    The plain defaults stay unless the gain on held-out rows is beyond noise. Nothing is rebuilt.

    \b
    Example:
      minicolumn tune forest.db
    """
    with Bar("steps") as bar:
        result = vectors_index(db, name).tune(
            group=group, sample=sample, where=where, save=not dry_run, progress=bar
        )
    if chosen_style(style) == "table":
        _show_tuning(result)
    else:
        show_records([asdict(result)], style)
    if dry_run:
        say("Nothing was saved.")
    elif result.improved:
        undoing = Call("defaults", options=(Option("reset", True),))
        say(hints.worded("Saved as the index's defaults. ", undoing, " undoes that."))
    else:
        say("There is no gain beyond noise, so the index has the plain defaults.")


def _show_tuning(result: "minicolumn.Tuning") -> None:
    gain = 100 * (result.tuned_accuracy - result.plain_accuracy)
    show_fields(
        {
            "Protocol": result.protocol,
            "Rows": f"{result.rows:,}, tested with settings that were chosen without them",
            "Accuracy": f"{result.plain_accuracy:.2%} plain, {result.tuned_accuracy:.2%} tuned",
            "Gain": f"{gain:+.2f} points, with a standard error of {100 * result.standard_error:.2f}",
            "Duplicates": f"{result.duplicates:.2%} of the rows have an exact duplicate in the index",
        }
    )
    click.echo()
    show_defaults(asdict(result))
