"""Bytes to UTF-8."""

import codecs
import functools
import re
from itertools import islice

from minicolumn.errors import InputError, ReadOption
from minicolumn.formats.streams import Stream

_MARKS = {codecs.BOM_UTF32_LE: "utf-32", codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}


def _guess(sample: bytes, candidates: list[str]) -> str | None:
    from charset_normalizer import from_bytes  # slow to import, and UTF-8 needs none of it

    best = from_bytes(sample, cp_isolation=candidates, threshold=0.5).best()
    return codecs.lookup(best.encoding).name if best else None


def _narrow_encoding(data: bytes) -> str | None:
    """Give the encoding of text whose line ends are single bytes, or None if it is all ASCII."""
    if data.isascii():
        return None
    # Other encodings hardly ever form a valid UTF-8 sequence, so stray bytes beside one are damage.
    if not data.decode(errors="ignore").isascii():
        return "utf-8"
    # Left to choose freely, the library takes short Western text for one of a dozen other code pages.
    lines = islice((line for line in data.splitlines() if not line.isascii()), 100)
    return _guess(b"\n".join(lines), ["cp1252"]) or "utf-8"


def prepare_text(stream: Stream, encoding: str | None) -> str | None:
    """Find a stream's encoding, and recode it unless it can be cut into lines as it is."""
    head, start = stream.head, stream.head[:400]
    encoding = encoding or next((name for mark, name in _MARKS.items() if head.startswith(mark)), None)
    if encoding is None and start.count(0) > len(start) / 8:
        encoding = _guess(start, ["utf_16_le", "utf_16_be"])
        if encoding is None:
            raise InputError(
                f"{stream.name} is neither text nor a format that minicolumn reads. "
                "Save it as CSV or Parquet, or give ",
                ReadOption("encoding"),
                " if it is text.",
            )
    # The last line may stop in the middle of a character.
    encoding = encoding or _narrow_encoding(head[: max(head.rfind(b"\n"), head.rfind(b"\r")) + 1])
    if encoding and _needs_recoding(encoding):
        stream.recode(encoding)
    return encoding


def is_undecoded(text: str) -> bool:
    """Tell whether this holds bytes that were invalid in their encoding."""
    return bool(re.search("[\ud800-\udfff]", text))


@functools.cache
def _needs_recoding(encoding: str) -> bool:
    """Tell whether bytes below 128 may stand for other characters than in ASCII, as in UTF-16 and ISO 2022."""
    sample = bytes(range(128)) + b"\\u0041\x1b$B;3"  # with the escapes that some encodings have
    return sample.decode(encoding, "replace") != sample.decode()


def to_utf8(data: bytes, encoding: str | None) -> tuple[bytes, bool]:
    """Give whole lines of a prepared stream as UTF-8, and whether all were valid. Invalid bytes stay so."""
    if data.isascii():
        return data, True
    encoding = encoding or _narrow_encoding(data)
    if encoding is None or _needs_recoding(encoding) or encoding == "utf-8-sig":
        encoding = "utf-8"
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError:
        return data.decode(encoding, "surrogateescape").encode(errors="surrogateescape"), False
    return data if encoding == "utf-8" else text.encode(), True
