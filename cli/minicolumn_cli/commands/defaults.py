"""The command that shows and sets an index's default settings."""

from collections import defaultdict
from typing import Any

import click

import minicolumn
from minicolumn_cli import options
from minicolumn_cli.indexes import vectors_index
from minicolumn_cli.matching import MEASURES, by_column
from minicolumn_cli.output import chosen_style, say, show_records
from minicolumn_cli.reports import listed, show_fields
from minicolumn_cli.running import Subcommand
from minicolumn_cli.terminal import Record

_MOST_WEIGHTS = 17  # as many as votes can have


@click.command(cls=Subcommand)
@options.database
@options.keyword("--measure", type=MEASURES, help="Set how stored rows are ranked.")
@options.keyword(
    "--radius", type=float, metavar="X", help="Set within how many spreads a feature gives its vote."
)
@options.keyword(
    "--weight",
    "weights",
    multiple=True,
    metavar="COL=X",
    callback=by_column,
    help="Set a feature's weight. The other features keep theirs.",
)
@click.option("--reset", is_flag=True, help="Go back to the plain defaults first, which undoes tune.")
@options.output_format
def defaults(
    db: "minicolumn.Database", name: str | None, reset: bool, style: str | None, **keywords: Any
) -> None:
    """Show or set the options that apply where a query gives none.

    They are stored in the index, so they apply to everybody who uses it. Nothing is rebuilt. Setting one
    removes any adjustments that tune fitted, since those suit only the settings that tune chose.

    \b
    Examples:
      minicolumn defaults homes.db --measure l1 --weight area=3 --weight pool=0
      minicolumn defaults homes.db --reset
    """
    index = vectors_index(db, name, "have defaults")
    before = set(index.defaults()["adjustments"])
    current = index.defaults(reset=reset, **keywords)
    if chosen_style(style) == "table":
        show_defaults(current)
    else:
        show_records([current], style)
    if before - set(current["adjustments"]) and not reset:
        say("The adjustments that tune had fitted were for the old settings, so they are gone.")


def show_defaults(settings: Record) -> None:
    by_weight = defaultdict(list)
    for name, weight in settings["weights"].items():
        by_weight[weight].append(name)
    measure = settings.get("measure", "votes")
    fields = {"Measure": measure} | ({"Radius": f"{settings['radius']:g}"} if measure == "votes" else {})
    fields["Voters"] = f"{settings['voters']}, by {settings['vote_by']}"
    if settings["adjustments"]:
        fields["Adjusted"] = f"by {' and '.join(settings['adjustments'])}"
    ranked, lighter = sorted(by_weight.items(), reverse=True), {}
    if len(ranked) > _MOST_WEIGHTS:
        ranked, rest = ranked[:_MOST_WEIGHTS], [name for _, names in ranked[_MOST_WEIGHTS:] for name in names]
        lighter = {"Lighter": listed(rest, 4)}
    for weight, names in ranked:
        fields[f"Weight {weight:g}"] = listed(names, 4) if len(by_weight) > 1 else "all features"
    show_fields(fields | lighter)
