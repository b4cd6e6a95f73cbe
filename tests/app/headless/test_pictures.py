"""Reports and snapshots, which are made without a display."""

import re

from tests.support.archives import writing
from tests.support.command import run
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
