"""Better probabilities from the same voters, with no training. Only table rows have what this takes.

Many voters make a steady share, but blur what lies next to the query. So some of the weight goes by distance,
and each class's share is moved along the trend among the voters: up if its voters lie on the query's side.
"""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from minicolumn.arrays import Reals
from minicolumn.index import cells
from minicolumn.search.searcher import Searcher
from minicolumn.tasks.voting import trend
from minicolumn.tasks.voting.ballots import Ballots, Electorate
from minicolumn.tasks.voting.comparables import with_features
from minicolumn.tasks.voting.features import features_of

_BY_DISTANCE = 0.3  # of the weight
_RIDGE, _TRUST = 0.3, 0.5  # a trend in yes and no is noisy, so only half of it is followed
_LARGEST_LOG_FACTOR = 10.0


def refined(searcher: Searcher, probes: Reals, electorate: Electorate, labels: pa.Array) -> Ballots:
    """Give ballots that add up to the probabilities, for voters that have these labels."""
    wide = electorate.ballots("sqrt_rank")
    near = electorate.ballots("distance")
    features = features_of(searcher)
    queries, shares, tilts = wide.queries, wide.shares, np.zeros(len(labels))
    for asked, stored, entries, own, rows in with_features(searcher, probes, wide):
        gaps = trend.gaps(features, asked, stored, own, rows)
        tilts[entries] = trend.tilts(gaps, own, shares[entries], len(asked), _RIDGE)
    codes, classes = cells.to_codes(labels)
    pairs = np.unique(queries * len(classes) + codes, return_inverse=True)[1]
    logs = _TRUST * np.bincount(pairs, shares * tilts) / np.bincount(pairs, shares)
    factors = np.exp(logs.clip(-_LARGEST_LOG_FACTOR, _LARGEST_LOG_FACTOR))[pairs]
    weights = ((1 - _BY_DISTANCE) * shares + _BY_DISTANCE * near.shares) * factors
    return replace(
        wide,
        groups=wide.groups * len(classes) + codes,  # a group's ballots have one weight
        weights=weights / wide.counts,
        totals=np.bincount(queries, weights, electorate.query_count).astype(np.float64),
    )
