"""The command's contract: keys, streams and exit codes."""

import csv
import io
import json
import shutil
from pathlib import Path

import pytest
from PySide6.QtGui import QImage

import tracetune
from tests.support.archives import copy_of_demo, writing
from tests.support.command import as_json, run
from tracetune.app.demo_runs import DEMO_RUNS
from tracetune.app.launch import system_libraries

RUN = DEMO_RUNS[2]
NO_DISPLAY = {"QT_QPA_PLATFORM": "", "DISPLAY": "", "WAYLAND_DISPLAY": ""}


@pytest.fixture(scope="module", autouse=True)
def compiled(tmp_path_factory):
    """Compiles the kernels first, so that no test sees the line that announces that."""
    assert run("demo", cwd=tmp_path_factory.mktemp("demo"), **NO_DISPLAY).returncode == 0


def test_info():
    info = as_json("info", RUN)
    expected = {"events": 2352, "locations": 4, "messages_sent": 120, "bytes_sent": 61440, "warnings": []}
    assert {key: info[key] for key in expected} == expected
    assert info["duration_s"] == pytest.approx(0.571480795)


def test_metrics_default_to_the_mpi_window_and_explain_what_is_absent():
    one, four = as_json("metrics", DEMO_RUNS[0], RUN)
    assert (one["trace"], four["window"], four["ipc"]) == (str(DEMO_RUNS[0]), "mpi", None)
    assert four["unavailable"]["ipc"] == "no instruction counter in this trace"
    assert {key for key, value in four.items() if value is None} == set(four["unavailable"])
    assert four["window_s"][0] == pytest.approx(four["startup_share"] * 0.571480795)
    assert four["runtime_s"] == pytest.approx(four["window_s"][1] - four["window_s"][0])
    assert as_json("metrics", RUN, "--window", "whole")[0]["parallel_efficiency"] == pytest.approx(0.5852293396968598)


def test_findings_causes_and_health():
    best = as_json("findings", DEMO_RUNS[0], DEMO_RUNS[3])[0]
    assert (best["callpath"], best["trace"]) == ("main/solve/boundary_source", str(DEMO_RUNS[3]))
    assert best["gain_s"] > 0 and best["evidence"]["process"] == 7
    assert run("findings", RUN).stdout.startswith("1. boundary_source is imbalanced")
    assert as_json("causes", RUN, "-m", "wait_at_nxn")[-1]["callpath"] == "main/solve/boundary_source"
    counts = {row["check"]: row["count"] for row in as_json("health", RUN, "--align-clocks")}
    assert counts["clock_violations"] == 0


def test_profile_is_the_same_in_json_csv_and_python():
    arguments = ["profile", RUN, "--metric", "time,visits,bytes_sent", "--by", "callpath,location"]
    arguments += ["--window", "200ms:0.4"]
    rows = as_json(*arguments)
    assert list(rows[0]) == ["callpath", "process", "thread", "time", "visits", "bytes_sent"]

    csv_rows = list(csv.DictReader(io.StringIO(run(*arguments, "--format", "csv").stdout)))
    assert csv_rows == [{key: str(value) for key, value in row.items()} for row in rows]

    frame = tracetune.profile(RUN, ["time", "visits", "bytes_sent"], ["callpath", "location"], window=(0.2, 0.4))
    assert frame.to_dict("records") == rows


def test_instances():
    rows = as_json("instances", RUN, "--metric", "time", "--callpath", "main/solve/boundary_source", "--top", "3")
    assert [list(row) for row in rows] == [["start_s", "end_s", "process", "thread", "callpath", "value"]] * 3
    assert [row["process"] for row in rows] == [3, 3, 3]
    assert rows[0]["value"] == pytest.approx(rows[0]["end_s"] - rows[0]["start_s"])
    assert rows[0]["value"] >= rows[1]["value"] >= rows[2]["value"]


def test_convert_writes_a_store_that_stands_alone(tmp_path):
    demo = copy_of_demo(tmp_path)
    assert run("convert", demo, tmp_path / "run.h5").returncode == 0
    shutil.rmtree(demo)
    assert as_json("profile", tmp_path / "run.h5") == as_json("profile", RUN)


