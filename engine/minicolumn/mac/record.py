"""What a mac keeps in its index record, as typed objects."""

from dataclasses import asdict, dataclass

from minicolumn.mac.settings import Settings
from minicolumn.store.indexes import IndexRecord

_SHOWN = ("modules", "units", "inputs", "wiring", "rule")  # by `info`


@dataclass(frozen=True)
class Columns:
    """The columns in which a table has its sequences and their ids."""

    items: str | None = None
    id: str | None = None


@dataclass(frozen=True)
class Tally:
    """What a mac has counted while it learned. The weights alone do not tell these."""

    count: int  # of sequences
    longest: int  # the frames or tokens in the longest sequence
    frame_sizes: list[tuple[int, int]]  # each size, with its number of frames


@dataclass(frozen=True)
class MacRecord:
    """The contents of `IndexRecord.settings`."""

    settings: Settings
    tally: Tally | None = None  # None until something is learned
    columns: Columns = Columns()  # those of the last table that was learned
    line_ids: bool = False  # whether learned lines of text began with ids

    @classmethod
    def of(cls, record: IndexRecord) -> "MacRecord":
        stored, counts = record.settings, record.settings.get("counts")
        return cls(
            Settings(**stored["mac"]),
            Tally(counts["count"], counts["longest"], counts["frame_sizes"]) if counts else None,
            Columns(**stored.get("columns", {})),
            stored.get("line_ids", False),
        )

    def put_into(self, record: IndexRecord) -> None:
        record.settings |= {
            "mac": asdict(self.settings),
            "columns": asdict(self.columns),
            "line_ids": self.line_ids,
        }
        if self.tally:
            record.settings["counts"] = asdict(self.tally)
        record.summary |= {name: getattr(self.settings, name) or None for name in _SHOWN}


def blank_record(name: str, asked: dict[str, object]) -> IndexRecord:
    """Give the record of a mac that has the asked settings and has learned nothing."""
    record = IndexRecord(0, name, "mac", 0, {"rows": 0, "segments": 0}, {})
    MacRecord(Settings.asked(**asked)).put_into(record)
    record.summary |= {"edges": 0, "tokens": 0, "saturation": 0.0, "room": None, "nearly_full": False}
    return record
