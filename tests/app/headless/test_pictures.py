"""Reports and snapshots, which are made without a display."""

import re
from xml.etree import ElementTree

import tracetune
from tests.support.archives import writing
from tests.support.command import run
from tests.support.driving import texts_in_svg
from tests.support.sketch import sketch
from tracetune.app.demo_runs import DEMO_RUNS


def test_names_stay_text_in_the_report_and_in_csv(tmp_path):
    with writing(tmp_path / "run") as archive:
        archive.leaf(archive.ranks[0], 0, 9, "<img src=x>")
        archive.leaf(archive.ranks[0], 9, 12, "=1+1")
    assert run("report", tmp_path / "run", "--view", "iterations", "-o", tmp_path / "r.html").returncode == 0
    page = (tmp_path / "r.html").read_text()
    assert "&lt;img src=x&gt;" in page
    assert "this trace cannot show how well" in page
    pictures = re.findall(r"<img[^>]*>", page)
    assert [re.search(r'src="data:image/(\w+)', picture)[1] for picture in pictures] == ["png", "svg", "svg", "svg"]
    assert run("extract", tmp_path / "run", "--view", "overview", "-o", tmp_path).returncode == 0
    assert ",'=1+1," in (tmp_path / "calls.csv").read_text()


def test_a_snapshot_of_a_view_and_its_panes(tmp_path):
    result = run("snapshot", DEMO_RUNS[1], "--view", "ipc", "--panes", "-o", tmp_path / "p.png")
    assert result.returncode == 0
    assert "no instruction counter" in result.stderr
    assert {"p.png", "p-histogram.png", "p-timeline.png"} <= {file.name for file in tmp_path.iterdir()}


def test_a_figure_has_text_and_does_not_grow_with_the_events(tmp_path):
    sizes = []
    for calls in (2_000, 40_000):
        events = " ".join(f"{2 * call}:+f{call % 3} {2 * call + 1}:-f{call % 3}" for call in range(calls))
        figure = tmp_path / f"{calls}.svg"
        tracetune.snapshot(sketch(events, events), figure, size=(900, 300), title="<b>A & B</b>", font_size=12)
        assert {"<b>A & B</b>", "Rank 1", "f2"} <= set(texts_in_svg(figure))
        sizes.append(figure.stat().st_size)
    assert sizes[1] < 1.5 * sizes[0]


def test_the_headings_of_a_table_show_under_a_title(tmp_path):
    """Qt's generator does not move its clipping with the painter."""
    tracetune.snapshot(DEMO_RUNS[1], tmp_path / "calls.svg", pane="calls", title="Calls")
    groups = ElementTree.parse(tmp_path / "calls.svg").findall(".//{*}g[{*}text]")
    [heading] = [group for group in groups if group.findtext("{*}text") == "Own"]
    assert heading.get("transform") == "matrix(1,0,0,1,0,0)"


def test_a_figure_as_pdf(tmp_path):
    result = run("snapshot", DEMO_RUNS[1], "-o", tmp_path / "figure.pdf", "--size", "960x480")
    assert result.returncode == 0
    content = (tmp_path / "figure.pdf").read_bytes()
    assert re.search(rb"/MediaBox \[0 0 720(\.0+)? 360(\.0+)?\]", content)
    assert b"/ToUnicode" in content
