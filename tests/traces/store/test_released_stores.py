"""Stores that a release wrote open whole. tests/data/README.md says what the frozen ones hold."""

import h5py
import pytest

import tracetune
from tests.support.corpus import DATA
from tests.support.sketch import table
from tracetune.traces.store.upgrades import TABLES_OF_VERSION_1

EVERY_TABLE = DATA / "store-v1-every-table.h5"


@pytest.fixture(params=["store-v1-every-table.h5", "store-v1-compressed.h5", "exported again"])
def trace(request, tmp_path):
    if request.param == "exported again":
        tracetune.convert(EVERY_TABLE, tmp_path / "again.h5")
        return tracetune.open_trace(tmp_path / "again.h5")
    return tracetune.open_trace(DATA / request.param)


def test_every_stored_column_comes_back(trace):
    with h5py.File(EVERY_TABLE, "r") as file:
        assert set(file) == TABLES_OF_VERSION_1 | {"header"}
        for name in TABLES_OF_VERSION_1:
            for column, dataset in file[name].items():
                assert len(dataset), f"the frozen /{name} must not be empty"
                values = getattr(getattr(trace, name), column)
                if isinstance(values, list):
                    assert values == dataset[()].tobytes().decode().split("\0")[:-1]
                else:
                    assert values.tolist() == dataset[()].tolist()


def test_the_header_and_the_definitions(trace):
    header = trace.header
    assert (header.format, header.ticks_per_second, header.origin, header.duration) == ("OTF2", 1000, 5000, 20_000)
    assert header.about == {"Command": "./app 100"}
    assert header.warnings == ("Repaired unbalanced call stacks: closed 1 region that had no leave",)
    assert [trace.location_name(location) for location in range(4)] == [
        "Rank 0 · Master thread",
        "Rank 0 · OMP thread 1",
        "Rank 1 · Master thread",
        "Rank 1 · GPU",
    ]
    main = trace.regions.name.index("main")
    assert (trace.regions.file[main], trace.regions.first_line[main]) == ("größe.c", 3)


def test_the_events_mean_what_they_meant(trace):
    def seconds(metric, **options):
        return {key: value for key, value in table(trace, metric, **options).items() if value}

    assert seconds("mpi_wait") == pytest.approx({"main/MPI_Wait": 0.2, "main/MPI_Bcast": 0.1})
    assert seconds("device_time") == pytest.approx({"kernel": 0.06})
    assert table(trace, by="callpath,location")["main/!$omp parallel", 0, 1] == pytest.approx(0.09)
    assert table(trace, "bytes_sent")["main/MPI_Isend"] == 4096
    assert table(trace, "io_bytes_written")["main/write"] == 1000
    assert table(trace, "cycles")["main/step"] == pytest.approx(4800)


def test_the_summaries_mean_what_they_meant(trace):
    """There are 40 steps of 60 ms, one every 100 ms from 1 s on. The window cuts some blocks and covers others."""
    assert table(trace, "visits")["main/step"] == 40
    assert table(trace, window=(1.53, 4.5))["main/step"] == pytest.approx(0.03 + 29 * 0.06)
    assert table(trace, "max_duration")["main"] == 20


def test_a_store_of_a_real_run():
    trace = tracetune.open_trace(DATA / "store-v1.h5")
    assert tracetune.info(trace).events[0] == 446
    assert table(trace, "visits", "region")["work"] == 54
    assert tracetune.metrics(trace, window="whole").mpi_load_balance[0] == pytest.approx(0.981514081186868)
