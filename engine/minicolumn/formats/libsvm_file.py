"""LIBSVM files, in which `1 3:0.5` is a row with label 1 and 0.5 as feature 3. scikit-learn parses them."""

import codecs
import io
import re
from collections.abc import Collection, Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from minicolumn.errors import InputError, MissingExtraError, import_extra
from minicolumn.formats.arrays import EXACT_INTEGERS, Column, Reals, from_numpy, from_values, has_fractions
from minicolumn.formats.base import Wants
from minicolumn.formats.cells import LeftOut, Origin
from minicolumn.formats.cutting import COMMENT, skipped_line
from minicolumn.formats.dialect import LINES
from minicolumn.formats.names import check_width
from minicolumn.formats.streams import Stream
from minicolumn.formats.tables import Block, BlockSource, array_columns

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix


def _sparse_columns(features: "csr_matrix", others: Mapping[str, Column], wants: Wants) -> dict[str, Column]:
    """Give columns of the features, and of the `others`: the label, and any query id."""
    chosen = {name: want for name, want in wants.items() if name not in others}
    columns = array_columns(features.toarray(), {name: int(name[1:]) for name in chosen}, chosen)
    return {name: columns.get(name) or others[name] for name in wants}


class LibsvmSource(BlockSource):
    """Has the columns `label`, `f1`, `f2` and so on. It is read whole, since any line may add a column."""

    def __init__(self, stream: Stream, origin: Origin, expect: Collection[str]) -> None:
        try:
            datasets = import_extra("sklearn.datasets", "sklearn")
        except MissingExtraError as error:
            raise MissingExtraError(f"{stream.name} is a LIBSVM file. ", *error.parts) from None
        data = stream.read_all().removeprefix(codecs.BOM_UTF8)
        data = data if b"\n" in data else data.replace(b"\r", b"\n")
        has_several, has_queries = bool(re.search(rb"(?m)^[^\s#]*,", data)), b" qid:" in data
        try:
            features, labels, *queries = datasets.load_svmlight_file(
                io.BytesIO(data), multilabel=has_several, zero_based=True, query_id=has_queries
            )
        except (ValueError, OverflowError) as error:
            raise InputError(
                f"{stream.name} is not a valid LIBSVM file ({str(error)[:200].rstrip('.')}). Correct it."
            ) from None
        rows = features.shape[0]
        if has_queries and len(queries[0]) != rows:
            raise InputError(
                f"Only some lines of the LIBSVM file {stream.name} have a qid. Give each line one."
            )
        # A file of queries need not mention the index's last features.
        known = [int(name[1:]) for name in expect if re.fullmatch(r"f\d{1,9}", name)]
        width = max([features.shape[1], *(number + 1 for number in known)])
        check_width(stream.name, width)
        features.resize(rows, width)
        first = 0 if 0 in known or (features.indices == 0).any() else 1
        self._features = features
        self._others = {"label": _labels(labels)} | ({"qid": from_numpy(queries[0])} if has_queries else {})
        lines = LINES.records(data) if b"#" in data else ()
        self.left_out = LeftOut(
            skipped=[skipped_line(line, COMMENT) for line in lines if line.text.lstrip().startswith("#")]
        )
        columns = [*self._others, *(f"f{number}" for number in range(first, width))]
        super().__init__(origin, columns, rows, named=True)

    def blocks(self, rows: int, start: int, most_bytes: int) -> Iterator[Block]:
        for first in range(start, self._features.shape[0], rows):
            others = {name: Column(column.array.slice(first, rows)) for name, column in self._others.items()}
            features = self._features[first : first + rows]
            yield Block(features.shape[0], partial(_sparse_columns, features, others))


def _labels(labels: Reals | list[tuple[float, ...]]) -> Column:
    """Give classes as integers, and other targets as they are."""
    if isinstance(labels, list):
        return from_values([[int(each) if each.is_integer() else each for each in row] for row in labels])
    is_whole = not has_fractions(labels) and (abs(labels) < EXACT_INTEGERS).all()
    return from_numpy(labels.astype(np.int64) if is_whole else labels)
