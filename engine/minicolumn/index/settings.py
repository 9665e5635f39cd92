"""What an index of rows remembers beside its segments."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Literal

from minicolumn.index.schema import Schema
from minicolumn.store.indexes import Json

Label = str | int | float
Links = Mapping[str, list[Label]]  # a label's text, and its parents as they went in
VoteBy = Literal["rank", "distance"]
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
        typed: Json = {"schema": Schema.load(stored), "defaults": Defaults(**stored.get("defaults", {}))}
        return cls(**stored | typed)

    def dump(self) -> Json:
        return vars(self) | {"schema": self.schema.dump(), "defaults": asdict(self.defaults)}
