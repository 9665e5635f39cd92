"""The command that measures how good the answers are."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import click

import minicolumn
from minicolumn_cli import hints, options
from minicolumn_cli.indexes import require_classes, rows_index
from minicolumn_cli.matching import estimating, matching, voting
from minicolumn_cli.output import Style, chosen_style, counted, say, show_records, show_tables
from minicolumn_cli.progress import Bar
from minicolumn_cli.reading import reading
from minicolumn_cli.reports import MOST_LINES, UNKNOWN, rounded, show_excerpt, show_fields, show_heading
from minicolumn_cli.running import Subcommand
from minicolumn_cli.terminal import Record, format_table

_MOST_COLUMNS = 12  # of a confusion matrix


@click.command(cls=Subcommand)
@options.database
@click.argument("rows", metavar="[FILE]", required=False, type=options.File)
@options.group
@options.split_by
@options.keyword("--sample", type=click.IntRange(1), metavar="N", help="Test only N of the stored rows.")
@click.option(
    "--plot", metavar="FILE", type=options.File, help="Draw the results in a .png, .svg or .pdf file."
)
@click.option(
    "--show",
    type=click.Choice(["summary", "classes", "confusion", "risks"]),
    help="Print one part in full. Default: all parts on a terminal, and else the summary.",
)
@voting
@options.level
@estimating
@matching
@options.where
@options.answers
@reading
def evaluate(
    db: "minicolumn.Database",
    name: str | None,
    rows: str | None,
    plot: str | None,
    show: str | None,
    style: Style,
    **keywords: Any,
) -> None:
    """Measure how good the classes or the estimates are.

    FILE has rows with their true label or target. Without it, each stored row is answered without itself.
    For two classes, the report also tells how well the probability of the rarer one ranks the rows.

    Related rows, such as those of one subject, make that look too good. --group holds them out together,
    and --split-by tests the latest rows as if they were still to come.

    \b
    Examples:
      minicolumn evaluate forest.db test.csv --plot confusion.png
      minicolumn evaluate walks.db --group subject --sample 20000
      minicolumn evaluate flights.db --split-by date --positive yes --threshold 0.2
    """
    options.refuse_reading_without(rows)
    index = rows_index(db, name)
    if show not in (None, "summary"):
        require_classes(index, keywords.get("target"), f"--show {show}")
    with Bar() as bar:
        result = index.evaluate(rows, progress=bar, **keywords)
    try:
        if plot is not None:
            result.plot(plot)
    finally:  # a plot that fails must not cost the figures
        if isinstance(result, minicolumn.Evaluation):
            _show_classes(result, show, style)
        else:
            _show_numbers(result, show, style)


def _show_numbers(result: "minicolumn.NumberEvaluation", show: str | None, style: Style) -> None:
    summary = result.summary()
    if show or chosen_style(style) != "table":
        show_records([summary], style)
        return
    covered = UNKNOWN if summary["coverage"] is None else f"{result.coverage:.1%}"
    show_fields(
        {
            "Protocol": result.protocol,
            "Rows": _tested(result, "target"),
            "Mean error": f"{rounded(result.mae)} (always the median: {rounded(summary['baseline'])})",
            "RMSE": rounded(result.rmse),
            "R²": rounded(result.r2),
            "Coverage": f"{covered} of the true values lie in their 80% range",
            "Unknown": _unknown(result.unknown, "are in none of these figures"),
            "Duplicates": f"{result.duplicates:.2%} of the rows have an exact duplicate in the index",
        }
    )


def _show_classes(result: "minicolumn.Evaluation", show: str | None, style: Style) -> None:
    if show == "classes":
        show_tables([result.class_table()], style)
    elif show == "confusion":
        show_tables([result.confusion_table()], style, {"predicted": UNKNOWN})
    elif show == "risks":
        show_tables([result.risk_table()], style)
    elif show is None and chosen_style(style) == "table":
        _show_report(result)
    else:
        show_records([result.summary()], style)
    if result.advice:
        say(hints.worded(*result.advice))


def _show_report(result: "minicolumn.Evaluation") -> None:
    summary, ranking = result.summary(), {}
    if result.auc is not None:
        share = result.risk_table()["precision"][-1].as_py()
        ranking["AUC"] = f"{result.auc:.4f} for the probability of {result.positive!r} (by chance: 0.5)"
        ranking["Precision"] = f"{result.average_precision:.4f} on average (by chance: {share:.4f})"
    show_fields(
        {
            "Protocol": result.protocol,
            "Rows": _tested(result, "label"),
            "Accuracy": f"{result.accuracy:.2%} (always the commonest class: {summary['baseline']:.2%})",
            **ranking,
            "Unknown": _unknown(result.unknown, "count as wrong"),
            "Duplicates": f"{result.duplicates:.2%} of the rows have an exact duplicate in the index",
        }
    )
    if result.advice:  # tables of so many classes would say nothing
        return
    classes = [_with_text(record, "label") for record in result.class_table().to_pylist()]
    for record, name in product(classes, ("precision", "recall")):
        record[name] = f"{'-' if record[name] is None else format(record[name], '.1%'):>{len(name)}}"
    if len(classes) > MOST_LINES:
        classes.sort(key=lambda record: -record["rows"])
    click.echo()
    show_excerpt(classes, "--show classes")
    pairs = [_with_text(record, "label", "predicted") for record in result.confusion_table().to_pylist()]
    if len(classes) <= _MOST_COLUMNS:
        _show_matrix([record["label"] for record in classes], pairs, result.unknown > 0)
    elif mistakes := [pair for pair in pairs if pair["label"] != pair["predicted"]]:
        show_heading("The commonest mistakes")
        show_excerpt(sorted(mistakes, key=lambda pair: -pair["rows"]), "--show confusion", most=10)
    if result.auc is not None:
        show_heading(f"The rows by their probability of {result.positive!r}")
        show_tables([result.risk_table()], "table")


def _tested(result: "minicolumn.Evaluation | minicolumn.NumberEvaluation", role: str) -> str:
    return f"{result.rows:,}" + (f", and {result.unlabelled:,} with no {role}" if result.unlabelled else "")


def _unknown(count: int, consequence: str) -> str:
    return f"{counted(count)}, which {consequence}" if count else "0"


def _show_matrix(labels: list[str], pairs: Sequence[Record], unknown: bool) -> None:
    corner, answers = "true \\ predicted", labels + [UNKNOWN] * unknown
    lines = {label: {corner: label} | dict.fromkeys(answers, 0) for label in labels}
    for pair in pairs:
        lines[pair["label"]][pair["predicted"]] = pair["rows"]
    click.echo(f"\n{format_table(list(lines.values()), [corner, *answers])}")


def _with_text(record: Record, *names: str) -> dict[str, Any]:
    return {**record, **{name: UNKNOWN if record[name] is None else str(record[name]) for name in names}}
