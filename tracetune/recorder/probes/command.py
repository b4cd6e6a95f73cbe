"""The command with which a recorded process has its probes planned."""

import os
import sys
from pathlib import Path


def planner_command(folder: Path) -> list[str]:
    """It gets next to no environment, and so is told where to find its modules and binutils."""
    package_parent = str(Path(__file__).parents[3])
    import_path = [package_parent, *(str(Path(entry).absolute()) for entry in sys.path if entry)]
    statements = [
        "import os, sys",
        f"sys.path[:] = {import_path!a}",
        f"os.environ.update(PATH={os.environ.get('PATH', os.defpath)!a}, OPENBLAS_NUM_THREADS='1')",
        "from tracetune.recorder.probes.plans import main",
        f"main({str(folder)!a}, *sys.argv[1:])",
    ]
    return [sys.executable, "-I", "-c", "; ".join(statements)]
