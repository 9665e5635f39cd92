"""What a mac keeps in its index record, as typed objects."""

from dataclasses import asdict, dataclass, field

from minicolumn.mac.settings import Settings
from minicolumn.store.indexes import IndexRecord

KIND = "mac"


@dataclass(frozen=True)
class Columns:
    """The columns in which a table has its sequences and their ids."""

    items: str | None = None
    id: str | None = None


@dataclass(frozen=True)
class Tally:
    """What a mac has counted while it learned. The weights alone do not tell these."""

    count: int = 0  # of sequences
    longest: int = 0  # the frames or tokens in the longest sequence
    frame_sizes: list[tuple[int, int]] = field(default_factory=list)  # each size, with its number of frames
    failing: bool = False  # whether the latest sequences replayed badly


@dataclass(frozen=True)
class MacRecord:
    """The contents of `IndexRecord.settings`."""

    settings: Settings
    tally: Tally | None = None  # None until something is learned
    columns: Columns = Columns()  # those of the last table that was learned
    line_ids: bool = False  # whether learned lines of text began with ids

    @classmethod
    def of(cls, record: IndexRecord) -> "MacRecord":
        stored = record.settings
        return cls(
            Settings(**stored["mac"]),
            Tally(**stored["counts"]) if "counts" in stored else None,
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


_SHOWN = ("modules", "units", "inputs", "wiring", "rule")


def blank_record(name: str, asked: dict[str, object]) -> IndexRecord:
    """Give the record of a mac that has the asked settings and has learned nothing."""
    record = IndexRecord(0, name, KIND, 0, {"rows": 0, "segments": 0}, {})
    MacRecord(Settings.asked(**asked)).put_into(record)
    record.summary |= {"edges": 0, "tokens": 0, "saturation": 0.0, "room": None, "nearly_full": False}
    return record
