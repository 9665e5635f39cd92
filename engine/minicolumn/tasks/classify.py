"""Giving rows a class by a vote of their best labelled rows."""

from collections.abc import Iterator

from minicolumn.search.hits import listed_names
from minicolumn.search.searcher import Searcher
from minicolumn.tasks.classes import Classes, Decided, Taxonomy
from minicolumn.tasks.deciding import Election, Voting
from minicolumn.tasks.questions import Questions


def classify(searcher: Searcher, questions: Questions, voting: Voting, level: int) -> Classes:
    taxonomy = Taxonomy.of(searcher.reader, level)
    return Classes(taxonomy, level, list(_decided(searcher, questions, voting)))


def classify_batches(
    searcher: Searcher, questions: Questions, voting: Voting, level: int
) -> Iterator[Classes]:
    taxonomy = Taxonomy.of(searcher.reader, level)
    return (Classes(taxonomy, level, [part]) for part in _decided(searcher, questions, voting))


def _decided(searcher: Searcher, questions: Questions, voting: Voting) -> Iterator[Decided]:
    election = Election.of(searcher, voting)
    for probes, names in questions.probes(searcher, searcher.batch_rows(election.voters)):
        listed = listed_names(names, len(probes))
        for part, decisions in election.hold(probes):
            yield Decided(listed[part], decisions)
