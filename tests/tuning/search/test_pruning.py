import pytest

from tracetune.tuning.search.pruning import is_dispensable
from tracetune.tuning.toolchain.compilers import NATIVE


@pytest.mark.parametrize(
    ("setting", "losses", "noise", "is_dropped"),
    [
        (NATIVE, [0.99, 1.0, 1.01], 0.01, True),
        (NATIVE, [0.99, 1.0, 1.01], 0.15, False),
        (NATIVE, [1.0, 1.0, 1.2], 0.01, False),
        (NATIVE, [1.0], 0.15, True),
        (NATIVE, [0.85, 0.89, 1.2], 0.15, True),
        ("-ftracer", [0.99, 1.0, 1.2], 0.15, True),
        ("-ftracer", [1.0, 1.05, 1.06], 0.01, False),
    ],
)
def test_a_flag_that_usually_helps_is_pruned_only_on_evidence(setting, losses, noise, is_dropped):
    assert is_dispensable([setting], losses, noise) == is_dropped
