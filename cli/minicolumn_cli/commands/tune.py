"""The command that chooses an index's default settings."""

from dataclasses import asdict
from typing import Literal

import click

import minicolumn
from minicolumn import Call, Option
from minicolumn_cli import hints, options
from minicolumn_cli.commands.defaults import show_defaults
from minicolumn_cli.indexes import vectors_index
from minicolumn_cli.output import chosen_style, say, show_records
from minicolumn_cli.progress import Bar
from minicolumn_cli.reports import rounded, show_fields
from minicolumn_cli.running import Subcommand


@click.command(cls=Subcommand)
@options.database
@click.option(
    "--metric",
    type=click.Choice(["accuracy", "balanced", "auc", "rmse", "mae"]),
    help="What to improve. Default: accuracy, auc if one of two classes is rare, and rmse for a target.",
)
@click.option("--measure", type=click.Choice(["votes", "l1", "l2"]), help="Try only this way of ranking.")
@click.option("--no-adjust", "adjust", flag_value=False, default=True, help="Fit no curves and no blend.")
@options.group
@options.split_by
@click.option(
    "--sample", type=click.IntRange(1), metavar="N", help="Rows to try settings on. Default: up to 8,000."
)
@click.option("--dry-run", is_flag=True, help="Report, but save nothing.")
@options.where
@options.output_format
def tune(
    db: "minicolumn.Database",
    name: str | None,
    metric: Literal["accuracy", "balanced", "auc", "rmse", "mae"] | None,
    measure: Literal["votes", "l1", "l2"] | None,
    adjust: bool,
    group: str | None,
    split_by: str | None,
    sample: int | None,
    dry_run: bool,
    where: tuple[str, ...],
    style: str | None,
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
        result = vectors_index(db, name).tune(
            metric=metric,
            measure=measure,
            adjust=adjust,
            group=group,
            split_by=split_by,
            sample=sample,
            where=where,
            save=not dry_run,
            progress=bar,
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
