"""The command that describes a database's indexes."""

from collections.abc import Mapping, Sequence

import click

import minicolumn
from minicolumn_cli import options
from minicolumn_cli.indexes import rows_index
from minicolumn_cli.output import chosen_style, show_records
from minicolumn_cli.reports import show_excerpt, show_fields
from minicolumn_cli.running import Subcommand
from minicolumn_cli.terminal import Record, format_table

_OVERVIEW = ("name", "kind", "rows", "features", "label", "target", "id")
_CONNECTIVITY = ("C", "D", "F", "N")


@click.command(cls=Subcommand)
@options.database
@click.option(
    "--show",
    type=click.Choice(["indexes", "columns", "sizes"]),
    help="Print one part in full. Default: an overview on a terminal, and else the indexes.",
)
@click.option(
    "--connectivity",
    is_flag=True,
    help="Add the paper's figures: columns (C), their density (D), pattern size (F) and patterns (N).",
)
@click.option(
    "--plot", metavar="FILE", type=options.File, help="Draw the density in a .png, .svg or .pdf file."
)
@options.output_format
def info(
    db: "minicolumn.Database",
    name: str | None,
    show: str | None,
    connectivity: bool,
    plot: str | None,
    style: str | None,
) -> None:
    """List the indexes, or show one's columns and size.

    \b
    Examples:
      minicolumn info forest.db
      minicolumn info shop.db --index items --show columns --format csv
    """
    if show in ("columns", "sizes"):
        options.refuse("connectivity", reason=f"with --show {show}")
    records = [
        {field: value for field, value in record.items() if connectivity or field not in _CONNECTIVITY}
        for record in db.info(name, plot)
    ]
    if connectivity and records and all(record["kind"] == "mac" for record in records):
        options.refuse("connectivity", reason="on a mac, which has no postings")
    if show == "columns":
        show_records(_columns(rows_index(db, name)), style, ["column", "role", "kind", "spread", "weight"])
    elif show == "sizes":
        sizes = [{"name": record["name"], **db[record["name"]].sizes()._asdict()} for record in records]
        show_records(sizes, style, ["name", "disk_bytes", "memory_bytes"])
    elif show is None and len(records) == 1 and chosen_style(style) == "table":
        _show_index(db[records[0]["name"]], records[0])
    elif show is None and chosen_style(style) == "table":
        click.echo(format_table(records, _filled([*_OVERVIEW, *_CONNECTIVITY], records) or _OVERVIEW))
    else:
        show_records(records, style, ["name", "kind", "rows", "segments"])


def _show_index(index: "minicolumn.Vectors | minicolumn.Sets | minicolumn.Mac", record: Record) -> None:
    sizes = index.sizes()
    fields = {
        field[0].upper() + field[1:].replace("_", " "): _text(value)
        for field, value in record.items()
        if value is not None and (field, index.kind) != ("segments", "mac")
    }
    fields["On disk"] = f"about {_bytes(sizes.disk_bytes)}"
    fields["In memory"] = f"about {_bytes(sizes.memory_bytes)} when all of it is loaded"
    show_fields(fields)
    if index.kind != "mac" and (columns := _columns(index)):
        click.echo()
        show_excerpt(columns, "--show columns", _filled(list(columns[0]), columns))


def _filled(names: Sequence[str], records: Sequence[Record]) -> list[str]:
    """Give the names of those fields that any record has a value for."""
    return [name for name in names if any(record.get(name) is not None for record in records)]


def _columns(index: "minicolumn.Vectors | minicolumn.Sets") -> list[Mapping[str, object]]:
    features = {feature.name: feature for feature in index.features} if index.kind == "vectors" else {}
    return [
        {
            "column": column.name,
            "role": column.role,
            "kind": column.kind,
            "spread": features[column.name].spread if column.name in features else None,
            "weight": features[column.name].weight if column.name in features else None,
        }
        for column in index.columns
    ]


def _text(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float):
        return f"{round(value, 4):,}"
    return str(value)


def _bytes(count: int) -> str:
    """Give a size in the units that --memory takes."""
    size, unit = (1e9, "GB") if count >= 1e9 else (1e6, "MB") if count >= 1e6 else (1e3, "kB")
    return f"{count / size:,.{1 if count < 10 * size else 0}f} {unit}"
