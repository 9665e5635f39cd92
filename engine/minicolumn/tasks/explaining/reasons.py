"""What each feature did to an answer beyond finding the voters: its adjustments, or its evidence for a class."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from minicolumn.arrays import Reals
from minicolumn.index import cells
from minicolumn.search.neighbours import Neighbours
from minicolumn.search.searcher import Searcher
from minicolumn.tasks.classifying.blending import Blender
from minicolumn.tasks.classifying.classes import Decided
from minicolumn.tasks.classifying.labels import class_codes
from minicolumn.tasks.predicting.estimating import Appraisal, Estimator
from minicolumn.tasks.voting.comparables import Comparables
from minicolumn.tasks.voting.features import features_of


def adjustments(
    estimator: Estimator, probes: Reals, ranked: Neighbours, k: int, appraisal: Appraisal, details: pa.Table
) -> tuple[pa.Table, pa.Table]:
    """Give a record for each of the k best rows of each query, and their `details` with each feature's adjustment.

    `ranked` has at least the voters, with their ties.
    """
    reader, features, shown = estimator.searcher.reader, features_of(estimator.searcher), ranked.at_most(k)
    queries, places = np.nonzero(shown.found)[0], shown.places().pick(shown.found.ravel())
    shares, amounts = _shares(estimator, ranked, shown), estimator.column.at(reader, places)
    asked, stored = probes[:, : len(features.names)], features.values(reader, places)
    comparables = Comparables(
        features, asked, stored, queries, np.arange(len(queries)), shares, amounts, 0 * shares
    )
    by_feature = estimator.appraiser.adjustments(comparables, appraisal.slopes)
    totals = by_feature.sum(axis=1)
    numbers = pc.index_in(details["feature"], pa.array(features.names, cells.TEXT)).to_numpy()
    return (
        pa.table({"share": shares, "amount": amounts, "adjustment": totals, "adjusted": amounts + totals}),
        details.append_column("adjustment", pa.array(by_feature[details["pair"].to_numpy(), numbers])),
    )


def _shares(estimator: Estimator, ranked: Neighbours, shown: Neighbours) -> Reals:
    """Give each shown row's share of the estimate. Beyond the voters, only a row that ties with the last has one."""
    ballots, voters = estimator.ballots(ranked), ranked.at_most(estimator.voters)
    of_voters, ranks = np.zeros(voters.found.shape), np.minimum(np.arange(shown.k), voters.k - 1)
    of_voters[voters.found] = (ballots.weights / ballots.totals[ballots.queries])[: voters.found.sum()]
    takes_part = (shown.best.major == voters.best.major[:, ranks]) & (
        shown.best.minor == voters.best.minor[:, ranks]
    )
    return np.asarray((of_voters[:, ranks] * takes_part)[shown.found])


def evidence(blender: Blender, searcher: Searcher, probes: Reals, parts: Sequence[Decided]) -> pa.Table:
    """Tell for each query how much each curve adds to the log odds of its class against the runner-up.

    What is left is due to the voters and to the classes' sizes. It has a record with no feature.
    """
    names = [features_of(searcher).names[number] for number in blender.curves.features]
    tables, first = [], 0
    for part in parts:
        tally, winners = part.levels[0].tally, part.levels[0].winners
        order = np.lexsort(
            [tally.scores, winners[tally.queries] != np.arange(len(tally.scores)), tally.queries]
        )
        seconds = order[np.flatnonzero(np.diff(tally.queries[order], append=-1))]
        winners = winners[tally.queries[seconds]]
        codes = class_codes(tally.classes, blender.classes)[tally.codes]
        is_blended = (winners >= 0) & (winners != seconds) & (codes[winners] >= 0) & (codes[seconds] >= 0)
        winners, seconds = winners[is_blended], seconds[is_blended]
        queries, each = tally.queries[winners], np.arange(len(winners))
        effects = blender.curves.effects(probes[first + queries])
        odds = effects[each, :, codes[winners]] - effects[each, :, codes[seconds]]
        rest = np.log(tally.scores[winners] / tally.scores[seconds]) - odds.sum(axis=1)
        repeated = np.repeat(each, len(names) + 1)
        fields = {
            "number": first + queries[repeated],
            "query": part.names.take(queries[repeated]),
            "label": tally.classes.take(tally.codes[winners][repeated]),
            "against": tally.classes.take(tally.codes[seconds][repeated]),
            "feature": pa.array([None, *names] * len(each), cells.TEXT),
            "log_odds": np.column_stack([rest, odds]).ravel(),
        }
        tables.append(pa.table(fields))
        first += tally.query_count
    return pa.concat_tables(tables)
