"""What a test needs from the machine. Where that is missing, the test skips and says what it lacks."""

import os
import shutil

import pytest


def lacking(reason):
    """CI installs everything and sets TRACETUNE_SKIP_NOTHING, so that a test cannot go unrun there unnoticed."""
    if os.environ.get("TRACETUNE_SKIP_NOTHING"):
        pytest.fail(reason)
    pytest.skip(reason)


def need(program):
    """Returns the name, so that a command can be written as `[need("clang"), "-O2", …]`."""
    if not shutil.which(program):
        lacking(f"{program} is missing")
    return program
