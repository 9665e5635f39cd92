"""The flags that say which stored rows match a query, and how its class is chosen among them."""

from collections.abc import Iterable
from functools import wraps
from typing import Any, Literal, TypedDict, get_args

import click

from minicolumn_cli.options import Command, refuse, stacked

# Only the keywords that were given, since each kind of index refuses those of the other.
Matching = dict[str, Any]
Estimating = dict[str, Any]
VoteBy = Literal["rank", "sqrt_rank", "distance"]


class Voting(TypedDict):
    """The keywords of `classify` that `explain` and `evaluate` share."""

    voters: int | Literal["top"] | None
    vote_by: VoteBy | None
    min_votes: float | None
    positive: str | None
    threshold: float | None


vote_by = click.option(
    "--vote-by",
    type=click.Choice(get_args(VoteBy)),
    help="Weigh each voter by 1/rank, 1/√rank or 1/distance². Default: rank for a class and sqrt_rank for a number, "
    "or the index's own.",
)


def matching(command: Command) -> Command:
    """Add the flags that say what matches. The command gets `matching`."""

    @wraps(command)
    def run(within: tuple[str, ...], weights: tuple[str, ...], **others: Any) -> None:
        values = {name: others.pop(name) for name in ("measure", "scale", "radius", "inhibition", "items")}
        values |= {"within": _tolerances(within), "weights": by_column(weights, "--weight") or None}
        command(matching={name: value for name, value in values.items() if value is not None}, **others)

    return stacked(
        [
            click.option(
                "--measure",
                type=click.Choice(["votes", "l1", "l2"]),
                help="Rank by most votes, or by least L1 or L2 distance. Default: votes, or the index's own.",
            ),
            click.option(
                "--no-scale",
                "scale",
                flag_value=False,
                default=None,
                help="With l1 or l2: measure gaps in the data's own units, not in spreads.",
            ),
            click.option(
                "--radius",
                type=float,
                metavar="X",
                help="Let a feature give its vote within X spreads of the query. Default: 1, or the index's own.",
            ),
            click.option(
                "--within",
                multiple=True,
                metavar="[COL=]X",
                help="Give that tolerance in the data's own units, for one feature or for all. Sets take several.",
            ),
            click.option(
                "--weight",
                "weights",
                multiple=True,
                metavar="COL=X",
                help="Multiply a feature's vote and its distance by X. A weight of 0 switches it off.",
            ),
            click.option(
                "--no-inhibition",
                "inhibition",
                flag_value=False,
                default=None,
                help="For sets: let an element be in any number of pairs.",
            ),
            click.option(
                "--items",
                metavar="COL",
                help="For sets: take the elements from this column, if it has another name than in the index.",
            ),
        ],
        run,
        "Flags for matching",
    )


def cut_offs(command: Command) -> Command:
    """Add the flags that say how well a row has to match, below `matching`, to which they are added."""

    @wraps(command)
    def run(matching: Matching, **others: Any) -> None:
        values = {name: others.pop(name) for name in ("max_distance", "min_votes", "min_score")}
        command(
            matching=matching | {name: value for name, value in values.items() if value is not None}, **others
        )

    return stacked(
        [
            click.option(
                "--max-distance", type=float, metavar="X", help="A row that is further away is no match."
            ),
            click.option("--min-votes", type=float, metavar="N", help="A row with fewer votes is no match."),
            click.option(
                "--min-score", type=float, metavar="X", help="Sets: a set that scores less is no match."
            ),
        ],
        run,
        "Flags for cut-offs",
    )


def voting(command: Command) -> Command:
    """Add the flags that say how a class is chosen among the best rows. The command gets `voting`."""

    @wraps(command)
    def run(**others: Any) -> None:
        command(voting={name: others.pop(name) for name in Voting.__annotations__}, **others)

    return stacked(
        [
            click.option(
                "--voters",
                type=_voters,
                metavar="N|top",
                help="Choose among the N best rows, the voters. With top, they are the rows that got the most votes. "
                "Default: 15 for a class and 64 for a number, or the index's own.",
            ),
            vote_by,
            click.option(
                "--min-votes",
                type=float,
                metavar="N",
                help="Answer unknown if the best row got fewer than N votes (for sets, a lower score).",
            ),
            click.option("--positive", metavar="LABEL", help="Also find the probability of this class."),
            click.option(
                "--threshold",
                type=float,
                metavar="P",
                help="Answer the --positive class exactly where its probability is at least P.",
            ),
        ],
        run,
        "Flags for choosing a class",
    )


def estimating(command: Command) -> Command:
    """Add the flags that say which number is estimated, and how. The command gets `estimating`."""

    @wraps(command)
    def run(**others: Any) -> None:
        values = {name: others.pop(name) for name in ("target", "adjust")}
        command(estimating={name: value for name, value in values.items() if value is not None}, **others)

    return stacked(
        [
            click.option(
                "--target",
                metavar="COL",
                help="Estimate this stored column of numbers. Default: the index's target.",
            ),
            click.option(
                "--no-adjust",
                "adjust",
                flag_value=False,
                default=None,
                help="Take the voters' values as they are, without adjusting them to the query.",
            ),
        ],
        run,
        "Flags for estimating a number",
    )


def _voters(text: str) -> int | str:
    return text if text == "top" else int(click.IntRange(1)(text))


def _tolerances(texts: tuple[str, ...]) -> dict[str, float] | list[float] | float | None:
    if any("=" in text for text in texts):
        return by_column(texts, "--within")
    if not texts:
        return None
    refuse("radius", reason="beside a --within for all features. Name its features, as in --within COL=X")
    sizes = [_number(text, text, "--within") for text in texts]
    return sizes if len(sizes) > 1 else sizes[0]


def by_column(pairs: Iterable[str], flag: str) -> dict[str, float]:
    numbers: dict[str, float] = {}
    for pair in pairs:
        column, _, text = pair.rpartition("=")
        if not column:
            raise click.BadParameter("Write each as COL=NUMBER.", param_hint=flag)
        number = _number(text, pair, flag)
        if column in numbers and numbers[column] != number:
            raise click.BadParameter(f"{column!r} is given two different numbers.", param_hint=flag)
        numbers[column] = number
    return numbers


def _number(text: str, argument: str, flag: str) -> float:
    try:
        return float(text)
    except ValueError:
        # The message has the whole argument, since a password can be told only within that.
        raise click.BadParameter(f"{argument!r} does not give a number.", param_hint=flag) from None
