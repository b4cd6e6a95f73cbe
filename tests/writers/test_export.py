"""Choosing the format, and putting the files in place."""

import pytest

import tracetune
from tests.support.exports import round_trip
from tracetune import FileError, UsageError
from tracetune.writers import formats

LIST_OF_NAMES = """
def write(trace, target, progress):
    target.write_text(" ".join(trace.names))
"""


def test_nothing_of_the_users_is_overwritten_by_mistake(tmp_path, jacobi):
    (tmp_path / "run").mkdir()
    (tmp_path / "run" / "thesis.tex").touch()
    with pytest.raises(FileError, match="run: is in the way"):
        tracetune.convert(jacobi[1], tmp_path / "run.otf2")

    again = tmp_path / "again.otf2"
    tracetune.convert(jacobi[4], again)
    assert len(round_trip(jacobi[2], again).locations) == 2
    with pytest.raises(FileError, match="is one of the inputs"):
        tracetune.convert(again, again, window="0:0.1")
    assert sorted(file.name for file in tmp_path.iterdir()) == ["again", "again.def", "again.otf2", "run"]


def test_a_new_format_needs_only_a_module_and_a_row(tmp_path, jacobi, monkeypatch):
    (tmp_path / "list_of_names.py").write_text(LIST_OF_NAMES)
    monkeypatch.syspath_prepend(tmp_path)
    row = formats.ExportFormat("a list of names", "Names", (".names",), "list_of_names")
    monkeypatch.setattr(formats, "EXPORT_FORMATS", (*formats.EXPORT_FORMATS, row))

    tracetune.convert(jacobi[2], tmp_path / "part.names", locations="1")
    assert "MPI_Init" in (tmp_path / "part.names").read_text().split()
    assert formats.names_in_words().endswith(", a Cube profile, folded stacks or a list of names")
    assert formats.endings_in_words() == ".h5, .otf2, .prv, .prv.gz, .json, .json.gz, .cubex, .folded or .names"
    assert formats.file_dialog_filter().endswith("(*.folded);;Names (*.names)")
    with pytest.raises(UsageError, match=r"must end in one of \.h5, \.hdf5, .*, \.names"):
        tracetune.convert(jacobi[2], tmp_path / "run.txt")
    with pytest.raises(UsageError, match=r"--compress is for \.h5"):
        tracetune.convert(jacobi[2], tmp_path / "run.names", compress=True)
