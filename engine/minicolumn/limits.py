"""Stated limits. Each is far above real use, and input beyond it is refused quickly."""

MAX_COLUMNS = 100_000
MAX_CELL_BYTES = 2**20
MAX_LINE_BYTES = 2**25  # one record of a text file, after decompression
MAX_WHOLE_BYTES = 2**30  # input that has to be in memory at once, after decompression
MAX_SHEET_CELLS = 50_000_000  # the rectangle that holds a worksheet's cells
MAX_K = 1_000_000  # matches asked for in one query
