"""What an index of rows remembers beside its segments."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Literal

from minicolumn.index.adjustments import Blend, Curve, Estimation
from minicolumn.index.schema import Schema
from minicolumn.store.indexes import Json

Label = str | int | float
Links = Mapping[str, list[Label]]  # a label's text, and its parents as they went in
VoteBy = Literal["rank", "sqrt_rank", "distance"]
MeasureName = Literal["votes", "l1", "l2"]

EVERY_HASH = 2**64 - 1


@dataclass(frozen=True)
class Defaults:
    """The options that apply where a call gives none. `tune` saves others than these plain ones."""

    radius: float = 1.0
    voters: int = 15
    vote_by: VoteBy = "rank"
    weights: Mapping[str, float] = field(default_factory=dict)  # those other than 1
    measure: MeasureName = "votes"
    curves: Sequence[Curve] = ()
    blend: Blend | None = None  # for labels
    estimation: Estimation | None = None  # for a target

    @classmethod
    def for_numbers(cls) -> "Defaults":
        """Give the plain defaults for estimating a number. A trend takes more voters than a class does."""
        return cls(voters=64, vote_by="sqrt_rank", estimation=Estimation())

    @classmethod
    def load(cls, stored: Json) -> "Defaults":
        blend, estimation = stored.get("blend"), stored.get("estimation")
        typed: Json = {
            "curves": tuple(Curve(**curve) for curve in stored.get("curves", ())),
            "blend": blend and Blend(**blend),
            "estimation": estimation and Estimation.load(estimation),
        }
        return cls(**stored | typed)

    def dump(self) -> Json:
        return vars(self) | {
            "curves": list(map(vars, self.curves)),
            "blend": self.blend and vars(self.blend),
            "estimation": self.estimation and asdict(self.estimation),
        }

    def in_force(self, schema: Schema) -> "Defaults":
        """Give these defaults, with the plain voters for numbers if the index has a target and none was saved."""
        if schema.roles.target is None or self.estimation is not None:
            return self
        plain = Defaults.for_numbers()
        return replace(self, voters=plain.voters, vote_by=plain.vote_by, estimation=plain.estimation)

    def shown(self, schema: Schema) -> Json:
        """Give the defaults in force by name, with the weight of every feature and the kinds of adjustment."""
        defaults = self.in_force(schema)
        estimation = defaults.estimation or Estimation(ridge=None)
        adjustments = {
            "ratio curves" if estimation.by_ratio else "curves": bool(self.curves),
            "trend": estimation.ridge is not None,
            "blend": self.blend is not None,
        }
        return {
            "radius": self.radius,
            "voters": defaults.voters,
            "vote_by": defaults.vote_by,
            "weights": {**dict.fromkeys(schema.features, 1), **self.weights},
            "measure": self.measure,
            "adjustments": [name for name, is_used in adjustments.items() if is_used],
        }


@dataclass(frozen=True)
class Settings:
    schema: Schema
    next_row: int = 0
    defaults: Defaults = Defaults()
    links: Links = field(default_factory=dict)
    items: str | None = None  # of sets: the column of elements, until the first rows settle it
    spreads: list[float] | None = None  # of vectors, by feature number
    sample_limit: int = EVERY_HASH  # of vectors: the highest hash in the sample behind the spreads

    @classmethod
    def load(cls, stored: Json) -> "Settings":
        typed: Json = {"schema": Schema.load(stored), "defaults": Defaults.load(stored.get("defaults", {}))}
        return cls(**stored | typed)

    def dump(self) -> Json:
        return vars(self) | {"schema": self.schema.dump(), "defaults": self.defaults.dump()}
