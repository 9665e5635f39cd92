"""The keywords that the methods of both kinds of index share."""

import os
from typing import Annotated, Literal, NamedTuple, TypedDict

from minicolumn.conditions.arguments import Where
from minicolumn.index.cluster import Client
from minicolumn.index.settings import Label, VoteBy
from minicolumn.keywords import Default, Options
from minicolumn.progress import Report
from minicolumn.read_options import ReadOptions
from minicolumn.roles import Names

Voters = int | Literal["top"]
Metric = Literal["accuracy", "balanced", "auc", "rmse", "mae"]
Top = int | Literal["all"]


class ColumnOptions(TypedDict, total=False):
    """How a source is read, and the roles of its columns."""

    label: str | None
    id: str | None
    keep: Annotated[Names, Default(())]
    ignore: Annotated[Names, Default(())]
    text: Annotated[Names, Default(())]
    read: ReadOptions | None


class IngestOptions(ColumnOptions, total=False):
    append: Annotated[bool, Default(False)]
    replace: Annotated[bool, Default(False)]
    mirror: Annotated[bool, Default(False)]
    force: Annotated[bool, Default(False)]
    rejects: str | os.PathLike[str] | None
    progress: Report | None
    client: Client


class SyncOptions(ColumnOptions, total=False):
    source: str | os.PathLike[str] | None
    force: Annotated[bool, Default(False)]
    dry_run: Annotated[bool, Default(False)]
    progress: Report | None


class AskingOptions(TypedDict, total=False):
    """Which stored rows may be found, and how the rows to ask about are read."""

    where: Where
    read: ReadOptions | None


class RunningOptions(TypedDict, total=False):
    """Who hears of the progress, and where the search runs."""

    progress: Report | None
    client: Client


class VoterOptions(TypedDict, total=False):
    """How a class is chosen among the best rows."""

    voters: Voters | None
    vote_by: VoteBy | None
    min_votes: float | None
    positive: Label | None
    threshold: float | None


class HoldingOptions(TypedDict, total=False):
    """How stored rows are held out to be tested."""

    group: str | None
    split_by: str | None
    sample: int | None


class Voting(NamedTuple):
    """A call's `VoterOptions`. The index's defaults apply where one is None."""

    voters: Voters | None = None
    vote_by: VoteBy | None = None
    min_votes: float | None = None
    positive: Label | None = None  # the class whose probability is wanted
    threshold: float | None = None  # of that probability, from which on it is the answer

    @classmethod
    def of(cls, options: Options) -> "Voting":
        return cls._make(map(options.get, cls._fields))


class Holding(NamedTuple):
    """A call's `HoldingOptions`."""

    group: str | None = None
    split_by: str | None = None
    sample: int | None = None

    @classmethod
    def of(cls, options: Options) -> "Holding":
        return cls._make(map(options.get, cls._fields))


class Estimating(NamedTuple):
    """A call's options for estimating a number, apart from those for its voters."""

    target: str | None = None  # None for the index's own
    adjust: bool = True

    @classmethod
    def of(cls, options: Options) -> "Estimating":
        return cls(options.get("target"), options.get("adjust", True))
