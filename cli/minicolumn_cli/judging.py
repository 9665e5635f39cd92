"""The commands that show why an answer came, how good the answers are, and that improve them."""

from typing import Any

import click

import minicolumn
from minicolumn_cli import options, reports
from minicolumn_cli.output import chosen_style, say, show_records, show_tables
from minicolumn_cli.progress import Bar
from minicolumn_cli.reading import reading

group = click.option("--group", metavar="COL", help="Hold out all rows with the same COL, such as a subject.")


@click.command()
@options.database
@click.argument("file", required=False, type=options.File)
@click.option("-k", type=click.IntRange(1), default=3, metavar="N", help="Rows for each query. Default: 3.")
@click.option("--like", multiple=True, metavar="ID", help="Explain this stored row as if it were new.")
@click.option(
    "--show",
    type=click.Choice(["details", "classes"]),
    help="One part, in full. Default: both on a terminal, else details.",
)
@options.voters
@options.vote_by
@options.min_votes
@options.matching
@options.where
@options.output_format
@reading
def explain(
    db: "minicolumn.Database",
    name: str | None,
    file: str | None,
    like: tuple[str, ...],
    show: str | None,
    matching: dict[str, Any],
    style: str | None,
    **settings: Any,
) -> None:
    """Show why each row of FILE gets its best rows and its class.

    For each best row: which features voted, and by how much the others missed. For sets: which elements paired.

    \b
    Examples:
      minicolumn explain forest.db one_row.csv
      minicolumn explain forest.db --like 17 -k 1
    """
    options.require_one("FILE or --like ID", file, like)
    index = options.rows_index(db, name)
    explanation = index.explain(file, like=like or None, **settings, **matching)
    if show == "classes":
        if explanation.classes is None:
            raise minicolumn.ArgumentError(
                f"The index {index.name!r} has no labels. Ingest with --label COL."
            )
        show_tables([explanation.classes.histograms()], style)
    elif show is None and chosen_style(style) == "table":
        reports.show_explanation(explanation)
    else:
        show_tables([explanation.to_arrow()], style)


@click.command()
@options.database
@click.argument("file", required=False, type=options.File)
@group
@click.option("--sample", type=click.IntRange(1), metavar="N", help="Test only N of the stored rows.")
@click.option(
    "--plot", metavar="FILE", type=options.File, help="Draw the confusion matrix: .png, .svg, .pdf."
)
@click.option(
    "--show",
    type=click.Choice(["summary", "classes", "confusion"]),
    help="One part, in full. Default: all on a terminal, else the summary.",
)
@options.voters
@options.vote_by
@options.min_votes
@options.level
@options.matching
@options.where
@options.output_format
@reading
def evaluate(
    db: "minicolumn.Database",
    name: str | None,
    file: str | None,
    plot: str | None,
    show: str | None,
    matching: dict[str, Any],
    style: str | None,
    **settings: Any,
) -> None:
    """Measure accuracy on a labelled FILE, or on the stored rows.

    Without FILE, each stored row is classified without itself.

    Related rows, such as those of one subject, make that look too good. --group holds them out together.

    \b
    Examples:
      minicolumn evaluate forest.db test.csv --plot confusion.png
      minicolumn evaluate walks.db --group subject --sample 20000
    """
    with Bar() as bar:
        result = options.rows_index(db, name).evaluate(file, progress=bar, **settings, **matching)
    try:
        if plot:
            result.plot(plot)
    finally:  # a plot that fails must not cost the figures
        _show_evaluation(result, show, style)


def _show_evaluation(result: "minicolumn.Evaluation", show: str | None, style: str | None) -> None:
    if show == "classes":
        show_tables([result.class_table()], style)
    elif show == "confusion":
        show_tables([result.confusion_table()], style, {"predicted": reports.UNKNOWN})
    elif show is None and chosen_style(style) == "table":
        reports.show_evaluation(result)
    else:
        show_records([result.summary()], style)


@click.command()
@options.database
@group
@click.option(
    "--sample", type=click.IntRange(1), metavar="N", help="Rows to try settings on. Default: up to 16,000."
)
@click.option("--dry-run", is_flag=True, help="Report, but save nothing.")
@options.where
@options.output_format
def tune(
    db: "minicolumn.Database", name: str | None, dry_run: bool, style: str | None, **settings: Any
) -> None:
    """Pick radius, voters and weights, and save them as defaults.

    The plain defaults stay unless the gain on held-out rows is beyond noise. Nothing is rebuilt.

    \b
    Example:
      minicolumn tune forest.db
    """
    with Bar("steps") as bar:
        result = _vectors(db, name).tune(save=not dry_run, progress=bar, **settings)
    if chosen_style(style) == "table":
        reports.show_tuning(result)
    else:
        show_records([vars(result)], style)
    if dry_run:
        say("Nothing was saved.")
    elif result.improved:
        say("Saved as the index's defaults. `minicolumn defaults DB --reset` undoes that.")
    else:
        say("There is no gain beyond noise, so the index has the plain defaults.")


@click.command()
@options.database
@click.option("--reset", is_flag=True, help="First go back to the plain defaults.")
@options.output_format
def defaults(db: "minicolumn.Database", name: str | None, reset: bool, style: str | None) -> None:
    """Show or reset the default radius, voters and weights.

    \b
    Example:
      minicolumn defaults forest.db --reset
    """
    current = _vectors(db, name).defaults(reset=reset)
    if chosen_style(style) == "table":
        reports.show_defaults(**current)
    else:
        show_records([current], style)


def _vectors(db: "minicolumn.Database", name: str | None) -> Any:
    index = db.index(name)
    if index.kind != "vectors":
        raise minicolumn.ArgumentError(
            f"Only an index of vectors can be tuned, and {index.name!r} is of the kind {index.kind!r}. "
            "Name another with --index."
        )
    return index
