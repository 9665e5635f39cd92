"""What an index of table rows applies where a call gives no options, and how it shows that."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

from minicolumn.errors import ArgumentError
from minicolumn.index.index import Index
from minicolumn.index.settings import Defaults, Settings
from minicolumn.store.indexes import Json
from minicolumn.vectors.codec import VectorCodec


@dataclass(frozen=True)
class Feature:
    """How one column is compared."""

    name: str
    kind: str | None  # "number" or "text"; None until it has had a present cell
    spread: float | None  # None for text; 0 for a constant, which is compared like text
    weight: float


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


def shown_defaults(settings: Settings) -> Json:
    """Give the defaults by name, with the weight of every feature."""
    weights = {**dict.fromkeys(settings.schema.features, 1), **settings.defaults.weights}
    return asdict(settings.defaults) | {"weights": weights}


def save_defaults(index: Index, defaults: Defaults, made_for: Sequence[str] | None = None) -> None:
    """Save defaults, unless the index no longer has the features that they were made for."""
    with index.writer() as writer:
        if made_for is not None and list(made_for) != list(writer.reader.schema.features):
            raise ArgumentError(f"The index {writer.reader.name!r} was replaced meanwhile. Tune it again.")
        writer.update(replace(writer.reader.settings, defaults=defaults))
