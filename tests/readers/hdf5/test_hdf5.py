import pickle

import h5py
import numpy as np
import pandas as pd
import pytest

import tracetune
from tests.support.archives import converted
from tests.support.sketch import table
from tracetune import ColumnsNeeded, FileError
from tracetune.readers.common.source import Unreadable
from tracetune.readers.hdf5.pickles import pickled_list
from tracetune.readers.tables import events


def hdf5(folder, **datasets):
    """Writes a file of these datasets. In their names, `__` stands for a slash."""
    with h5py.File(folder / "t.h5", "w") as file:
        for name, values in datasets.items():
            file[name.replace("__", "/")] = values
    return folder / "t.h5"


def test_unknown_columns_are_listed_and_a_mapping_settles_them(tmp_path):
    path = hdf5(tmp_path, log__was=["a", "b"], log__von=[0, 2], log__bis=[9, 5])
    with pytest.raises(ColumnsNeeded, match=r"Found: /log \(columns bis, von, was\)\. Say what is what with --columns"):
        tracetune.open_trace(path)
    assert table(tracetune.open_trace(path, columns="name=was,start=von,end=bis,unit=s")) == {"a": 6, "a/b": 3}
    assert table(tracetune.open_trace(path, columns="name=was,start=von,duration=bis,unit=s")) == {"a": 4, "a/b": 5}


@pytest.mark.parametrize(
    ("datasets", "doubt"),
    [
        ({"name": ["a"], "start": [0], "end": [1]}, "the unit of the times in / is not given"),
        ({"name": ["a"], "start_s": [0], "begin_s": [0], "end_s": [1]}, "the start in / could be begin_s or start_s"),
        (
            {f"{run}__{key}": [value] for run in "ab" for key, value in [("name", "f"), ("start_s", 0), ("end_s", 1)]},
            "several tables",
        ),
        ({"mesh": np.zeros((3, 3)), "step": 4}, "no event table was recognised in this file. Found: /mesh; /step"),
    ],
)
def test_what_is_ambiguous_is_not_guessed(tmp_path, datasets, doubt):
    with pytest.raises(Unreadable, match=doubt):
        converted(hdf5(tmp_path, **datasets))


def test_ids_with_a_table_of_names_and_enumerated_events(tmp_path, monkeypatch):
    monkeypatch.setattr(events, "SLICE_ROWS", 3)
    kind = h5py.enum_dtype({"ENTER": 5, "LEAVE": 6, "MARK": 7}, "u1")
    rows = [(9, 6, 40), (0, 5, 40), (2, 5, 17), (3, 7, 17), (4, 6, 17)]
    path = hdf5(
        tmp_path,
        events=np.array(rows, [("time_s", "i8"), ("type", kind), ("region", "i4")]),
        regions=np.array([(17, b"inner"), (40, b"outer")], [("id", "i4"), ("name", "S8")]),
    )
    trace = converted(path)
    assert table(trace) == {"outer": 7, "outer/inner": 2}
    assert len(trace.marks) == 1


def test_rows_without_a_time_are_counted(tmp_path):
    trace = converted(hdf5(tmp_path, name=["a", "b", "c"], start_s=[0, np.nan, 5], end_s=[1.0, 2, 4]))
    assert table(trace) == {"a": 1}
    assert trace.header.warnings == ("Left out 1 row with an end before the start", "Left out 1 row without a time")


def test_other_files_are_never_opened(tmp_path):
    (tmp_path / "other").mkdir()
    other = hdf5(tmp_path / "other", events__name=["a"], events__start_s=[0], events__end_s=[1])
    (tmp_path / "raw").write_bytes(bytes(8))
    with h5py.File(tmp_path / "t.h5", "w") as file:
        file["linked"] = h5py.ExternalLink(str(other), "events")
        file["through"] = h5py.SoftLink("/linked")
        file["own/name"] = ["a"]
        file["own/end_s"] = [1]
        file.create_dataset("own/start_s", (1,), "i8", external=[(str(tmp_path / "raw"), 0, 8)])
    with pytest.raises(FileError, match="Not followed, since they lead to other files: /linked, /own/start_s"):
        tracetune.open_trace(tmp_path / "t.h5")


