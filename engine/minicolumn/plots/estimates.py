"""The picture of how near estimates came to the truth."""

import os

import numpy as np

from minicolumn.arrays import Reals
from minicolumn.formats.outputs import Protected
from minicolumn.plots.figures import drawing, short, titled

_MOST_POINTS = 5000
_WIDE_SPAN = 50  # from the lowest value to the highest, beyond which the axes are logarithmic
_BANDS = 20


def draw_estimates(
    path: str | os.PathLike[str], title: str, target: str, numbers: Reals, protected: Protected
) -> None:
    """`numbers` has rows for the truth, the estimates, and the low and high ends of their ranges."""
    shown = numbers[:, np.random.default_rng(0).permutation(numbers.shape[1])[:_MOST_POINTS]]
    (truth, values, low, high), name = shown, short(target, 40)
    is_outside, size = (truth < low) | (truth > high), 6 if len(truth) > 500 else 14
    with drawing(path, (10, 4.8), protected) as figure:
        figure.suptitle(titled(title), fontsize=11)
        scatter, errors = figure.subplots(1, 2, subplot_kw={"box_aspect": 1})
        for chosen, colour, label in ((~is_outside, "C0", "Inside its range"), (is_outside, "C1", "Outside")):
            style = {"s": size, "color": colour, "alpha": 0.5, "linewidths": 0}
            scatter.scatter(values[chosen], truth[chosen], label=label, **style)
            errors.scatter(values[chosen], (truth - values)[chosen], **style)
        scatter.set(xlabel=f"Estimated {name}", ylabel=f"True {name}")
        errors.set(xlabel=f"Estimated {name}", ylabel="True less estimated")
        errors.axhline(0, color="black", linewidth=0.8)
        if len(truth):
            ends = shown[:2].min(), shown[:2].max()
            scatter.plot(ends, ends, color="black", linewidth=0.8)
            if 0 < _WIDE_SPAN * ends[0] < ends[1]:
                scatter.set(xscale="log", yscale="log")
                errors.set(xscale="log")
                # The usual labels would be formulas.
                for axis in (scatter.xaxis, scatter.yaxis, errors.xaxis):
                    axis.set_major_formatter("{x:,.12g}")
                    axis.set_minor_formatter("")
            bands = np.array_split(
                numbers[:, numbers[1].argsort()], min(_BANDS, len(truth) // 20 + 1), axis=1
            )
            _, middles, lows, highs = np.array([band.mean(axis=1) for band in bands]).T
            errors.plot(middles, lows - middles, "k--", linewidth=1, label="The mean 80% range")
            errors.plot(middles, highs - middles, "k--", linewidth=1)
            errors.legend(loc="upper left", frameon=False)
        scatter.legend(loc="upper left", frameon=False, markerscale=2)
