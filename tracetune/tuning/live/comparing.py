"""Has a running program compare a new kernel's results with its own, in copies of itself, while it runs on."""

from pathlib import Path
from typing import NamedTuple

from tracetune.recorder.building import Run, built_once, c_compiler
from tracetune.tuning.experiments.experiment import Check
from tracetune.tuning.live.link import Link
from tracetune.tuning.live.observer import Observer
from tracetune.tuning.replay.order import HEADERS, Order, Replayed, shared_through

_SOURCE = Path(__file__).with_name("comparer.c")
_TICK_S = 0.005
_REPLAYS = 3
_TIME_FOR_COPYING_S = 30.0


class Comparison(NamedTuple):
    is_wrong: bool = False
    doubt: str = ""  # why the new kernel is not known to give the same results


class Comparer:
    def __init__(self, link: Link, order_file: Path, check: Check) -> None:
        self._link = link
        self._order = shared_through(order_file, Order)
        self._check = check

    def compare(self, library: Path, call_s: float, observer: Observer) -> Comparison:
        """If the program cannot load the library, nothing is known. A swap will then say why."""
        link, order = self._link, self._order
        if not link.can_compare:
            return Comparison(doubt="the program was built with an older tracetune_live.h")
        order.ask(2, self._check, call_s)
        order.runs_on_one_thread = 1
        order.is_done = 0
        link.ask_to_compare(library, comparer_library())
        while link.compare_begun != link.compare_wanted:
            observer.tick(_TICK_S)
        deadline_s = observer.elapsed + _REPLAYS * order.limit_s + _TIME_FOR_COPYING_S
        while not (order.is_done or link.problem) and observer.elapsed < deadline_s:
            observer.tick(_TICK_S)

        reference, new = (Replayed(verdict if order.is_done else 0) for verdict in order.verdicts[:2])
        if reference is not Replayed.SAME:
            return Comparison(doubt=f"a replay of the program's own kernel {reference.text}")
        return Comparison(new.is_wrong, "" if new is Replayed.SAME else f"a replay of it {new.text}")


def comparer_library() -> Path:
    compiler = c_compiler()

    def build(run_step: Run, target: Path) -> None:
        run_step(
            [
                compiler,
                "-O2",
                "-fPIC",
                "-shared",
                "-Wl,-z,now",
                f"-I{HEADERS}",
                _SOURCE,
                "-o",
                target,
                "-ldl",
                "-pthread",
            ]
        )

    return built_once("comparer", ".so", [file.read_bytes() for file in (_SOURCE, *sorted(HEADERS.glob("*.h")))], build)
