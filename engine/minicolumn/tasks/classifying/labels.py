"""Labels as they are stored: as text, in which the several labels of one row are joined by a separator."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from minicolumn.arrays import Flags, Integers
from minicolumn.errors import NotFoundError
from minicolumn.index import cells
from minicolumn.index.schema import listed
from minicolumn.index.settings import Label


def split_labels(texts: pa.Array) -> tuple[Integers, pa.Array]:
    """Give each single label of some rows, after the place of its row."""
    lists = pc.split_pattern(texts, cells.SEPARATOR)
    return pc.list_parent_indices(lists).to_numpy(), lists.flatten()


def has_label(texts: pa.Array, wanted: str | pa.Array) -> Flags:
    """Tell whether each row has the wanted label, which is one for all rows or one for each."""
    rows, labels = split_labels(texts)
    is_it = pc.equal(labels, wanted if isinstance(wanted, str) else wanted.take(rows)).fill_null(False)
    return np.bincount(rows, np.asarray(is_it), len(texts)) > 0


def class_codes(labels: pa.Array, classes: pa.Array) -> Integers:
    """Give each label's place among the classes, or -1."""
    return np.asarray(pc.index_in(labels, classes).fill_null(-1), np.int64)


def find_class(classes: pa.Array, label: object) -> str:
    """Give the text of the class that a user means. As on a command line, "1" may stand for 1.0 and "True" for true."""
    text = cells.text_of(label)
    if pc.index(classes, text).as_py() >= 0:
        return text
    known: list[str] = sorted(classes.unique().to_pylist())
    if len(alike := [each for each in known if plainly_spelled(each) == plainly_spelled(text)]) != 1:
        raise NotFoundError(f"The index has no class {text!r}{f', only {listed(known)}' if known else ''}.")
    return alike[0]


def plainly_spelled(label: str) -> str:
    return label.casefold().removesuffix(".0")


def label_order(label: Label) -> tuple[bool, Label]:
    return isinstance(label, str), label
