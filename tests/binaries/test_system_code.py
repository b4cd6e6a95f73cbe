from pathlib import Path

import pytest

from tracetune.binaries.debug_info import Unit
from tracetune.binaries.system_code import is_system_code


@pytest.mark.parametrize(
    ("path", "function", "expected"),
    [
        ("/usr/lib/x86_64-linux-gnu/libz.so.1", "deflate", True),
        ("/usr/bin/sort", "", True),
        ("/home/a/gcc/lib64/libgomp.so.1", "gomp_barrier_wait", True),
        ("/home/a/venv/lib/python3.11/site-packages/numpy/core.so", "add", True),
        ("/opt/intel/mkl/lib/libmkl_core.so", "dgemm", True),
        ("/home/a/static", "__memcpy_avx_unaligned", True),
        ("/home/a/app", "__solver_MOD_step", False),
        ("/home/a/app", "std::vector<int>::push_back(int const&)", False),
        ("/home/a/libmesh.so", "refine", False),
        ("/usr/src/app/app", "main", False),
        ("/opt/project/build/app", "main", False),
    ],
)
def test_system_code_is_known_by_its_place_and_name(path, function, expected):
    assert is_system_code(Path(path), function, None) == expected


def test_an_installed_program_is_the_users_if_its_source_is_here(tmp_path):
    unit = Unit(tmp_path / "app.c", tmp_path, "", "c", None)
    assert is_system_code(Path("/usr/local/bin/app"), "main", unit)
    unit.source.touch()
    assert not is_system_code(Path("/usr/local/bin/app"), "main", unit)
