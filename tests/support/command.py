"""The command, run as users run it."""

import json
import os
import subprocess
import sys


def run(*arguments, cwd=None, **variables):
    """Runs it without the tests' bounds checks in the kernels. A variable that is given as "" is unset."""
    wanted = os.environ | variables | {"NUMBA_BOUNDSCHECK": ""}
    environment = {name: value for name, value in wanted.items() if value}
    command = [sys.executable, "-m", "tracetune", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd, env=environment, timeout=120, check=False)


def as_json(*arguments):
    result = run(*arguments, "--format", "json")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)
