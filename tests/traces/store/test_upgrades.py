"""The store can grow: each test makes a change that a later release might, and opens a store from before it."""

import json
import shutil
from dataclasses import dataclass
from typing import Annotated

import h5py
import numpy as np
import pytest

import tracetune
from tests.support.corpus import DATA
from tracetune.basics.arrays import I32
from tracetune.traces import tables
from tracetune.traces.schema import Default, Text
from tracetune.traces.store import reading, upgrades
from tracetune.traces.trace import TABLES


@pytest.fixture
def store(tmp_path):
    return shutil.copy(DATA / "store-v1-every-table.h5", tmp_path / "old.h5")


def test_a_new_column_gets_its_default(store, monkeypatch):
    @dataclass(frozen=True, eq=False)
    class Processes(tables.Processes):
        pid: Annotated[I32, Default(-1)]
        command: Annotated[Text, Default("unknown")]

    monkeypatch.setitem(TABLES, "processes", Processes)
    processes = tracetune.open_trace(store).processes
    assert processes.name == ["Rank 0", "Rank 1"]
    assert processes.pid.tolist() == [-1, -1]
    assert processes.command == ["unknown", "unknown"]


def test_a_new_table_is_empty(store, monkeypatch):
    with h5py.File(store, "r+") as file:
        del file["locks"]
    with pytest.raises(tracetune.FileError, match="/locks/location is missing"):
        tracetune.open_trace(store)

    monkeypatch.setattr(reading, "TABLES_OF_VERSION_1", upgrades.TABLES_OF_VERSION_1 - {"locks"})
    assert len(tracetune.open_trace(store).locks) == 0


def test_a_new_field_of_the_header_gets_its_default_and_an_unknown_one_is_left_aside(store):
    with h5py.File(store, "r+") as file:
        header = json.loads(file["header"][()].tobytes())
        del header["about"]
        header["from a later release"] = 1
        del file["header"]
        file["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    assert tracetune.open_trace(store).header.about == {}


@pytest.mark.parametrize(("stored_version", "tag"), [(1, 71), (2, 8), (3, 7)])
def test_a_store_goes_through_the_upgrades_after_its_version(store, monkeypatch, stored_version, tag):
    def multiply_tags(contents):
        contents.replace("sends/tag", contents.column("sends/tag", np.dtype("int64")) * 10)

    def raise_tags(contents):
        contents.replace("sends/tag", contents.column("sends/tag", np.dtype("int64")) + 1)

    monkeypatch.setattr(upgrades, "UPGRADES", [multiply_tags, raise_tags])
    with h5py.File(store, "r+") as file:
        file.attrs["format_version"] = stored_version
    before = store.read_bytes()
    assert tracetune.open_trace(store).sends.tag.tolist() == [tag]
    assert store.read_bytes() == before


def test_every_column_added_since_version_1_has_a_default():
    with h5py.File(DATA / "store-v1-every-table.h5", "r") as file:
        for name in upgrades.TABLES_OF_VERSION_1:
            required = {column.name for column in TABLES[name].columns() if not column.default}
            assert required <= set(file[name]), name
