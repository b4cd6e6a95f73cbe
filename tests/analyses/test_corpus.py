"""Real traces against answers from elsewhere: a plain reading with the otf2 package, and Scalasca."""

import json
import tarfile

import pytest

import tracetune
from tests.support.answers import MICROSECOND, check_causes, check_waits, opened
from tests.support.archives import converted
from tests.support.sketch import table


def check_figures(trace, figures):
    info = tracetune.info(trace).iloc[0]
    for key in ("events", "messages_sent", "bytes_sent"):
        assert info[key] == figures[key]
    assert info.duration_s == pytest.approx(figures["duration_s"], abs=MICROSECOND)
    assert (info.repairs == 0) == figures["well_nested"]
    regions = figures.get("regions")
    if regions:
        visits = {name: region.get("visits", 0) for name, region in regions.items()}
        times = {name: region["time"] for name, region in regions.items()}
        # The plain reading makes no calls of a stream's copies, which have no region in the archive.
        assert {
            name: count for name, count in table(trace, "visits", "region").items() if "[copy" not in name
        } == visits
        own_times = {name: time for name, time in table(trace, "time", "region").items() if "[copy" not in name}
        assert own_times == pytest.approx(times, abs=MICROSECOND)
    factors = tracetune.metrics(trace, window="whole").iloc[0]
    for key, value in figures.get("efficiency", {}).items():
        assert factors[key] == pytest.approx(value, abs=1e-6), key


def check_scalasca(trace, answers):
    places = [(location["rank"], location["thread"]) for location in answers["locations"]]
    is_mpi_only = all(thread == 0 for _, thread in places)
    has_tasks = any(path.startswith("TASKS") for path in answers["by_callpath"]["visits"])

    def comparable(values):
        # Scalasca lists each task a second time, under the barrier where it ran.
        return {key: value for key, value in values.items() if value and (key[0].startswith("TASKS") or not has_tasks)}

    metrics = ["visits"]
    # Scalasca charges OpenMP's forks and joins to the parallel region, so the times of such runs differ.
    if is_mpi_only or has_tasks:
        metrics.append("time")
    for metric in metrics:
        expected = {
            (path, *place): value
            for path, values in answers["by_callpath"][metric].items()
            for place, value in zip(places, values, strict=True)
            if path != "<program>"
        }
        actual = table(trace, metric, "callpath,location")
        assert comparable(actual) == pytest.approx(comparable(expected), abs=MICROSECOND), metric


@pytest.mark.having("figures.json")
def test_figures(archive):
    check_figures(opened(archive), json.loads((archive / "figures.json").read_text()))


@pytest.mark.having("scalasca.json")
def test_time_and_visits_match_scalasca(archive):
    check_scalasca(opened(archive), json.loads((archive / "scalasca.json").read_text()))


def test_the_big_trace(corpus, tmp_path):
    with tarfile.open(corpus / "scorep/big.tar.xz") as packed:
        packed.extraction_filter = getattr(tarfile, "data_filter", None)  # Debian 12's Python has none.
        packed.extractall(tmp_path)
    trace = converted(tmp_path / "big")
    check_figures(trace, json.loads((tmp_path / "big" / "figures.json").read_text()))
    answers = json.loads((tmp_path / "big" / "scalasca.json").read_text())
    check_scalasca(trace, answers)
    check_waits(trace, answers)
    check_causes(trace, answers)
    assert (trace.sends.receive >= 0).all()


def test_no_sound_archive_is_called_damaged(archive):
    trace = opened(archive)
    assert not trace.locations.damaged.any()
    assert not [warning for warning in trace.header.warnings if "missing" in warning or "damaged" in warning]
    if "eztrace" not in archive.parts:
        assert (trace.sends.receive >= 0).all()


def test_ipc_and_cache_ratios_are_ratios_of_sums(corpus):
    trace = opened(corpus / "public/otf2/epoch-4-counters")
    metrics = "ipc,PAPI_TOT_INS,PAPI_TOT_CYC,l2_miss_ratio,PAPI_L2_DCM,PAPI_L1_DCM"
    rows = tracetune.profile(trace, metrics).set_index("region")
    assert rows.ipc["epoch"] == pytest.approx(1.8557790172489304)
    assert rows.ipc.tolist() == pytest.approx((rows.PAPI_TOT_INS / rows.PAPI_TOT_CYC).tolist(), nan_ok=True)
    assert rows.l2_miss_ratio["epoch"] == pytest.approx(rows.PAPI_L2_DCM["epoch"] / rows.PAPI_L1_DCM["epoch"])
    assert table(trace, "bytes_sent", "region")["MPI_Sendrecv"] is None


@pytest.mark.parametrize(("name", "events"), [("halo", 666), ("hybrid", 194), ("hybrid_ompt", 264)])
def test_eztrace(corpus, name, events):
    trace = opened(corpus / "eztrace" / name)
    assert tracetune.info(trace).events[0] == events
    assert table(trace, "mpi_time", "region")["MPI_Allreduce" if "hybrid" in name else "MPI_Waitall"] > 0
    assert "does not align the clocks" in trace.header.warnings[0]
    assert (trace.sends.peer >= 0).any()
    assert any("No receive is recorded" in warning for warning in trace.header.warnings) == (name == "halo")
    assert any("Repaired unbalanced call stacks" in warning for warning in trace.header.warnings)


def test_streams_and_metric_locations_are_not_threads(corpus):
    trace = opened(corpus / "public/otf2/casita-cloverleaf-oaccregions-cudafull")
    assert len(trace.locations) == 6
    assert tracetune.metrics(trace).threads[0] == 2
    on_device = {place for place, seconds in table(trace, "device_time", "location").items() if seconds}
    assert on_device == {(0, 1), (1, 1)}


def test_hybrid_factors_multiply(corpus):
    row = tracetune.metrics(opened(corpus / "scorep/hybrid")).iloc[0]
    for key in ("parallel_efficiency", "load_balance", "communication_efficiency"):
        assert row[f"mpi_{key}"] * row[f"omp_{key}"] == pytest.approx(row[key])
    assert row.window == "mpi"
