"""Reading a whole source into plain Python values."""

from minicolumn.formats import ReadOptions, Source, open_source


def plain(value):
    return None if value != value else value


def batches(source, wants="infer", *, rows=1000, reject=False, start=None):
    wants = dict.fromkeys(source.columns, wants) if isinstance(wants, str) else wants
    choices = {}
    for chunk in source.chunks(rows, start):
        batch = chunk.read(wants, choices, reject=reject)
        choices |= batch.choices
        yield batch


def read(data, wants="infer", *, rows=1000, expect=(), start=None, **flags):
    """Columns by name, with None for every missing cell."""
    source = data if isinstance(data, Source) else open_source(data, ReadOptions(**flags), expect=expect)
    columns = {name: [] for name in (source.columns if isinstance(wants, str) else wants)}
    for batch in batches(source, wants, rows=rows, start=start):
        for name, cells in batch.table.to_pydict().items():
            columns[name] += map(plain, cells)
    return columns
