"""Stated limits. Each is far above real use, and input beyond it is refused quickly."""

MOST_COLUMNS = 100_000
MOST_CELL_BYTES = 2**20
MOST_LINE_BYTES = 2**25  # one record of a text file, after decompression
MOST_WHOLE_BYTES = 2**30  # input that has to be in memory at once, after decompression
MOST_SHEET_CELLS = 50_000_000  # the rectangle that holds a worksheet's cells
MOST_NESTING = 16  # of lists in a cell
MOST_K = 1_000_000  # matches asked for in one query
MOST_DONORS = 500  # best rows that `fill` uses for one row; its time grows with their cube
MOST_ID_BYTES = 1_000  # PostgreSQL refuses index entries of about 2,700 bytes
MOST_ELEMENTS = 10_000_000  # of one set
MOST_RADII = 16  # in one query of sets
MOST_WEIGHT = 16  # of a feature
MOST_LEVELS = 64  # of labels linked to parent labels
MOST_DETAILS = 10_000_000  # queries times k times features, in one explanation
MOST_COMPARISONS = 2_000  # in one condition; a list after `in` counts as one
MOST_CONDITION_DEPTH = 100  # of `and`, `or` and `not` inside each other
MOST_PATTERN_LENGTH = 1_000  # characters after `like`
