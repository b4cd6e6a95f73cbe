"""The traces that ship with the package: a Jacobi solver on 1, 2, 4 and 8 ranks."""

from pathlib import Path

DEMO_RUNS = [Path(__file__).parent / "demo" / f"jacobi_{ranks}" for ranks in (1, 2, 4, 8)]
