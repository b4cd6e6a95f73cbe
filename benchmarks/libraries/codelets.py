"""What codelets of Debian's programs predict, against the gain that is then proved in the whole program."""

from collections.abc import Iterator
from pathlib import Path

import tracetune
from benchmarks.figures import Figure
from benchmarks.real_programs import REAL_PROGRAMS, unpack
from tracetune.tuning.experiments.experiment import Experiment

# The baselines are poor on purpose. With a gain of a few percent, any prediction would be within 10%.
_CASES = {
    "bzip2": ("BZ2_blockSort", {"baseline": "-O0", "args": "-3 -c text"}),
    "lz4": ("LZ4_compress_HC_extStateHC_fastReset", {"baseline": "-O0", "args": "-9 -B5 -c text"}),
}


def run(folder: Path) -> Iterator[Figure]:
    for name, (function, changes) in _CASES.items():
        program = REAL_PROGRAMS[name]
        sources = unpack(program.package, None, folder)
        keys = program.prepare(sources) | changes
        result = tracetune.codelet(Experiment(name, str(sources)), function, traces=False, **keys)
        predicted, proved = result["predicted_gain"], result["proof"]["gain"]
        detail = f"{predicted:.2f}× against {proved:.2f}×, with {' '.join(result['flags'])}"
        yield Figure(f"{name}: the error of the codelet's gain", 100 * abs(predicted / proved - 1), "%", 10, detail)
        detail = f"{result['run_seconds']:.2f} s / {result['replay_seconds']:.3f} s"
        saving = result["run_seconds"] / result["replay_seconds"]
        yield Figure(f"{name}: a run / a replay", saving, "×", 10, detail, at_least=True)
