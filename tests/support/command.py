"""The command, run as users run it."""

import json
import os
import subprocess
import sys


def run(*arguments, cwd=None, **environment):
    """With the kernels that users get."""
    environment = {key: value for key, value in (os.environ | environment | {"NUMBA_BOUNDSCHECK": ""}).items() if value}
    command = [sys.executable, "-m", "tracetune", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd, env=environment, timeout=120, check=False)


def as_json(*arguments):
    result = run(*arguments, "--format", "json")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)
