"""Giving rows a class, which is chosen among their best labelled rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import partial

from minicolumn.conditions.criteria import Bound, Span
from minicolumn.conditions.logic import ColumnTest
from minicolumn.errors import ArgumentError, Call, Option
from minicolumn.index.settings import Settings
from minicolumn.search.hits import listed_names
from minicolumn.search.measure import Sliceable
from minicolumn.search.searcher import Searcher
from minicolumn.tasks.asking.questions import Questions
from minicolumn.tasks.classifying.classes import Classes, Decided, Taxonomy
from minicolumn.tasks.classifying.election import Election
from minicolumn.tasks.classifying.poll import Chances, Poll, widened
from minicolumn.tasks.findable import slices
from minicolumn.tasks.options import Voting

AllChances = list[list[Chances]]  # for each part of the queries, at each level
Again = Callable[[Callable[[Searcher], AllChances]], AllChances]  # searches as the call did, at a later time

_MOST_KEPT_CELLS = 2**25


def classify(searcher: Searcher, questions: Questions, voting: Voting, level: int, again: Again) -> Classes:
    taxonomy, poll = Taxonomy.of(searcher.reader, level), Poll.of(searcher, voting, level)
    later, parts = _Later(again, voting, searcher.reader.settings, []), []
    for decided, probes in _decided(poll, questions):
        parts.append(decided)
        if poll.for_chances is None:
            later.keep(probes)
    return Classes(taxonomy, level, parts, poll.positive, later.chances)


def classify_batches(
    searcher: Searcher, questions: Questions, voting: Voting, level: int, again: Again
) -> Iterator[Classes]:
    taxonomy, poll = Taxonomy.of(searcher.reader, level), Poll.of(searcher, voting, level)
    later = partial(_Later, again, voting, searcher.reader.settings)
    return (
        Classes(taxonomy, level, [decided], poll.positive, later([probes]).chances)
        for decided, probes in _decided(poll, questions)
    )


def _decided(poll: Poll, questions: Questions) -> Iterator[tuple[Decided, Sliceable]]:
    searcher = poll.election.searcher
    for probes, names in questions.probes(searcher, searcher.batch_rows(poll.voters)):
        listed = listed_names(names, len(probes))
        for part, polled in poll.hold(searcher, probes):
            yield Decided(listed[part], *polled), probes[part]


@dataclass
class _Later:
    """Finds probabilities only once they are asked for, since their many voters would slow every call."""

    again: Again
    voting: Voting
    settings: Settings  # of the index when it classified
    probes: list[Sliceable] | None  # None if they were too many to keep
    cells: int = 0

    def keep(self, probes: Sliceable) -> None:
        self.cells += len(probes) * len(self.settings.schema.features)
        if self.probes is None or self.cells > _MOST_KEPT_CELLS:
            self.probes = None
        else:
            self.probes.append(probes)

    def chances(self) -> AllChances:
        return self.again(self._searched)

    def _searched(self, searcher: Searcher) -> AllChances:
        now, then = searcher.reader.settings, self.settings
        is_alike = (
            list(now.schema.features) == list(then.schema.features)
            and (now.links, now.defaults) == (then.links, then.defaults)
            and now.next_row >= then.next_row
        )
        if self.probes is None or not is_alike:
            cause = "These queries were too many to keep" if self.probes is None else "The index has changed"
            again = Call("classify", options=(Option("positive", "LABEL"),))
            raise ArgumentError(f"{cause}, so their probabilities cannot be found now. Use ", again, ".")
        if now.next_row > then.next_row:  # the new rows may be the queries themselves, with their outcomes
            limit = Bound(Decimal(then.next_row), is_low=False, closed=False)
            searcher = searcher.among(ColumnTest(None, Span((limit,), None)))
        election = widened(Election.of(searcher, self.voting), self.voting)
        poll = Poll(election, for_chances=election)
        size = searcher.batch_rows(poll.voters)
        batches = (probes[part] for probes in self.probes for part in slices(len(probes), size))
        return [
            polled.chances or [] for batch in batches for _, polled in poll.hold(election.searcher, batch)
        ]
