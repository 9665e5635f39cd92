import pytest


@pytest.fixture
def file(tmp_path):
    """A function that saves text or bytes and gives the path."""

    def save(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save
