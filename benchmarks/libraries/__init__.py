"""The methods for libraries, against OpenBLAS, FFTW and exhaustive searches. All run on one thread."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

from benchmarks.figures import Figure
from benchmarks.libraries import bandit, codelets, fourier, multiplication, sparse, warm_start


def run() -> Iterator[Figure]:
    for part in (multiplication, fourier, bandit, sparse, codelets, warm_start):
        with tempfile.TemporaryDirectory() as scratch, patch.dict(os.environ, OMP_NUM_THREADS="1"):
            yield from part.run(Path(scratch))
