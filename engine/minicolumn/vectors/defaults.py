"""What an index of table rows applies where a call gives no options, and how it shows that."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace

from minicolumn.errors import ArgumentError, Option
from minicolumn.index.index import Index
from minicolumn.index.schema import Schema
from minicolumn.index.settings import Defaults, Settings
from minicolumn.store.indexes import Json
from minicolumn.vectors.codec import VectorCodec
from minicolumn.vectors.matching import Matching
from minicolumn.vectors.metric import make_metric, measure_name


@dataclass(frozen=True)
class Feature:
    """How one column is compared."""

    name: str  # the column's name
    kind: str | None  # "number" or "text"; None until it has had a present cell
    spread: float | None  # the unit of its radius and distance; None for text, and 0 for a constant
    weight: float  # what its vote and its distance are multiplied by


def describe_features(settings: Settings) -> list[Feature]:
    schema, weights = settings.schema, settings.defaults.weights
    spreads = dict(zip(VectorCodec(schema).order, settings.spreads or (), strict=True))
    return [
        Feature(
            name,
            kind := schema.kinds.get(name),
            spreads[name] if kind == "number" else None,
            weights.get(name, 1),
        )
        for name in schema.features
    ]


def checked_defaults(dumped: Json, schema: Schema) -> Defaults:
    """Give dumped defaults in their own types, if they suit an index with this schema."""
    try:
        defaults = Defaults.load(deepcopy(dumped))
    except (TypeError, KeyError, AttributeError):
        raise ArgumentError("These are no defaults. Give what dump_defaults returned.") from None
    if unknown := {*defaults.weights, *(curve.feature for curve in defaults.curves)} - set(schema.features):
        raise ArgumentError(f"These defaults are for other features, such as {min(unknown)!r}.")
    if (defaults.blend and schema.roles.label is None) or (
        defaults.estimation and schema.roles.target is None
    ):
        raise ArgumentError(
            f"These defaults are for an index with {'labels' if defaults.blend else 'a target'}."
        )
    return defaults


def save_defaults(index: Index, defaults: Defaults, made_for: Sequence[str] | None = None) -> None:
    """Save defaults, unless the index no longer has the features that they were made for."""
    with index.writer() as writer:
        if made_for is not None and list(made_for) != list(writer.reader.schema.features):
            raise ArgumentError(f"The index {writer.reader.name!r} was replaced meanwhile. Tune it again.")
        writer.update(replace(writer.reader.settings, defaults=defaults))


def change_defaults(index: Index, given: Matching, reset: bool) -> None:
    """Save the given options over the index's defaults, or with `reset` over the plain ones."""
    with index.writer() as writer:
        settings, codec = writer.reader.settings, VectorCodec(writer.reader.schema)
        old = Defaults() if reset else settings.defaults
        if given.weights and not codec.order:
            raise ArgumentError(
                "The index has no features yet. Add rows before you set ", Option("weights"), "."
            )
        named = {codec.order[number]: weight for number, weight in codec.by_number(given.weights).items()}
        weights = {
            name: int(weight) if float(weight).is_integer() else weight
            for name, weight in {**old.weights, **named}.items()
            if weight != 1
        }
        # What a query would refuse must not become the default of all queries.
        whole = given._replace(measure=given.measure or old.measure, weights=tuple(weights.items()))
        measure = measure_name(whole, old)
        make_metric(codec, settings, whole, measure)
        if codec.order and not any(weights.get(name, 1) for name in codec.order):
            raise ArgumentError("With every weight at 0, no feature would be compared. Leave one above 0.")
        radius = old.radius if given.radius is None else given.radius
        vote = old if old.blend is None else Defaults()  # the voters of a blend are too many without it
        writer.update(
            replace(settings, defaults=Defaults(radius, vote.voters, vote.vote_by, weights, measure))
        )
