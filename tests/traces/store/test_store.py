import re
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

import tracetune
from tests.support.corpus import TESTS
from tests.support.sketch import table
from tracetune import FileError
from tracetune.traces.store.seal import Seal
from tracetune.traces.trace import TABLES


@pytest.fixture
def store(tmp_path, jacobi):
    """Without the checksums of an exported one, which would hide the checks behind them."""
    return Path(shutil.copy(jacobi[4].store, tmp_path / "run.h5"))


def test_an_exported_store_notices_overwritten_values(store, jacobi):
    tracetune.convert(jacobi[4], store)
    with h5py.File(store, "r+") as file:
        file["rows/time"][100:200] = 0
    with pytest.raises(FileError, match="/rows/time does not match its checksum"):
        tracetune.open_trace(store)


def test_threads_must_be_numbered_in_order(store):
    with h5py.File(store, "r+") as file:
        file["locations/process"][...] = 0
    with pytest.raises(FileError, match="/locations is out of order"):
        tracetune.open_trace(store)


def test_a_store_opens_directly_and_is_mapped(store, jacobi):
    trace = tracetune.open_trace(store)
    assert (trace.store, trace.name) == (store, "run")
    assert not trace.rows.time.flags.owndata
    assert table(trace, by="callpath,location") == table(jacobi[4], by="callpath,location")


def test_a_store_names_no_folder_of_the_machine_that_wrote_it(store, jacobi):
    assert bytes(jacobi[4].source.parent) not in store.read_bytes()


def test_a_store_that_another_tool_compressed(store, jacobi):
    with h5py.File(store, "r+") as file:
        for name in ("rows/time", "rows/path"):
            values = file[name][()]
            del file[name]
            file.create_dataset(name, data=values, compression="gzip")
    assert table(tracetune.open_trace(store), window="0.2:0.3") == table(jacobi[4], window="0.2:0.3")


def test_a_newer_store_says_so(store):
    with h5py.File(store, "r+") as file:
        file.attrs["format_version"] = 99
    with pytest.raises(FileError, match=r"written by a newer tracetune \(store version 99"):
        tracetune.open_trace(store)


def test_a_truncated_store(store):
    store.write_bytes(store.read_bytes()[:50_000])
    with pytest.raises(FileError, match=r"run\.h5: the HDF5 file is damaged or incomplete"):
        tracetune.open_trace(store)


def test_another_programs_hdf5(tmp_path):
    with h5py.File(tmp_path / "mesh.h5", "w") as file:
        file["x"] = [1.0]
    with pytest.raises(FileError, match=r"no event table was recognised in this file\. Found: /x"):
        tracetune.open_trace(tmp_path / "mesh.h5")


def test_links_to_other_files_are_not_followed(store, jacobi):
    with h5py.File(store, "r+") as file:
        del file["rows"]
        file["rows"] = h5py.ExternalLink(str(jacobi[4].store), "rows")
    with pytest.raises(FileError, match="/rows/time is missing"):
        tracetune.open_trace(store)


def columns_of_ids():
    for name in ("rows", "paths", "sends", "locations", "blocks", "cells", "slots", "tiles", "shares"):
        for column in TABLES[name].columns():
            if column.into or name == "paths":
                yield f"{name}/{column.name}"


@pytest.mark.parametrize("name", list(columns_of_ids()))
@pytest.mark.parametrize("value", [-2, 10**9])
def test_an_id_out_of_range_is_refused(store, name, value):
    with h5py.File(store, "r+") as file:
        file[name][len(file[name]) // 2] = value
    with pytest.raises(FileError, match="the store is damaged"):
        tracetune.open_trace(store)


@pytest.mark.parametrize("seed", range(25))
@pytest.mark.one_in(2)
def test_wrong_values_that_pass_the_checks_stay_within_bounds(store, seed):
    """The kernels run with bounds checks here, so a stray index would raise."""
    rng = np.random.default_rng(seed)
    with h5py.File(store, "r+") as file:
        for name in ("rows/time", "rows/path", "rows/flags", "cells/slot", "sends/time", "receives/send"):
            if rng.random() < 0.5:
                file[name][...] = rng.permutation(file[name][()])
    trace = tracetune.open_trace(store)
    assert len(tracetune.profile(trace, "time,max_duration,bytes_sent", "location", window="0.2:0.4")) == 4
    assert len(tracetune.instances(trace, "useful_time", "sweep", top=3)) <= 3
    assert len(tracetune.profile(trace, "mpi_wait,critical_path,delay_cost", "location")) == 4


def test_the_manual_describes_every_column():
    manual = (TESTS.parent / "docs" / "store.md").read_text()
    for name, kind in TABLES.items():
        (entry,) = re.findall(rf"^\| `{name}` \|.*", manual, re.MULTILINE)
        shared = {"location", "row", "time"} if "(event)" in entry else set()
        assert {column.name for column in kind.columns()} - shared <= set(re.findall(r"`(\w+)`", entry)), name


def test_a_large_store_is_checked_again_only_after_a_change(jacobi, tmp_path, monkeypatch):
    monkeypatch.setattr("tracetune.traces.store.seal.SMALLEST_SEALED", 0)
    file = tmp_path / "run.h5"
    tracetune.convert(jacobi[1], file)
    assert not Seal(file.stat()).is_intact
    assert table(tracetune.open_trace(file)) == table(tracetune.open_trace(file)) == table(jacobi[1])
    assert Seal(file.stat()).is_intact
    with h5py.File(file, "r+") as store:
        store["rows/path"][5] = 10**6
    with pytest.raises(tracetune.TracetuneError, match="damaged"):
        tracetune.open_trace(file)
