"""View files: those of earlier releases, those from other editors, and wrong ones."""

import tomllib
from dataclasses import replace
from pathlib import Path

import pytest

import tracetune
from tracetune.saved_views import upgrades
from tracetune.saved_views.files import load_view, save_view
from tracetune.saved_views.panes import PANES, HistogramOptions
from tracetune.saved_views.view import SelectionOptions

DATA = Path(__file__).parents[1] / "data"
FROZEN = DATA / "view-v1.toml"
EVERY_KEY = DATA / "view-v1-every-key.toml"  # written by the first release, with no key at its default
OPTIONS_OF_EVERY_KEY = {
    "calls": {"mode": "bottom-up"},
    "timeline": {"colour": "waits", "messages": False, "critical_path": True, "stacks": True, "sort": True},
    "scaling": {"kind": "strong", "whole_runs": True},
    "histogram": {"value": "Long", "colour": "visits", "bins": 12, "scale": "linear", "all_runs": True},
    "scatter": {"x": "visits", "y": "thread"},
    "messages": {"value": "messages"},
    "activity": {"value": "mpi_wait", "steps": 50},
    "series": {"value": "useful_time"},
    "comparison": {"baseline": "before", "per_thread": True, "align_at": "compute", "only": ("before", "store-v1")},
}


def test_the_general_keys_of_version_1_come_back():
    view = load_view(EVERY_KEY)
    assert view.title == "Every key, none at its default"
    assert view.about == "Written by the first release. Später: it must still load"
    assert " ".join(view.panes) == (
        "timeline timelines comparison source series activity messages scatter histogram scaling "
        "system calls metrics efficiency"
    )
    assert view.runs == (str(DATA / "runs" / "before.h5"), str(DATA / "store-v1.h5"))
    assert view.shown_run == 2
    assert view.align_clocks
    assert view.formulas == {"Long": "time where useful and duration > 5ms", "Share of long": "Long / time"}
    assert view.colours == {"work": "#112233", "operator()": "#AbCdEf"}
    assert view.source_paths == {"/build": "sources", "/usr/include": "/opt/headers"}
    assert view.selection == SelectionOptions(
        metric="Share of long",
        callpath=("main", "compute"),
        rooted=False,
        inclusive=True,
        window="10ms:200ms",
        locations="0-1",
        focus="1.0",
        zoom="60ms:90ms",
    )


def test_the_pane_options_of_version_1_come_back_and_newer_ones_have_their_defaults():
    view = load_view(EVERY_KEY)
    options_classes = {key: kind.options for key, kind in PANES.items() if kind.options}
    assert OPTIONS_OF_EVERY_KEY.keys() <= options_classes.keys()
    for key, options_class in options_classes.items():
        assert view.options(options_class) == options_class(**OPTIONS_OF_EVERY_KEY.get(key, {})), key


@pytest.mark.parametrize("frozen", [FROZEN, EVERY_KEY], ids=lambda path: path.stem)
def test_saving_loses_nothing(frozen, tmp_path):
    view = load_view(frozen)
    save_view(view, tmp_path / "again.toml")
    assert load_view(tmp_path / "again.toml") == view


@pytest.mark.parametrize(
    "text",
    [
        "[histogram]\nbuckets = 7",
        "version = 1\n[histogram]\nbuckets = 7",
        "version = 2\n[histogram]\ncolumns = 7",
        "version = 3\n[histogram]\nbins = 7",
    ],
)
def test_a_file_takes_the_upgrades_from_its_own_version_on(text, tmp_path, monkeypatch):
    def renaming(old_key, new_key):
        return lambda content: {"histogram": {new_key: content["histogram"][old_key]}}

    monkeypatch.setattr(upgrades, "UPGRADES", [renaming("buckets", "columns"), renaming("columns", "bins")])
    path = tmp_path / "v.toml"
    path.write_text(text)
    view = load_view(path)
    assert view.options(HistogramOptions).bins == 7
    save_view(view, path)
    assert tomllib.loads(path.read_text())["version"] == 3


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows_loads(tmp_path, encoding):
    text = FROZEN.read_text().replace("\n", " \r\n").replace("colour", "color")
    (tmp_path / "v.toml").write_bytes(text.encode(encoding))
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
