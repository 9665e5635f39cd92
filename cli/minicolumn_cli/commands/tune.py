"""The command that chooses an index's default settings."""

from dataclasses import asdict
from typing import Any

import click

import minicolumn
from minicolumn import Call, Option
from minicolumn_cli import hints, options
from minicolumn_cli.commands.defaults import show_defaults
from minicolumn_cli.indexes import vectors_index
from minicolumn_cli.matching import MEASURES
from minicolumn_cli.output import chosen_style, say, show_records
from minicolumn_cli.progress import Bar
from minicolumn_cli.reports import rounded, show_fields
from minicolumn_cli.running import Subcommand


@click.command(cls=Subcommand)
@options.database
@options.keyword(
    "--metric",
    type=click.Choice(["accuracy", "balanced", "auc", "rmse", "mae"]),
    help="Improve this figure. Default: accuracy, auc if one of two classes is rare, and rmse for a target.",
)
@options.keyword("--measure", type=MEASURES, help="Try only this way of ranking.")
@options.keyword("--no-adjust", "adjust", flag_value=False, help="Fit no curves and no blend.")
@options.group
@options.split_by
@options.keyword(
    "--sample", type=click.IntRange(1), metavar="N", help="Try settings on N rows. Default: up to 8,000."
)
@click.option("--dry-run", is_flag=True, help="Report, but save nothing.")
@options.where
@options.output_format
def tune(
    db: "minicolumn.Database", name: str | None, dry_run: bool, style: str | None, **keywords: Any
) -> None:
    """Fit weights and adjustments, and save them as defaults.

    The plain defaults stay unless others do better on held-out rows. Nothing is rebuilt, and new rows still
    count at once.

    \b
    Examples:
      minicolumn tune forest.db
      minicolumn tune flights.db --metric auc --split-by date
    """
    with Bar("steps") as bar:
        result = vectors_index(db, name, "be tuned").tune(save=not dry_run, progress=bar, **keywords)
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
        say("No setting did clearly better, so the index has the plain defaults.")


def _show_tuning(result: "minicolumn.Tuning") -> None:
    fields = {
        "Protocol": result.protocol,
        "Rows": f"{result.rows:,}, tested with settings that were chosen without them",
    }
    gain, error = result.tuned_score - result.plain_score, result.standard_error
    if result.plain_accuracy is None:
        fields[result.metric.upper()] = (
            f"{rounded(result.plain_score)} plain, {rounded(result.tuned_score)} tuned"
        )
        fields["Gain"] = f"{rounded(0 - gain)}, with a standard error of {rounded(error)}"
    else:
        fields["Accuracy"] = f"{result.plain_accuracy:.2%} plain, {result.tuned_accuracy:.2%} tuned"
        if result.metric == "auc":
            fields["AUC"] = f"{result.plain_score:.4f} plain, {result.tuned_score:.4f} tuned"
            fields["Gain"] = f"{gain:+.4f} in AUC, with a standard error of {error:.4f}"
        else:
            if result.metric == "balanced":
                fields["Balanced"] = f"{result.plain_score:.2%} plain, {result.tuned_score:.2%} tuned"
            fields["Gain"] = f"{100 * gain:+.2f} points, with a standard error of {100 * error:.2f}"
    fields["Duplicates"] = f"{result.duplicates:.2%} of the rows have an exact duplicate in the index"
    show_fields(fields)
    click.echo()
    show_defaults(asdict(result))
