"""The flags that say which stored rows match a query, and how its answer is drawn from them."""

import click

from minicolumn_cli.options import flags, keyword, refuse

MEASURES = click.Choice(["votes", "l1", "l2"])


def by_column(
    context: click.Context, flag: click.Parameter, pairs: tuple[str, ...]
) -> dict[str, float] | None:
    """Read the values of a flag that are written as COL=NUMBER."""
    numbers: dict[str, float] = {}
    for pair in pairs:
        column, _, text = pair.rpartition("=")
        if not column:
            raise click.BadParameter("Write each as COL=NUMBER.")
        number = _number(text, pair)
        if column in numbers and numbers[column] != number:
            raise click.BadParameter(f"{column!r} is given two different numbers.")
        numbers[column] = number
    return numbers or None


def _tolerances(
    context: click.Context, flag: click.Parameter, texts: tuple[str, ...]
) -> dict[str, float] | list[float] | float | None:
    if not texts or any("=" in text for text in texts):
        return by_column(context, flag, texts)
    refuse("radius", reason="beside a --within for all features. Name its features, as in --within COL=X")
    sizes = [_number(text, text) for text in texts]
    return sizes if len(sizes) > 1 else sizes[0]


def _number(text: str, argument: str) -> float:
    try:
        return float(text)
    except ValueError:
        # The message has the whole argument, since a password can be told only within that.
        raise click.BadParameter(f"{argument!r} does not give a number.") from None


def _voters(text: str) -> int | str:
    return text if text == "top" else int(click.IntRange(1)(text))


matching = flags(
    keyword(
        "--measure",
        type=MEASURES,
        help="Rank by most votes, or by least L1 or L2 distance. Default: votes, or the index's own.",
    ),
    keyword(
        "--no-scale",
        "scale",
        flag_value=False,
        help="With l1 or l2: measure gaps in the data's own units, not in spreads.",
    ),
    keyword(
        "--radius",
        type=float,
        metavar="X",
        is_eager=True,  # it is read before --within, which looks at it
        help="Let a feature give its vote within X spreads of the query. Default: 1, or the index's own.",
    ),
    keyword(
        "--within",
        multiple=True,
        metavar="[COL=]X",
        callback=_tolerances,
        help="Give that tolerance in the data's own units, for one feature or for all. Sets take several.",
    ),
    keyword(
        "--weight",
        "weights",
        multiple=True,
        metavar="COL=X",
        callback=by_column,
        help="Multiply a feature's vote and its distance by X. A weight of 0 switches it off.",
    ),
    keyword(
        "--no-inhibition",
        "inhibition",
        flag_value=False,
        help="For sets: let an element be in any number of pairs.",
    ),
    keyword(
        "--items",
        metavar="COL",
        help="For sets: take the elements from this column, if it has another name than in the index.",
    ),
    section="Flags for matching",
)

cut_offs = flags(
    keyword("--max-distance", type=float, metavar="X", help="A row that is further away is no match."),
    keyword("--min-votes", type=float, metavar="N", help="A row with fewer votes is no match."),
    keyword("--min-score", type=float, metavar="X", help="For sets: a set that scores less is no match."),
    section="Flags for cut-offs",
)

vote_by = keyword(
    "--vote-by",
    type=click.Choice(["rank", "sqrt_rank", "distance"]),
    help="Weigh each voter by 1/rank, 1/√rank or 1/distance². Default: rank for a class and sqrt_rank for a number, "
    "or the index's own.",
)

VOTING = ("voters", "vote_by", "min_votes", "positive", "threshold")
voting = flags(
    keyword(
        "--voters",
        type=_voters,
        metavar="N|top",
        help="Choose among the N best rows, the voters. With top, they are the rows that got the most votes. "
        "Default: 15 for a class and 64 for a number, or the index's own.",
    ),
    vote_by,
    keyword(
        "--min-votes",
        type=float,
        metavar="N",
        help="Answer unknown if the best row got fewer than N votes (for sets, a lower score).",
    ),
    keyword("--positive", metavar="LABEL", help="Also find the probability of this class."),
    keyword(
        "--threshold",
        type=float,
        metavar="P",
        help="Answer the --positive class exactly where its probability is at least P.",
    ),
    section="Flags for choosing a class",
)

estimating = flags(
    keyword(
        "--target", metavar="COL", help="Estimate this stored column of numbers. Default: the index's target."
    ),
    keyword(
        "--no-adjust",
        "adjust",
        flag_value=False,
        help="Take the voters' values as they are, without adjusting them to the query.",
    ),
    section="Flags for estimating a number",
)
