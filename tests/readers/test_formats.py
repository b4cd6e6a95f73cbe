"""What follows from the table of formats as a whole."""

import subprocess
import sys

from tracetune.readers.formats import FORMATS, file_patterns

LIST_IMPORTS = """
import sys
from pathlib import Path
from tracetune.readers.formats import FORMATS, format_names

format_names()
for trace_format in FORMATS:
    trace_format.locate(Path(sys.argv[1]))
print(*sys.modules)
"""


def test_listing_and_recognising_formats_needs_no_large_library(tmp_path):
    """Every command does both, and the converting process is started only afterwards."""
    result = subprocess.run([sys.executable, "-c", LIST_IMPORTS, tmp_path], capture_output=True, text=True, check=True)
    assert not {"numpy", "h5py", "llvmlite", "_otf2"} & set(result.stdout.split())


def test_the_file_dialog_offers_each_ending_once():
    endings = {ending for trace_format in FORMATS for ending in trace_format.endings}
    assert sorted(file_patterns().split()) == sorted(f"*{ending}" for ending in endings)
