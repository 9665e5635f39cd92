"""The picture of a two-class evaluation: its confusion matrix, its ranking, and its calibration."""

import os
from typing import Protocol

import numpy as np
import pyarrow as pa

from minicolumn.arrays import Integers, Reals
from minicolumn.formats.outputs import Protected
from minicolumn.plots.confusion import fill_confusion
from minicolumn.plots.figures import drawing, short, titled

_MOST_POINTS = 2000  # of a curve


class RiskCurves(Protocol):
    """The arrays go by falling threshold."""

    false_alarms: Reals
    recall: Reals
    precision: Reals
    auc: float
    average_precision: float

    @property
    def bands(self) -> pa.Table:
        """The mean `probability` and the `observed` share of positive rows, in bands of probability."""


def draw_risks(
    path: str | os.PathLike[str],
    title: str,
    positive: str,
    curves: RiskCurves,
    labels: list[str],
    counts: Integers,
    protected: Protected,
) -> None:
    """`labels` and `counts` are those of `draw_confusion`."""
    points = np.unique(np.linspace(0, len(curves.recall) - 1, _MOST_POINTS).astype(int))
    false_alarms, recall, precision = (
        curves.false_alarms[points],
        curves.recall[points],
        curves.precision[points],
    )
    probability, observed = (curves.bands[name].to_numpy() for name in ("probability", "observed"))
    name, chance = short(positive, 24), {"color": "grey", "linestyle": "--", "linewidth": 0.8}
    found = f"Share of the {name!r} rows found (recall)"
    with drawing(path, (9.5, 9), protected) as figure:
        figure.suptitle(titled(title), fontsize=11)
        (confusion, ranking), (precise, calibration) = figure.subplots(2, 2, subplot_kw={"box_aspect": 1})
        fill_confusion(confusion, labels, counts, 4 / (len(labels) + 1))
        confusion.set_title("Answers")
        ranking.plot(np.append(0, false_alarms), np.append(0, recall))
        ranking.plot([0, 1], [0, 1], **chance)
        ranking.set(title=f"AUC {curves.auc:.3f}", xlabel="Share of the other rows flagged", ylabel=found)
        precise.step(np.append(0, recall), np.append(precision[0], precision))
        precise.axhline(precision[-1], **chance)
        precise.set(title=f"Average precision {curves.average_precision:.3f}", xlabel=found, ylim=(0, 1.03))
        precise.set_ylabel("Share of right flags (precision)")
        highest = min(1.08 * max(probability.max(), observed.max()), 1.03)
        calibration.plot([0, highest], [0, highest], **chance)
        calibration.plot(probability, observed, marker="o")
        calibration.set(title="Calibration, by tenths of the rows", xlabel=f"Probability of {name!r}")
        calibration.set_ylabel(f"Share that was {name!r}")
