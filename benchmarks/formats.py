"""Reading Paraver and Chrome JSON against tools that only unpack or parse them, and the exports against a reading."""

import random
import shutil
import subprocess
import sys
import tempfile
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks import chrome_file
from benchmarks.figures import Figure
from benchmarks.load import TRACETUNE, first_seconds, paired, peak_bytes, seconds
from benchmarks.timing import seconds_of
from tracetune.basics.folders import cache_folder

_RANKS = 16
_STEP_NS = 1_000_000
_ROUNDS = 5
_FIRST_STEP = 100_000  # so that every time has as many digits
_COUNTERS = (42000050, 42000059, 42000000, 42000002, 42000008, 42000055, 42000046, 42001047)
_CALLERS = ":70000001:{0}:80000001:{0}:70000002:11:80000002:6:70000003:5:80000003:108"
# A call's type of event, its value with any further events, and the thread's state during it.
_SENDRECV = (50000001, "41", 16)
_ALLREDUCE = (50000002, "10:50100001:8:50100002:8:50100004:1", 13)
_PCF = "".join(
    f"EVENT_TYPE\n0 {kind + 1} Caller\n0 {kind + 2} Caller\n0 {kind + 3} Caller\nVALUES\n"
    + "".join(f"{value} {label.format(value)}\n" for value in range(1, 200))
    for kind, label in [(70000000, "function_{}"), (80000000, "{} (solver.F90, app)")]
)


def run(anchor: Path) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory(prefix="tracetune-bench-") as folder:
        yield from _paraver(Path(folder))
    with tempfile.TemporaryDirectory(prefix="tracetune-bench-") as folder:
        yield _chrome(Path(folder))
        for name, ending in (("OTF2", "otf2"), ("Paraver", "prv"), ("Chrome", "json")):
            yield _export(name, anchor, Path(folder, f"export.{ending}"))


def _paraver(folder: Path) -> Iterator[Figure]:
    small = _generate(folder / "small.prv.gz", 125e6)
    large = _generate(folder / "large.prv.gz", 500e6)
    seconds([*TRACETUNE, "info", _generate(folder / "tiny.prv.gz", 1e5)])  # compiles

    def unpack() -> float:
        return seconds_of(lambda: subprocess.run(["gzip", "-dc", large], stdout=subprocess.DEVNULL, check=True))

    yield paired("500 MB of Paraver text / gzip -dc", partial(first_seconds, "info", large), unpack, _ROUNDS, 1.5)
    shutil.rmtree(cache_folder("traces"))
    less, more = (peak_bytes([*TRACETUNE, "info", path]) / 1e6 for path in (small, large))
    yield Figure("peak memory, 500 MB / 125 MB of text", more / less, "×", 1.5, f"{more:.0f} MB / {less:.0f} MB")


def _chrome(folder: Path) -> Figure:
    file = chrome_file.generate(folder / "large.json", 200e6)
    seconds([*TRACETUNE, "info", chrome_file.generate(folder / "tiny.json", 1e5)])  # compiles
    reference = partial(seconds, [sys.executable, "-c", "import json, sys; json.load(open(sys.argv[1]))", file])
    return paired("200 MB of Chrome JSON / json.load", partial(first_seconds, "info", file), reference, _ROUNDS, 0.7)


def _export(name: str, anchor: Path, target: Path) -> Figure:
    """The reference leaves the trace in the cache, from which the export takes it."""
    export = partial(seconds, [*TRACETUNE, "convert", anchor, target])
    export()  # compiles
    return paired(f"export to {name} / first reading", export, partial(first_seconds, "info", anchor), _ROUNDS, 2)


def _generate(path: Path, size: float) -> Path:
    """Like Extrae's trace of a halo exchange: eight counters at each MPI call's enter and leave, and three callers."""
    rng = random.Random(1)
    packer = zlib.compressobj(6, wbits=31)
    values = ["".join(f":{kind}:{int(10 ** rng.uniform(1, 7))}" for kind in _COUNTERS) for _ in range(4096)]
    steps = int(size / len("".join(_step(_FIRST_STEP, rng, values))))
    tasks = ",".join(["1:1"] * _RANKS)
    header = f"#Paraver (01/01/2020 at 00:00):{(_FIRST_STEP + steps) * _STEP_NS}_ns:1({_RANKS}):1:{_RANKS}({tasks}),1\n"
    header += f"c:1:1:{_RANKS}:{':'.join(str(rank + 1) for rank in range(_RANKS))}\n"
    with path.open("wb") as file:
        file.write(packer.compress(header.encode()))
        for step in range(_FIRST_STEP, _FIRST_STEP + steps):
            file.write(packer.compress("".join(_step(step, rng, values)).encode()))
        file.write(packer.flush())
    path.with_name(path.name.replace(".prv.gz", ".pcf")).write_text(_PCF)
    return path


def _step(step: int, rng: random.Random, values: list[str]) -> Iterator[str]:
    for call in range(4):
        start = step * _STEP_NS + call * _STEP_NS // 4
        end = start + _STEP_NS // 4
        kind, value, state = _ALLREDUCE if call == 3 else _SENDRECV
        for rank in range(1, _RANKS + 1):
            place = f"{rank}:1:{rank}:1"
            enter = start + 100_000 + rng.randrange(100_000)
            callers = _CALLERS.format(1 + call + 4 * (step % 8))
            yield f"1:{place}:{start}:{enter}:1\n1:{place}:{enter}:{end}:{state}\n"
            yield f"2:{place}:{enter}:{kind}:{value}{rng.choice(values)}{callers}\n"
            if call < 2:
                peer = rank % _RANKS + 1
                yield f"3:{place}:{enter}:{enter}:{peer}:1:{peer}:1:{end - 40_000}:{end}:20880:0\n"
            yield f"2:{place}:{end}:{kind}:0{rng.choice(values)}\n"
