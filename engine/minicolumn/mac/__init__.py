"""The mac: a one-shot memory of sequences, in binary weights between sparse codes."""

from minicolumn.mac.codes import CodeLists
from minicolumn.mac.index import Mac
from minicolumn.mac.results import Completions, Familiarity, Recalled

__all__ = ["CodeLists", "Completions", "Familiarity", "Mac", "Recalled"]
