import gc
import os
import tempfile
import threading
from collections import Counter
from pathlib import Path

import pytest

from tests.support.corpus import Corpus

# Before tracetune, numba or Qt is imported. Child processes inherit all of it.
_HOME = tempfile.TemporaryDirectory(prefix="tracetune-tests-")
os.environ["TRACETUNE_HOME"] = _HOME.name
os.environ["NUMBA_BOUNDSCHECK"] = "1"
os.environ["QT_QPA_PLATFORM"] = "offscreen"

# Each parallel worker has a home of its own, but what one has compiled serves them all.
_COMPILED = Path(os.environ.setdefault("TRACETUNE_TEST_CACHE", f"{_HOME.name}/compiled"))
Path(_HOME.name, "cache").mkdir()
for name in ("kernels", "recorder"):
    (_COMPILED / name).mkdir(parents=True, exist_ok=True)
    Path(_HOME.name, "cache", name).symlink_to(_COMPILED / name)


def pytest_unconfigure():
    _HOME.cleanup()


@pytest.fixture(scope="session")
def corpus():
    return Corpus()


def pytest_generate_tests(metafunc):
    """`archive` is each OTF2 archive of the corpus; a mark such as `having("figures.json")` chooses others."""
    if "archive_name" in metafunc.fixturenames:
        mark = metafunc.definition.get_closest_marker("having")
        names = Corpus().names_with(mark.args if mark else ["*.otf2"])
        metafunc.parametrize("archive_name", names or ["public"])  # which then skips


def pytest_collection_modifyitems(config, items):
    """The mark `one_in(3)` keeps every third case of a test, unless TRACETUNE_EVERY_CASE is set."""
    if os.environ.get("TRACETUNE_EVERY_CASE"):
        return
    seen = Counter()
    left_out = []
    for item in items:
        if mark := item.get_closest_marker("one_in"):
            if seen[item.function] % mark.args[0]:
                left_out.append(item)
            seen[item.function] += 1
    config.hook.pytest_deselected(items=left_out)
    items[:] = [item for item in items if item not in left_out]


def pytest_collection_finish():
    gc.freeze()  # or each full collection walks through all that was imported


@pytest.fixture
def archive(corpus, archive_name):
    return corpus / archive_name


@pytest.fixture(scope="session")
def jacobi():
    """The demo's traces, by number of ranks."""
    from tracetune import open_trace
    from tracetune.app.demo_runs import DEMO_RUNS

    return {int(path.name.rpartition("_")[2]): open_trace(path) for path in DEMO_RUNS}


@pytest.fixture
def no_leaked_threads():
    before = set(threading.enumerate())
    yield
    for thread in set(threading.enumerate()) - before:
        thread.join(2)
        assert not thread.is_alive(), f"{thread.name} outlived its test"


@pytest.fixture
def window(qtbot, no_leaked_threads):
    from tracetune.app.gui.window import MainWindow
    from tracetune.views.style.theme import LIGHT, apply_theme

    apply_theme(LIGHT)
    main = MainWindow()
    qtbot.addWidget(main)
    main.resize(1366, 768)
    with qtbot.waitActive(main):
        main.show()
    yield main
    main.close()


@pytest.fixture
def program(tmp_path, monkeypatch):
    """The source of a program to tune, in the current folder."""
    from tests.support.tuning import VERSIONS

    (tmp_path / "app.c").write_text(VERSIONS)
    monkeypatch.chdir(tmp_path)
    return tmp_path / "app.c"
