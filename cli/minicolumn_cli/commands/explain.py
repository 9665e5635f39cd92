"""The command that shows why an answer came."""

from itertools import islice
from typing import Any

import click

import minicolumn
from minicolumn import ArgumentError, Option
from minicolumn_cli import options
from minicolumn_cli.asking import Rows, rows_argument
from minicolumn_cli.indexes import require_classes, rows_index
from minicolumn_cli.matching import VOTING, estimating, matching, voting
from minicolumn_cli.output import Style, chosen_style, say, show_tables
from minicolumn_cli.reading import reading
from minicolumn_cli.reports import MOST_LINES, UNKNOWN, rounded, show_excerpt, show_heading
from minicolumn_cli.running import Subcommand

_BAR = 20
_MOST_EVIDENCE = 8
_REST = "(the voters and the class sizes)"


@click.command(cls=Subcommand)
@options.database
@rows_argument(required=False)
@options.k(3, "Show the N best rows of each query.")
@click.option("--like", multiple=True, metavar="ID", help="Explain this stored row as if it were new.")
@click.option(
    "--show",
    type=click.Choice(["details", "classes", "evidence", "comparables"]),
    help="Print one part in full. Default: all parts on a terminal, and else the details.",
)
@voting
@estimating
@matching
@options.where
@options.answers
@reading
def explain(
    db: "minicolumn.Database",
    name: str | None,
    rows: Rows | None,
    like: tuple[str, ...],
    show: str | None,
    style: Style,
    **keywords: Any,
) -> None:
    """Show why each row of FILE gets its best rows and its answer.

    For each best row: which features voted, and by how much the others missed. For sets: which elements paired.
    For a number: how each best row's value was adjusted, feature by feature.

    \b
    Examples:
      minicolumn explain forest.db one_row.csv
      minicolumn explain forest.db --like 17 -k 1
    """
    index = rows_index(db, name)
    if show in ("classes", "evidence"):
        require_classes(index, keywords.get("target"), f"--show {show}")
        options.refuse("k", reason=f"with --show {show}, which lists no rows. Use --voters")
    if show == "details" and not (options.given("target", "adjust") or index.info().get("target")):
        options.refuse(*VOTING, reason="with --show details, which leaves the classes out")
    explanation = index.explain(rows, like=like or None, **keywords)
    if show in ("classes", "evidence") and explanation.classes is None:
        raise ArgumentError(
            f"The index {index.name!r} has no labels. Ingest with ", Option("label", "COL"), "."
        )
    if show == "classes" and explanation.classes is not None:
        show_tables([explanation.classes.histograms()], style)
    elif show == "comparables":
        show_tables([explanation.comparables()], style)
    elif show == "evidence":
        if not len(evidence := explanation.evidence()):
            say("There is no evidence to list. It comes from a blend of classes, which only tune saves.")
        show_tables([evidence], style, {"feature": _REST})
    elif show is None and chosen_style(style) == "table":
        _show_explanation(explanation)
    else:
        show_tables([explanation.to_arrow()], style)


def _show_explanation(explanation: "minicolumn.Explanation[minicolumn.Hits]") -> None:
    hits, classes = iter(explanation.hits.to_arrow().to_pylist()), explanation.classes
    comparables = iter(
        explanation.comparables().drop_columns("query").to_pylist() if explanation.estimates else ()
    )
    for query, (name, found) in enumerate(zip(explanation.queries, explanation.hits.found, strict=True)):
        verdict = "" if found else ": no stored row matches"
        if classes is not None and found:
            label = classes.labels[query]
            verdict = f": {UNKNOWN if label is None else label}"
        if (guess := explanation.estimates) is not None and found:
            value, low, high = (rounded(numbers[query]) for numbers in (guess.values, guess.low, guess.high))
            verdict = f": {guess.target} {value}, likely between {low} and {high}"
        show_heading(f"Query {name}{verdict}", first=not query)
        if classes is not None and found:
            _show_histograms(classes, query)
            _show_evidence(explanation.evidence(query).to_pylist())
        if guess is not None:
            show_excerpt(list(islice(comparables, found)), "--show comparables")
        for rank in range(1, found + 1):
            fields = {field: value for field, value in next(hits).items() if field not in ("query", "rank")}
            described = (f"{field} {_plain(value)}" for field, value in fields.items() if value is not None)
            show_heading(f"Rank {rank}: {', '.join(described)}")
            _show_details(explanation.details(query, rank))


def _show_histograms(classes: "minicolumn.Classes", query: int) -> None:
    records = [
        {
            "level": level.level,
            "label": str(label),
            "score": round(score, 3),
            "share": "█" * round(_BAR * score),
        }
        for level in classes.levels
        for label, score in level.histogram(query).items()
    ]
    names = ["label", "score", "share"]
    show_excerpt(records, "--show classes", ["level", *names] if len(classes.levels) > 1 else names)


def _show_evidence(records: list[dict[str, Any]]) -> None:
    if len(records) > 1:
        show_heading(f"What speaks for {records[0]['label']} against {records[0]['against']}")
        records.sort(key=lambda record: -abs(record["log_odds"]))
        show_excerpt(records, "--show evidence", ["feature", "log_odds"], {"feature": _REST}, _MOST_EVIDENCE)


def _show_details(records: list[dict[str, Any]]) -> None:
    """Print how one hit compares. If the lines are too many, those that matter most come first."""
    if len(records) > MOST_LINES and "adjustment" in records[0]:
        records.sort(key=lambda record: -abs(record["adjustment"]))
    elif len(records) > MOST_LINES:
        records.sort(key=lambda each: (each.get("voted"), -each.get("adds", each.get("weight", 1))))
    blanks = dict.fromkeys(["query_value", "stored_value"], "(missing)" if "feature" in records[0] else "")
    dull = {"weight"} if all(record.get("weight") == 1 for record in records) else set()
    names = [name for name in records[0] if name not in dull]
    if "voted" in names:
        for record in records[:MOST_LINES]:
            record["voted"] = "yes" if record["voted"] else "no"
    show_excerpt(records, "--show details", names, blanks)


def _plain(value: object) -> str:
    if isinstance(value, list):
        return " + ".join(map(str, value))
    return str(round(value, 4) if isinstance(value, float) else value)[:60]
