"""The commands that choose and show an index's default settings."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import asdict

import click

import minicolumn
from minicolumn import Call, Option
from minicolumn_cli import hints, options
from minicolumn_cli.indexes import vectors_index
from minicolumn_cli.output import chosen_style, say, show_records
from minicolumn_cli.progress import Bar
from minicolumn_cli.reports import listed, show_fields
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


@click.command(cls=Subcommand)
@options.database
@click.option("--reset", is_flag=True, help="First go back to the plain defaults.")
@options.output_format
def defaults(db: "minicolumn.Database", name: str | None, reset: bool, style: str | None) -> None:
    """Show or reset the default radius, voters and weights.

    \b
    Example:
      minicolumn defaults forest.db --reset
    """
    current = vectors_index(db, name).defaults(reset=reset)
    if chosen_style(style) == "table":
        _show_defaults(**current)
    else:
        show_records([current], style)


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
    _show_defaults(result.radius, result.voters, result.vote_by, result.weights)


def _show_defaults(radius: float, voters: int, vote_by: str, weights: Mapping[str, float]) -> None:
    by_weight = defaultdict(list)
    for name, weight in weights.items():
        by_weight[weight].append(name)
    fields = {"Radius": f"{radius:g}", "Voters": f"{voters}, by {vote_by}"}
    for weight, names in sorted(by_weight.items(), reverse=True):
        fields[f"Weight {weight:g}"] = listed(names, 4) if len(by_weight) > 1 else "all features"
    show_fields(fields)
