"""Macs that release 0.1.0 stored give its answers, and go on learning as it would have."""

import gzip
import json
from pathlib import Path

import pytest

import minicolumn
from mac.release_0_1_0.make import SETTINGS, answers

FOLDER = Path(__file__).parent / "release_0_1_0"


@pytest.mark.parametrize("name", SETTINGS)
def test_a_stored_mac_keeps_its_answers(tmp_path, name):
    case = json.loads(gzip.decompress((FOLDER / "answers.json.gz").read_bytes()))[name]
    path, sequences = tmp_path / "macs.db", case["sequences"]
    path.write_bytes(gzip.decompress((FOLDER / "macs.db.gz").read_bytes()))
    with minicolumn.connect(path) as db:
        assert answers(db[name], sequences) == case["stored"]
        db[name].learn(sequences[12:18])
    with minicolumn.connect(path) as db:
        assert answers(db[name], sequences) == case["after more"]
        assert db[name].check().ok
