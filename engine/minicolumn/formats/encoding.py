"""Bytes to UTF-8."""

import codecs
import re
from itertools import islice

from minicolumn.errors import InputError
from minicolumn.formats.streams import Stream

_MARKS = {codecs.BOM_UTF32_LE: "utf-32", codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}


def _guess(sample: bytes, candidates: list[str]) -> str | None:
    from charset_normalizer import from_bytes  # slow to import, and UTF-8 needs none of it

    best = from_bytes(sample, cp_isolation=candidates, threshold=0.5).best()
    return codecs.lookup(best.encoding).name if best else None


def narrow_encoding(data: bytes) -> str | None:
    """The encoding of text whose line ends are single bytes, or None if it is all ASCII."""
    if data.isascii():
        return None
    # Other encodings hardly ever form a valid UTF-8 sequence, so stray bytes beside one are damage.
    if not data.decode(errors="ignore").isascii():
        return "utf-8"
    # Left to choose freely, the library takes short Western text for one of a dozen other code pages.
    lines = islice((line for line in data.splitlines() if not line.isascii()), 100)
    return _guess(b"\n".join(lines), ["cp1252"]) or "utf-8"


def prepare_text(stream: Stream, encoding: str | None) -> str | None:
    """Find a stream's encoding, and recode it if its line ends are not single bytes."""
    head, start = stream.head, stream.head[:400]
    encoding = encoding or next((name for mark, name in _MARKS.items() if head.startswith(mark)), None)
    if encoding is None and start.count(0) > len(start) / 8:
        encoding = _guess(start, ["utf_16_le", "utf_16_be"])
        if encoding is None:
            raise InputError(
                f"{stream.name} is neither text nor a format that minicolumn reads. "
                "Save it as CSV or Parquet, or pass --input-format or --encoding."
            )
    # The last line may stop in the middle of a character.
    encoding = encoding or narrow_encoding(head[: head.rfind(b"\n") + 1])
    if encoding and is_wide(encoding):
        stream.recode(encoding)
    return encoding


def is_undecoded(text: str) -> bool:
    """Whether this holds bytes that were invalid in their encoding."""
    return bool(re.search("[\ud800-\udfff]", text))


def is_wide(encoding: str) -> bool:
    return b"\n,".decode(encoding, "replace") != "\n,"


def to_utf8(data: bytes, encoding: str | None) -> tuple[bytes, bool]:
    """Whole lines of a prepared stream as UTF-8, and whether all were valid. Invalid bytes stay invalid."""
    if data.isascii():
        return data, True
    encoding = encoding or narrow_encoding(data)
    if encoding is None or is_wide(encoding) or encoding == "utf-8-sig":
        encoding = "utf-8"
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError:
        return data.decode(encoding, "surrogateescape").encode(errors="surrogateescape"), False
    return data if encoding == "utf-8" else text.encode(), True
