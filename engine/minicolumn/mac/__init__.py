"""The mac: a one-shot memory of sequences, in binary weights between sparse codes."""

from minicolumn.mac.index import Mac
from minicolumn.mac.model import Familiarity, Recalled

__all__ = ["Familiarity", "Mac", "Recalled"]
