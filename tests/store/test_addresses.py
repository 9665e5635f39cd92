"""Each part of a database's URL is obeyed or refused."""

import pytest

import minicolumn


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("address", "words"),
    [
        ("sqlite://a.db", "three slashes"),
        ("sqlite://folder/a.db", "no host"),
        ("sqlite://ada:s3cret@/a.db", "no host"),
        ("sqlite:/a.db", "three slashes"),
        ("sqlite:a.db", "three slashes"),
        ("sqlite:///", "then a path"),
        ("file:a.db?mode=ro", "three slashes"),
        ("sqlite+aiosqlite:///a.db", "not aiosqlite"),
        ("sqlite:///a.db?mode=memory", "only mode=ro"),
        ("sqlite:///a.db?immutable", "'immutable'"),
        ("sqlite:///a.db?timeout=3", "lock_timeout"),
        ("sqlite:///file:a.db", "needs uri=true"),
        ("sqlite:///file://host/a.db?uri=true", "no host"),
        ("postgresql+asyncpg:///db?host={folder}", "not asyncpg"),
        ("postgresql+psycopg2:///db?host={folder}", "Start the URL with postgresql://"),
        ("postgresql:///db?host={folder}&client_encoding=latin1", "UTF-8"),
        ("{folder}/postgresql:/ada:s3cret@/db", "malformed"),
        ("host={folder} dbname=db", "malformed"),
    ],
)
def test_refused(address, words, tmp_path):
    with pytest.raises(minicolumn.ArgumentError, match=words) as caught:
        minicolumn.connect(address.format(folder=tmp_path))
    assert "s3cret" not in str(caught.value) and not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "address",
    [
        "sqlite:///a.db",
        "sqlite+pysqlite:///a.db",
        "sqlite:///{folder}/a.db",
        "sqlite:///file:%61.db?uri=true",
    ],
)
def test_spellings_of_one_file(address, tmp_path):
    with minicolumn.connect(address.format(folder=tmp_path)) as db:
        db.create_vectors()
    assert [path.name for path in tmp_path.iterdir()] == ["a.db"]


@pytest.mark.parametrize("address", ["sqlite:///a.db?mode=ro", "sqlite:///file:a.db?mode=ro&uri=true"])
def test_a_read_only_url_follows_the_file_and_never_changes_it(address, tmp_path):
    with minicolumn.connect(address) as reader, minicolumn.connect("a.db") as writer:
        with pytest.raises(minicolumn.StorageError, match="mode=ro"):
            reader.create_vectors()
        assert not list(tmp_path.iterdir())
        index = writer.create_vectors()
        for count in (1, 2):
            index.add([[1.0]])
            assert reader.index().query([[1.0]]).found[0] == count
        for change in (lambda: reader.index().delete(0), reader.compact, lambda: reader.drop("default")):
            with pytest.raises(minicolumn.StorageError, match="mode=ro"):
                change()
        assert len(index) == 2
