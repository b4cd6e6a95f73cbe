"""Saved views in files, in the window and in a batch; reports; the regression gate."""

import codecs
import csv
import json
import re
from dataclasses import replace
from pathlib import Path

import pytest

import tracetune
from tests.support import driving
from tests.support.answers import opened
from tests.support.archives import writing
from tests.support.command import run
from tracetune.analyses.selection.selection import Calls, Scope, Selection, Window
from tracetune.app.demo_runs import DEMO_RUNS
from tracetune.saved_views import batch
from tracetune.saved_views.files import READY_VIEWS, load_view, save_view
from tracetune.saved_views.view import View

FROZEN = Path(__file__).parents[1] / "data" / "view-v1.toml"


def test_the_frozen_view_of_version_1(window, tmp_path):
    view = load_view(FROZEN)
    save_view(view, tmp_path / "again.toml")
    assert load_view(tmp_path / "again.toml") == view
    window.open_view(view)
    window.settle()
    state = window.workspace.state
    assert window.view_notes == () and set(window.docks.shown()) == set(view.panes)
    assert (state.selection.calls, state.selection.focus) == (Calls(("compute",), False, True), {2})
    assert (state.run.trace.seconds(state.zoom.start), window.workspace.colours.of("work")) == (0.06, 0x112233)
    tables = tracetune.extract(view=FROZEN)
    for key in ("histogram", "scatter", "messages", "activity", "series", "source"):
        shown = window.charts[key].sheet().led_by("trace", view.runs[0]).columns
        assert len(tables[key]) > 0 or key == "messages"
        assert tables[key].astype(object).where(tables[key].notna(), None).to_dict("list") == shown, key


@pytest.mark.parametrize("encode", [lambda text: codecs.BOM_UTF8 + text.encode(), lambda text: text.encode("utf-16")])
def test_a_file_from_windows_loads(tmp_path, encode):
    (tmp_path / "v.toml").write_bytes(encode(FROZEN.read_text().replace("\n", " \r\n").replace("colour", "color")))
    assert replace(load_view(tmp_path / "v.toml"), runs=()) == replace(load_view(FROZEN), runs=())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("pains = []", "no key 'pains'; did you mean 'panes'"),
        ("[histogram]\nbinz = 3", r"\[histogram\] has no key 'binz'; did you mean 'bins'"),
        ("panes = ['timelne']", "did you mean 'timeline'"),
        ("[histogram]\nbins = 'many'", "histogram.bins must be a whole number"),
        ("[histogram]\nbins = 0", "must lie between 2 and"),
        ("[formulas]\nx = 'time +'", "formulas.x: .* column 7"),
        ("[selection]\nwindow = 'soon'", "selection.window: 'soon' is no window"),
        ("[colours]\nmain = 'red'", "colours.main must be like"),
        ("version = 2", "newer tracetune"),
        ("panes = [", "TOML is broken"),
    ],
)
def test_a_wrong_file_is_named_with_the_cause(tmp_path, text, message):
    (tmp_path / "v.toml").write_text(text)
    with pytest.raises(tracetune.FileError, match=f"v.toml: .*{message}"):
        load_view(tmp_path / "v.toml")


def test_a_view_saved_on_one_run_gives_the_same_numbers_everywhere(window, jacobi, corpus, tmp_path):
    workspace = driving.show(window, jacobi[4]).workspace
    workspace.configure(formulas={"Long": "time where useful and duration > 3ms", "Misses": "PAPI_L1_DCM"})
    workspace.set_call_mode("Flat")
    workspace.filter(Scope(locations=frozenset({1, 2})))
    window.show_panes(["efficiency", "calls", "histogram", "timeline"])
    window.views.save(tmp_path / "v.toml", exactly=False)
    paths = [DEMO_RUNS[3], corpus / "public/paraver/pypop-epoch-4"]
    result = run("extract", *paths, "--view", tmp_path / "v.toml", "-o", tmp_path, "-f", "json")
    assert (result.returncode, result.stderr.count("Misses: no metric 'PAPI_L1_DCM'")) == (0, 1)
    for path in paths:
        workspace.close_run(workspace.runs[0])
        workspace.apply_view(View())
        window.open_paths([path])
        window.views.use(tmp_path / "v.toml")
        window.settle()
        written = {
            name: [row for row in json.loads((tmp_path / f"{name}.json").read_text()) if row["trace"] == str(path)]
            for name in ("calls", "histogram", "efficiency")
        }
        assert written["histogram"] == window.charts["histogram"].sheet().records()
        assert written["efficiency"][0]["load_balance"] == window.efficiency.sheet().columns["load_balance"][0]
        shown = {row["name"]: (row["time"], row["Long"], row["Misses"]) for row in window.calls.sheet().records()}
        assert all(shown[row["region"]] == (row["time"], row["Long"], row["Misses"]) for row in written["calls"])
        assert any(row["Long"] for row in written["calls"])
        assert ("Misses" in window.banner.label.text() and window.banner.isVisible()) == (path == paths[0])


