"""Arguments and flags that several commands share. Each group hands the command one ready value."""

from collections.abc import Callable, Iterable
from contextlib import nullcontext
from functools import wraps
from typing import Any

import click

import minicolumn

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]

File = click.Path(allow_dash=True, readable=False)  # for shell completion; the engine reports what is missing


def stacked(decorators: Iterable[Decorator], command: Command) -> Command:
    for decorator in reversed(list(decorators)):
        command = decorator(command)
    return command


def database(command: Command) -> Command:
    """DB and its flags. The command gets `db`, open, and the index's `name` or None."""

    @wraps(command)
    def run(address: str, memory: str | None, threads: int | None, **others: Any) -> Any:
        with minicolumn.connect(address, memory=memory, threads=threads) as db:
            return command(db=db, **others)

    return stacked(
        [
            click.argument("address", metavar="DB", type=File),
            click.option(
                "--index", "name", metavar="NAME", help='The index. Default: "default", or the only one.'
            ),
            click.option(
                "--memory",
                metavar="SIZE",
                envvar="MINICOLUMN_MEMORY",
                help="Budget for cached segments. Default: 4GB.",
            ),
            click.option(
                "--threads", type=click.IntRange(1), metavar="N", help="Threads to use. Default: all cores."
            ),
        ],
        run,
    )


def scheduler(command: Command) -> Command:
    """--scheduler. The command gets `client`, open, or None."""

    @wraps(command)
    def run(scheduler: str | None, **others: Any) -> Any:
        with nullcontext() if scheduler is None else minicolumn.cluster_client(scheduler) as client:
            return command(client=client, **others)

    return click.option("--scheduler", metavar="ADDRESS", help="Run on the workers of this Dask cluster.")(
        run
    )


def require_one(choices: str, first: object, second: object) -> None:
    if bool(first) == bool(second):
        raise click.UsageError(f"Give either {choices}.")


def one_column(flag: str, help: str) -> Decorator:
    """A role that only one column can have. Left to itself, click would take the last and drop the others."""

    def only(context: click.Context, parameter: click.Parameter, names: tuple[str, ...]) -> str | None:
        if len(set(names)) > 1:
            raise click.BadParameter("It takes one column. Use --keep for the others.")
        return names[0] if names else None

    return click.option(flag, metavar="COL", multiple=True, callback=only, help=help)


def rows_index(db: "minicolumn.Database", name: str | None) -> Any:
    """An index of vectors or sets."""
    index = db.index(name)
    if index.kind == "mac":
        raise minicolumn.ArgumentError(f"{index.name!r} is a mac. See `minicolumn mac --help`.")
    return index


def _number(text: str, flag: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise click.BadParameter(f"{text!r} is not a number.", param_hint=flag) from None


def _by_column(pairs: Iterable[str], flag: str) -> dict[str, float]:
    split = [pair.rpartition("=") for pair in pairs]
    if not all(name for name, _, _ in split):
        raise click.BadParameter("Write each as COL=NUMBER.", param_hint=flag)
    return {name: _number(value, flag) for name, _, value in split}


def matching(command: Command) -> Command:
    """Flags that say what matches. The command gets `matching`, the keywords for those that were given."""

    @wraps(command)
    def run(radius: float | None, within: tuple[str, ...], weight: tuple[str, ...], **others: Any) -> Any:
        given: dict[str, Any] = {} if radius is None else {"radius": radius}
        if any("=" in text for text in within):
            given["within"] = _by_column(within, "--within")
        elif within:
            sizes = [_number(text, "--within") for text in within]
            given["within"] = sizes if len(sizes) > 1 else sizes[0]
        if weight:
            given["weights"] = _by_column(weight, "--weight")
        if others.pop("no_inhibition"):
            given["inhibition"] = False
        if (items := others.pop("items")) is not None:
            given["items"] = items
        return command(matching=given, **others)

    return stacked(
        [
            click.option(
                "--radius",
                type=float,
                metavar="X",
                help="A feature votes within X spreads. Default: 1, or as tuned.",
            ),
            click.option(
                "--within",
                multiple=True,
                metavar="[COL=]X",
                help="The same in the data's own units; wins over --radius. Sets take several.",
            ),
            click.option(
                "--weight", multiple=True, metavar="COL=N", help="A feature's weight; 0 switches it off."
            ),
            click.option(
                "--no-inhibition", is_flag=True, help="Sets: count all pairs, not one for each element."
            ),
            click.option(
                "--items", metavar="COL", help="Sets: the column of elements, if not the index's own."
            ),
        ],
        run,
    )


class Voters(click.types.StringParamType):
    name = "N|top"

    def convert(self, value: Any, parameter: click.Parameter | None, context: click.Context | None) -> Any:
        return value if value == "top" else click.IntRange(1).convert(value, parameter, context)


voters = click.option(
    "--voters",
    type=Voters(),
    help='Best rows that vote, or "top" for those tied for most votes. Default: 15, or as tuned.',
)
vote_by = click.option(
    "--vote-by",
    type=click.Choice(["rank", "distance"]),
    help="A voter's weight is 1/rank or 1/distance². Default: rank, or as tuned.",
)
min_votes = click.option(
    "--min-votes",
    type=float,
    metavar="N",
    help="Unknown if the best row has fewer votes (sets: a lower score).",
)
level = click.option(
    "--level",
    type=click.IntRange(1),
    default=1,
    metavar="N",
    help="1 for labels, 2 for their parents, and so on.",
)
where = click.option(
    "--where", multiple=True, metavar="COND", help="Only rows with COL=X; also != < <= > >= and 'COL in A,B'."
)
output_format = click.option(
    "--format",
    "style",
    type=click.Choice(["table", "csv", "jsonl"]),
    help="Default: a table on a terminal, CSV in a pipe.",
)
