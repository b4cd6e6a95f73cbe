"""The table of commands, and what it takes to start one."""

import pkgutil
import subprocess
import sys

import pytest

from tracetune.app.cli import commands
from tracetune.app.cli.dispatch import run_command_line
from tracetune.app.cli.table import COMMANDS

LOADS_EVERY_COMMAND = """
import sys
from tracetune.app.cli.table import COMMANDS, load_command
for name in COMMANDS:
    load_command(name)
print(*sys.modules)
"""


def test_each_row_has_a_file_and_each_file_a_row():
    assert {module.name for module in pkgutil.iter_modules(commands.__path__)} == set(COMMANDS)


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_explains_itself(name, capsys):
    with pytest.raises(SystemExit):
        run_command_line([name, "--help"])
    assert capsys.readouterr().out.startswith(f"usage: tracetune {name}")


def test_the_overview_lists_every_command(capsys):
    with pytest.raises(SystemExit):
        run_command_line(["--help"])
    overview = " ".join(capsys.readouterr().out.split())
    for name, summary in COMMANDS.items():
        assert f"{name} {summary}" in overview


def test_help_and_usage_errors_need_no_large_library():
    result = subprocess.run([sys.executable, "-c", LOADS_EVERY_COMMAND], check=True, capture_output=True, text=True)
    assert set(result.stdout.split()).isdisjoint({"numpy", "h5py", "numba", "pandas", "PySide6"})
