"""Format 2: segments hold similar rows, so their row numbers overlap.

No table changes, and the segments of format 1 stay readable. The revision keeps release 0.1.0 away from
segments that it would misread.
"""

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    pass
