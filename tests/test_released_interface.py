"""Programs that were written against a release keep working: its interface may grow, but nothing may go."""

import json

import pytest

from tests.support.corpus import DATA
from tests.support.interface import PARTS

RELEASED = json.loads((DATA / "interface.json").read_text())


@pytest.mark.parametrize("part", RELEASED)
def test_nothing_of_the_released_interface_is_gone(part, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    gone = set(RELEASED[part]) - set(PARTS[part]())
    assert not gone