def test_warnings_go_to_standard_error_and_the_exit_is_zero(tmp_path):
    demo = copy_of_demo(tmp_path)
    (demo / "traces" / "0.evt").unlink()
    result = run("profile", demo, "--metric", "time,ipc", "--format", "json")
    assert (result.returncode, json.loads(result.stdout)[0]["ipc"]) == (0, None)
    assert "traces/0.evt is missing" in result.stderr and "no instruction counter" in result.stderr


def test_names_stay_text(tmp_path):
    with writing(tmp_path) as archive:
        archive.leaf(archive.ranks[0], 0, 2, "=cmd|'/c calc'!A0")
        archive.leaf(archive.ranks[0], 2, 3, "[bold]\x1b[2Jred\n")
    assert run("profile", tmp_path, "-m", "visits").stdout.splitlines()[2].startswith(r"[bold]\x1b[2Jred\n ")
    assert run("profile", tmp_path, "--format", "csv").stdout.splitlines()[1] == "'=cmd|'/c calc'!A0,2.0,1"


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (("info", "/no/such/trace"), 1, "/no/such/trace: No such file or directory"),
        (("metrics", RUN, "--window", "5:6"), 1, f"{RUN}: the window 5:6 begins after the run, which lasts 571 ms"),
        (("profile", RUN, "--locations", "9"), 1, "has no location 9"),
        (("convert", RUN, "/no/such/folder/out.h5"), 1, "out.h5: cannot be written"),
        (("metrics", RUN, "--window", "2:1"), 2, "must end after it starts"),
        (("metrics", RUN, "--window", "soon"), 2, "'soon' is no window"),
        (("profile", RUN, "--metric", "vists"), 2, "no metric 'vists'; did you mean 'visits'?"),
        (("profile", RUN, "--by", "colour"), 2, "no key to group by 'colour'"),
        (("instances", RUN, "--callpath", "main/sweeep"), 2, "did you mean 'sweep'"),
        (("convert", RUN, "out.txt"), 2, "must end in one of .h5"),
        (("metrcs", RUN), 2, "did you mean 'metrics'?"),
        ((RUN,), 1, "there is no display"),
    ],
)
def test_errors_are_one_line(arguments, status, message):
    result = run(*arguments, **NO_DISPLAY)
    assert (result.returncode, result.stdout, len(result.stderr.splitlines())) == (status, "", 1)
    assert message in result.stderr


def test_a_wrong_flag_exits_with_two():
    assert run("metrics", RUN, "--format", "xml").returncode == 2
    assert run("metrics").returncode == 2


def test_tables_load_neither_qt_nor_pandas():
    imported = run("metrics", RUN, PYTHONPROFILEIMPORTTIME="1").stderr
    assert "numpy" in imported and "PySide6" not in imported and "pandas" not in imported


def test_the_demo_without_a_display_prints_metrics_and_saves_a_picture(tmp_path):
    result = run("demo", cwd=tmp_path, **NO_DISPLAY)
    assert result.returncode == 0, result.stderr
    assert "parallel_efficiency 100.0% 84.4% 71.7% 65.0%" in " ".join(result.stdout.split())
    assert QImage(tmp_path / "tracetune-demo.png").size().toTuple() == (1600, 1000)


def test_a_snapshot_is_sharp_on_hidpi(tmp_path):
    result = run("snapshot", RUN, "-o", tmp_path / "x.png", "--size", "1366x768", "-c", "sweep", QT_SCALE_FACTOR="2")
    assert (result.returncode, QImage(tmp_path / "x.png").size().toTuple()) == (0, (2732, 1536))


def test_a_missing_qt_library_gives_the_install_line(tmp_path):
    (tmp_path / "libxcb-cursor.so.0").touch()  # The loader finds this first, and cannot load it.
    result = run("demo", LD_LIBRARY_PATH=str(tmp_path), QT_QPA_PLATFORM="xcb", DISPLAY=str(tmp_path / "display"))
    assert (result.returncode, len(result.stderr.splitlines())) == (1, 1)
    assert system_libraries.install_line("xcb") in result.stderr


def test_ci_installs_what_the_install_line_names():
    script = (Path(__file__).parents[3] / ".ci" / "run").read_text().split()
    assert set(" ".join(system_libraries.PACKAGES["apt-get"][1:]).split()) <= set(script)
