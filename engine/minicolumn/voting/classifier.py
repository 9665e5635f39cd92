"""Classification, for indexes of vectors and of sets."""

from collections.abc import Iterator
from typing import Any, Literal

from minicolumn.errors import ArgumentError
from minicolumn.progress import Report
from minicolumn.readers import ReadOptions
from minicolumn.segments.filters import Condition, Where
from minicolumn.segments.index import Index, require_count
from minicolumn.segments.matches import Matches
from minicolumn.segments.results import query_names
from minicolumn.segments.search import Request, Searcher
from minicolumn.segments.view import Snapshot, View
from minicolumn.voting.classes import Classes, Decision
from minicolumn.voting.tally import cast_ballots, class_sizes, count_ballots

Voters = int | Literal["top"] | None

DEFAULT_VOTERS = 15


class Classifier(Index):
    def classify(
        self,
        rows: Any,
        *,
        voters: Voters = None,
        min_votes: float | None = None,
        where: Where = None,
        read: ReadOptions | None = None,
        progress: Report | None = None,
        **matching: Any,
    ) -> Classes:
        """The class of each of `rows` (in memory, or a file), by a vote of its best labelled rows.

        `voters` is their number (15, or what `tune` saved); "top" lets just the rows tied for the most votes
        vote. A query is unknown if it has no match, or if its best row has fewer than `min_votes`.
        """

        def work(view: View) -> Classes:
            searcher, request = self._search_plan(
                view, voting_request(view.snapshot, voters), where, matching
            )
            batches = self._matches(view, searcher, request, rows, read, progress)
            return Classes(
                view.snapshot.schema, [decide(searcher, matches, min_votes) for matches in batches]
            )

        return self._answer(rows, work)

    def classify_batches(
        self,
        rows: Any,
        *,
        voters: Voters = None,
        min_votes: float | None = None,
        where: Where = None,
        read: ReadOptions | None = None,
        progress: Report | None = None,
        **matching: Any,
    ) -> Iterator[Classes]:
        """Like `classify`, a batch at a time, for input of any length. All batches see one committed state."""
        with self._viewing() as view:
            searcher, request = self._search_plan(
                view, voting_request(view.snapshot, voters, once=True), where, matching
            )
            for matches in self._matches(view, searcher, request, rows, read, progress):
                yield Classes(view.snapshot.schema, [decide(searcher, matches, min_votes)])


def voting_request(snapshot: Snapshot, voters: Voters, once: bool = False) -> Request:
    label = snapshot.schema.roles.label
    if label is None and snapshot.segments:
        raise ArgumentError(
            f"The index {snapshot.record.name!r} has no labels to classify by. Ingest with --label COL."
        )
    if voters is None:
        voters = snapshot.record.settings.get("defaults", {}).get("voters", DEFAULT_VOTERS)
    labelled = (Condition(label, "not in", ()),) if label else ()
    k = 1 if voters == "top" else require_count(voters, "voters")
    return Request(k, labelled, ties=True, ranks_distance=voters != "top", once=once)


def decide(searcher: Searcher, matches: Matches, min_votes: float | None) -> Decision:
    assert matches.ties is not None
    schema = matches.snapshot.schema
    ballots = cast_ballots(matches.entries, matches.ties)
    tally = count_ballots(
        ballots, matches.texts(schema.roles.label or "", ballots.places), schema.several_labels
    )
    winners = tally.winners(lambda: class_sizes(matches))
    if min_votes is not None:
        strength = next(iter(searcher.hits_type(matches, 1)._measures().values()))
        winners[strength[:, 0] < min_votes] = -1
    return Decision(query_names(matches.names, len(winners)), tally, winners)
