"""Explanations, evaluations and tunings as a person reads them on a terminal."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import click

import minicolumn
from minicolumn_cli.output import counted
from minicolumn_cli.terminal import Record, format_table, printable

UNKNOWN = "(unknown)"

_MOST_LINES = 30  # of one table
_MOST_COLUMNS = 12  # of a confusion matrix
_BAR = 20


def show_explanation(explanation: "minicolumn.Explanation") -> None:
    hits, classes = iter(explanation.hits.to_arrow().to_pylist()), explanation.classes
    for query, (name, found) in enumerate(zip(explanation.queries, explanation.hits.found, strict=True)):
        verdict = "" if found else ": no stored row matches"
        if classes is not None and found:
            label = classes.labels[query]
            verdict = f": {UNKNOWN if label is None else label}"
        _heading(f"Query {name}{verdict}", first=not query)
        if classes is not None and found:
            _histograms(classes, query)
        for rank in range(1, found + 1):
            fields = {field: value for field, value in next(hits).items() if field not in ("query", "rank")}
            described = (f"{field} {_plain(value)}" for field, value in fields.items() if value is not None)
            _heading(f"Rank {rank}: {', '.join(described)}")
            _details(explanation.details(query, rank))


def _histograms(classes: "minicolumn.Classes", query: int) -> None:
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
    _table(records, "--show classes", ["level", "label", "score", "share"][len(classes.levels) == 1 :])


def _details(records: list[dict[str, Any]]) -> None:
    if len(records) > _MOST_LINES:
        records.sort(key=lambda record: (record["voted"], -record.get("weight", 1)))
    blanks = dict.fromkeys(["query_value", "stored_value"], "(missing)" if "feature" in records[0] else "")
    dull = {"weight"} if all(record.get("weight") == 1 for record in records) else set()
    names = [name for name in records[0] if name not in dull]
    for record in records[:_MOST_LINES]:
        record["voted"] = "yes" if record["voted"] else "no"
    _table(records, "--show details", names, blanks)


def show_evaluation(result: "minicolumn.Evaluation") -> None:
    summary = result.summary()
    _fields(
        {
            "Protocol": result.protocol,
            "Rows": f"{result.rows:,}"
            + f", and {result.unlabelled:,} with no label" * bool(result.unlabelled),
            "Accuracy": f"{result.accuracy:.2%} (always the commonest class: {summary['baseline']:.2%})",
            "Unknown": f"{counted(result.unknown)}, which count as wrong" if result.unknown else "0",
            "Duplicates": f"{result.duplicates:.2%} of the rows have an exact duplicate in the index",
        }
    )
    classes = [_with_text(record, "label") for record in result.class_table().to_pylist()]
    for record, name in product(classes, ("precision", "recall")):
        record[name] = f"{'-' if record[name] is None else format(record[name], '.1%'):>{len(name)}}"
    if len(classes) > _MOST_LINES:
        classes.sort(key=lambda record: -record["rows"])
    click.echo()
    _table(classes, "--show classes")
    pairs = [_with_text(record, "label", "predicted") for record in result.confusion_table().to_pylist()]
    if len(classes) <= _MOST_COLUMNS:
        _matrix([record["label"] for record in classes], pairs, result.unknown > 0)
    elif mistakes := [pair for pair in pairs if pair["label"] != pair["predicted"]]:
        _heading("The commonest mistakes")
        _table(sorted(mistakes, key=lambda pair: -pair["rows"]), "--show confusion", most=10)


def _matrix(labels: list[str], pairs: Sequence[Record], unknown: bool) -> None:
    corner, answers = "true \\ predicted", labels + [UNKNOWN] * unknown
    lines = {label: {corner: label} | dict.fromkeys(answers, 0) for label in labels}
    for pair in pairs:
        lines[pair["label"]][pair["predicted"]] = pair["rows"]
    click.echo(f"\n{format_table(list(lines.values()), [corner, *answers])}")


def show_tuning(result: "minicolumn.Tuning") -> None:
    gain = 100 * (result.tuned_accuracy - result.plain_accuracy)
    _fields(
        {
            "Protocol": result.protocol,
            "Rows": f"{result.rows:,}, tested with settings that were chosen without them",
            "Accuracy": f"{result.plain_accuracy:.2%} plain, {result.tuned_accuracy:.2%} tuned",
            "Gain": f"{gain:+.2f} points, with a standard error of {100 * result.standard_error:.2f}",
            "Duplicates": f"{result.duplicates:.2%} of the rows have an exact duplicate in the index",
        }
    )
    click.echo()
    show_defaults(result.radius, result.voters, result.vote_by, result.weights)


def show_defaults(radius: float, voters: int, vote_by: str, weights: Mapping[str, int]) -> None:
    by_weight = defaultdict(list)
    for name, weight in weights.items():
        by_weight[weight].append(name)
    fields = {"Radius": f"{radius:g}", "Voters": f"{voters}, by {vote_by}"}
    for weight, names in sorted(by_weight.items(), reverse=True):
        listed = ", ".join(names[:4]) + f" and {len(names) - 4:,} more" * (len(names) > 4)
        fields[f"Weight {weight}"] = listed if len(by_weight) > 1 else "all features"
    _fields(fields)


def _fields(fields: Mapping[str, str]) -> None:
    for name, text in fields.items():
        click.echo(f"{click.style(f'{name:<10}', bold=True)}  {printable(text)}")


def _heading(text: str, first: bool = False) -> None:
    click.echo("\n" * (not first) + click.style(printable(text), bold=True))


def _table(
    records: Sequence[Record],
    flag: str,
    names: Sequence[str] = (),
    blanks: Mapping[str, str] | None = None,
    most: int = _MOST_LINES,
) -> None:
    if records:
        click.echo(format_table(records[:most], names or list(records[0]), blanks))
    if len(records) > most:
        click.echo(f"… and {len(records) - most:,} more; {flag} lists all.")


def _plain(value: Any) -> str:
    if isinstance(value, list):
        return " + ".join(map(str, value))
    return str(round(value, 4) if isinstance(value, float) else value)[:60]


def _with_text(record: Record, *names: str) -> dict[str, Any]:
    return {**record, **{name: UNKNOWN if record[name] is None else str(record[name]) for name in names}}