def test_an_analysis_reopens_exactly(window, jacobi, tmp_path):
    workspace = driving.show(window, jacobi[2], jacobi[4]).workspace
    workspace.show_run(workspace.runs[0])
    scope, zoom = Scope(Window(1e8, 9e8), frozenset({1})), Window(2e8, 3e8)
    workspace.select(selection := Selection(scope, "mpi_wait", Calls(("main", "solve"), inclusive=True)), zoom=zoom)
    window.views.save(tmp_path / "v.toml", exactly=True)
    workspace.close_run(workspace.runs[0])
    window.views.use(tmp_path / "v.toml")
    window.settle()
    state = workspace.state
    assert ([each.trace.name for each in workspace.runs], state.run.trace.name) == (
        ["jacobi_2", "jacobi_4"],
        "jacobi_2",
    )
    assert replace(state.selection, scope=replace(state.selection.scope, window=scope.window)) == selection
    assert (state.selection.scope.window.end, state.zoom.start) == pytest.approx((9e8, 2e8))


@pytest.mark.having("*.otf2", "*.prv*", "main.json", "multithread.json", "benchmark*.json.gz")
@pytest.mark.one_in(7)
def test_every_ready_view_opens_on_every_trace(window, archive):
    driving.show(window, opened(archive))
    for name in READY_VIEWS:
        window.apply_view(view := load_view(name))
        window.settle()
        assert set(window.docks.shown()) == set(view.panes)
        assert not any(window.charts[key].note.text() == "Computing…" for key in window.charts if key in view.panes)


def test_one_bad_trace_fails_alone(tmp_path):
    (tmp_path / "bad.json").write_text("nonsense")
    result = run("extract", DEMO_RUNS[0], tmp_path / "bad.json", DEMO_RUNS[1], "--view", "comparison", "-o", tmp_path)
    assert (result.returncode, result.stderr.count("bad.json")) == (1, 1)
    with (tmp_path / "efficiency.csv").open() as file:
        speedups = [float(row["speedup"]) for row in csv.DictReader(file)]
    assert speedups == pytest.approx(tracetune.metrics(DEMO_RUNS[:2]).speedup.tolist())
    assert (tmp_path / "comparison.csv").read_text().count("main/solve/sweep,") == 1


def test_histograms_of_a_batch_share_their_scale():
    sheet = batch.extract(DEMO_RUNS[::3], load_view("useful-duration"), tracetune.open_trace).tables["histogram"]
    bins = set(zip(sheet.columns["from"], sheet.columns["below"], strict=True))
    assert len({low for low, _ in bins}) == len(bins) > 3


def test_the_regression_gate():
    slow, fast = DEMO_RUNS[0], DEMO_RUNS[1]
    assert run("compare", slow, fast, "--fail-above", "5%").returncode == 0
    failed = run("compare", fast, slow, "--fail-above", "5%", "-f", "json")
    assert failed.returncode == 1 and "the runtime is 63.1% worse" in failed.stderr
    assert {"callpath", "a", "b", "change"} <= json.loads(failed.stdout)[0].keys()
    assert run("compare", fast, slow, "--fail-above", "70%").returncode == 0
    assert run("compare", fast, slow, "--fail-above", "5%", "-m", "ipc").returncode == 1
    assert run("compare", fast, slow, "--fail-above", "5").returncode == 2


def test_names_stay_text_in_the_report_and_in_csv(tmp_path):
    with writing(tmp_path / "run") as archive:
        archive.leaf(archive.ranks[0], 0, 9, "<img src=x>")
        archive.leaf(archive.ranks[0], 9, 12, "=1+1")
    assert run("report", tmp_path / "run", "--view", "iterations", "-o", tmp_path / "r.html").returncode == 0
    page = (tmp_path / "r.html").read_text()
    assert "&lt;img src=x&gt;" in page and "The run is healthy" in page
    pictures = re.findall(r"<img[^>]*>", page)
    assert len(pictures) == 3 and all('src="data:image/png' in each for each in pictures)
    assert run("extract", tmp_path / "run", "--view", "overview", "-o", tmp_path).returncode == 0
    assert ",'=1+1," in (tmp_path / "calls.csv").read_text()


def test_a_snapshot_of_a_view_and_its_panes(tmp_path):
    result = run("snapshot", DEMO_RUNS[1], "--view", "ipc", "--panes", "-o", tmp_path / "p.png")
    assert result.returncode == 0 and "no instruction counter" in result.stderr
    assert {"p.png", "p-histogram.png", "p-timeline.png"} <= {file.name for file in tmp_path.iterdir()}
