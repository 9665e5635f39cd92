"""ARFF, the format of Weka and OpenML. liac-arff parses the declarations and the rows."""

import codecs
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from importlib.machinery import PathFinder
from importlib.metadata import distribution
from importlib.util import module_from_spec
from itertools import chain

import pyarrow as pa

from minicolumn.errors import InputError
from minicolumn.formats.arrays import Column
from minicolumn.formats.base import Wants
from minicolumn.formats.cells import Cells, LeftOut, Origin
from minicolumn.formats.conventions import Conventions
from minicolumn.formats.cutting import Parser, Piece, TextSource, bad_record
from minicolumn.formats.dialect import LINES, Record
from minicolumn.formats.encoding import is_undecoded, to_utf8
from minicolumn.formats.streams import GIVE_ENCODING, HEAD_BYTES, Stream
from minicolumn.limits import MOST_LINE_BYTES
from minicolumn.read_options import ReadOptions

# liac-arff is loaded from its own folder, because another package, or the user's script, may also be called `arff`.
_SPEC = PathFinder.find_spec("arff", [str(distribution("liac-arff").locate_file(""))])
assert _SPEC is not None and _SPEC.loader is not None
arff = module_from_spec(_SPEC)
_SPEC.loader.exec_module(arff)

_ATTRIBUTE = re.compile(r"""@attribute\s+('.*?'|".*?"|[^\s{]+)\s*(\{.*\}|\w+).*""", re.IGNORECASE)
# The library would cut the fraction off an integer and round a long one, and it has no dates. So these are
# declared to it as strings, and read as the cells of a CSV file are.
_UNTYPED = ("numeric", "real", "integer", "date")


@dataclass
class ArffParser(Parser):
    declarations: list[str]
    places: dict[str, int]
    untyped: frozenset[str]
    growth = 16

    def looks_whole(self, text: str) -> bool:
        return any(self._rows(iter([Record(0, text)]), LeftOut()))

    def _rows(
        self, records: Iterator[Record], left_out: LeftOut
    ) -> Iterator[tuple[Record, list[str | None]]]:
        record = Record(0, "")

        def lines() -> Iterator[str]:
            nonlocal record
            for record in records:
                yield record.text

        while True:  # the library stops at a bad row, so it is started again after each
            try:
                for cells in arff.load(chain(self.declarations, lines()), return_type=arff.DENSE_GEN)["data"]:
                    yield record, cells
                return
            except (arff.ArffException, ValueError):
                reason = "the row does not have one cell of the declared type for each ARFF attribute"
                left_out.bad.append(bad_record(record, reason, ("Correct the row",)))

    def parse(self, pieces: Sequence[Piece], wants: Wants, conventions: Conventions) -> Cells:
        left_out = LeftOut()
        rows = list(
            self._rows((line for piece in pieces for line in piece.lines(left_out, ("%",))), left_out)
        )
        columns = {
            name: Column(
                pa.array([cells[self.places[name]] for _, cells in rows], pa.string()), name in self.untyped
            )
            for name in wants
        }
        return Cells(len(rows), columns, lambda row: rows[row][0], left_out)


def open_arff(stream: Stream, options: ReadOptions) -> TextSource:
    while not (found := re.search(rb"(?im)(?:^|\r)[ \t]*@data\b", stream.head)):
        if stream.is_short or len(stream.head) > MOST_LINE_BYTES:
            raise InputError(f"{stream.name} is not a whole ARFF file: it has no line @data. Correct it.")
        stream.extend_head(len(stream.head) + 4 * HEAD_BYTES)
    above = stream.head[: found.end()].splitlines()
    lines = LINES.records(to_utf8(b"\n".join(above).removeprefix(codecs.BOM_UTF8), options.encoding)[0])
    header = [line for line in lines if line.text.strip()[:1] not in ("", "%")]
    declarations, kinds = ["@relation table"], []
    for line, text in header[header[0].text.strip().lower().startswith("@relation") : -1]:
        if is_undecoded(text):
            raise InputError(f"{stream.name}, line {line}: this is not valid text. ", *GIVE_ENCODING)
        match = _ATTRIBUTE.fullmatch(text.strip())
        if not match or not (match[2].lower() in (*_UNTYPED, "string") or match[2].startswith("{")):
            raise InputError(
                f"{stream.name}, line {line}: this is no ARFF attribute of numbers, dates or text. Correct it."
            )
        kinds.append(match[2].lower())
        declarations.append(f"@attribute {match[1]} {'string' if kinds[-1] in _UNTYPED else match[2]}")
    declarations.append("@data")
    try:
        names = [name for name, _ in arff.load(declarations)["attributes"]]
    except (arff.ArffException, ValueError):
        raise InputError(
            f"The ARFF attributes of {stream.name} cannot be read. Give each a name of its own."
        ) from None
    untyped = frozenset(name for name, kind in zip(names, kinds, strict=True) if kind in _UNTYPED)
    parser = ArffParser(declarations, {name: place for place, name in enumerate(names)}, untyped)
    origin = Origin(stream.name, replace(options, header=True), stream.path, "line")
    return TextSource(stream, origin, parser, names, len(above), {line for line, _ in header})