class Trap:
    """Creates a file if it is ever unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (self.path, "w")


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_pickles_are_read_but_never_run(tmp_path, protocol):
    values = np.array(["ä", Trap(str(tmp_path / "sprung")), "ä", None], object)
    items = pickled_list(pickle.dumps(values, protocol))
    assert items[0] == "ä"
    assert items[2:] == ["ä", None]
    assert not (tmp_path / "sprung").exists()


@pytest.mark.filterwarnings("ignore::pandas.errors.PerformanceWarning")
def test_several_columns_of_objects_in_one_pandas_block(tmp_path):
    frame = pd.DataFrame({"name": ["a", "b", "c"], "thread": ["x", "y", "x"], "start_s": [0, 0, 5], "end_s": [1, 2, 9]})
    frame.astype({"name": object, "thread": object}).to_hdf(tmp_path / "t.h5", key="calls")
    assert table(converted(tmp_path / "t.h5"), by="callpath,location") == {
        ("a", 0, 0): 1,
        ("b", 0, 1): 2,
        ("c", 0, 0): 4,
    }


@pytest.mark.parametrize("layout", ["fixed", "table"])
@pytest.mark.parametrize("index", ["rank", "name", "start", ["rank", "name"]])
def test_a_pandas_index_is_a_column(tmp_path, layout, index):
    start = pd.to_timedelta([0, 1], "s")
    end = pd.to_timedelta([4, 3], "s")
    frame = pd.DataFrame({"rank": [0, 1], "name": ["a", "b"], "start": start, "end": end})
    frame.set_index(index).to_hdf(tmp_path / "t.h5", key="events", format=layout)
    assert table(converted(tmp_path / "t.h5")) == {"a": 4, "b": 2}


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ({"regions__file_id": [2, 1], "regions__id": [1, 2], "regions__name": ["a", "b"]}, {"a": 3, "a/b": 1}),
        ({"regions__region": [1, 2], "regions__name": ["a", "b"]}, {"a": 3, "a/b": 1}),
        ({"regions__file_id": [2, 1, 0], "regions__name": ["", "a", "b"]}, {"a": 3, "a/b": 1}),
        ({"hosts": ["x", "y", "z"]}, {"region 1": 3, "region 1/region 2": 1}),
    ],
)
def test_ids_are_named_by_their_own_key_only(tmp_path, names, expected):
    path = hdf5(tmp_path, log__region_id=[1, 2], log__start_s=[0, 1], log__end_s=[4, 2], **names)
    assert table(converted(path)) == expected


@pytest.mark.parametrize("place", [{"rank_id": [0, 1]}, {"cpu": [0, 1]}, {"pid": [7, 7], "worker": [0, 1]}])
def test_columns_that_tell_locations_apart(tmp_path, place):
    trace = converted(hdf5(tmp_path, name=["a", "b"], start_s=[0, 1], end_s=[4, 2], **place))
    assert len(trace.locations) == 2


@pytest.mark.parametrize(
    ("enter", "leave"), [("B", "E"), ("E", "L"), ("E", "X"), ("RegionEnter", "RegionLeave"), ("call", "call_end")]
)
def test_words_for_enter_and_leave(tmp_path, enter, leave):
    columns = {"name": list("abba"), "time_s": [0, 1, 2, 4], "type": [enter, enter, leave, leave]}
    assert table(converted(hdf5(tmp_path, **columns))) == {"a": 3, "a/b": 1}
    with pytest.raises(Unreadable, match="could be intervals, or enters and leaves told by type"):
        converted(hdf5(tmp_path, elapsed_s=[0, 1, 1, 2], **columns))


def test_event_types_that_say_nothing_are_reported(tmp_path):
    trace = converted(hdf5(tmp_path, name=["a", "a"], time_s=[0, 1], type=["rein", "raus"]))
    assert "No value of type names an enter or a leave" in trace.header.warnings[0]
