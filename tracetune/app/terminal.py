"""Progress, warnings and tables on a terminal."""

import enum
import shutil
import sys
import textwrap
import time
from argparse import Namespace
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from tracetune.basics.sheet import Sheet
from tracetune.writers import sheets

if TYPE_CHECKING:
    from tracetune.traces.trace import Trace

_QUIET_FOR_S = 0.4
_BAR_WIDTH = 24


class Format(enum.StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"


def warn(message: str, level: str = "warning") -> None:
    print(f"tracetune: {level}: {sheets.printable(message)}", file=sys.stderr)


class ProgressLine:
    """A bar on a terminal. A log gets only the one step that would otherwise look like a hang."""

    def __init__(self, subject: str) -> None:
        self._subject = sheets.printable(subject)[-30:]
        self._began = time.monotonic()
        self._drawn = False
        self._announced = False

    def __call__(self, step: str, fraction: float) -> None:
        if not sys.stderr.isatty():
            if step.startswith("Compiling") and not self._announced:
                print(f"tracetune: {step}…", file=sys.stderr, flush=True)
                self._announced = True
        elif time.monotonic() - self._began > _QUIET_FOR_S:
            bar = ("━" * round(fraction * _BAR_WIDTH)).ljust(_BAR_WIDTH, "·")
            print(f"\r\033[K{bar} {step}: {self._subject}"[:83], end="", file=sys.stderr, flush=True)
            self._drawn = True

    def clear(self) -> None:
        if self._drawn:
            print("\r\033[K", end="", file=sys.stderr, flush=True)


def load(path: Path, given: Namespace, analyse: bool = True, warnings: bool = True) -> "Trace":
    """`given` has `columns` and `align_clocks`. With `analyse`, the kernels are loaded meanwhile."""
    from tracetune.basics.cluster import scheduler_for
    from tracetune.basics.kernels import load_kernels
    from tracetune.readers.opening import open_trace

    progress = ProgressLine(path.name)

    def prepare() -> None:
        import tracetune.analyses.sheets.reports
        import tracetune.traces.store.files  # noqa: F401

        if analyse:
            load_kernels(progress)

    try:
        with scheduler_for(getattr(given, "scheduler", None), getattr(given, "workers", None)) as scheduler:
            trace = open_trace(path, progress, prepare, given.columns, scheduler)
        prepare()
        if given.align_clocks:
            from tracetune.analyses.replay.clocks import aligned

            trace = aligned(trace, progress)
    finally:
        progress.clear()
    for warning in trace.header.warnings if warnings else ():
        warn(f"{path}: {warning}")
    return trace


def print_sheet(sheet: Sheet, output: Format) -> None:
    for key, reason in sheet.unavailable.items():
        warn(f"{key}: {reason}")
    for line in _by_reason([sheet.caveats], "may be off: "):
        warn(line)
    if output is Format.JSON:
        write(sheets.as_json(sheet.records()))
    else:
        write(sheets.as_csv(sheet) if output is Format.CSV else sheets.as_table(sheet))


def print_info(sheet: Sheet, output: Format) -> None:
    if output is Format.JSON:
        write(sheets.as_json(sheet.records()[0]))
    elif output is Format.CSV:
        write(sheets.as_csv(sheet))
    else:
        lines = [(key, sheets.shown(sheet, key)[0]) for key in sheet.columns if key != "warnings"]
        lines += [("warning", warning) for warning in sheet.columns["warnings"][0]]
        write(sheets.aligned(list(zip(*lines, strict=True)), [True, True]))


def print_metrics(sheet: Sheet, names: Sequence[str], output: Format) -> None:
    """For people, a column for each run; what no run has gives way to the reason."""
    if output is not Format.TABLE:
        print_sheet(sheet, output)
        return
    keys = [
        key
        for key, values in sheet.columns.items()
        if key not in ("trace", "unavailable", "caveats") and any(each is not None for each in values)
    ]
    rows = [["", *names], *([key, *sheets.shown(sheet, key)] for key in keys)]
    write(sheets.aligned(list(zip(*rows, strict=True)), [True] + [False] * len(names)))
    notes = _by_reason(sheet.columns["unavailable"]) + _by_reason(sheet.columns["caveats"], "may be off: ")
    write("\n" * bool(notes) + "".join(f"{note}\n" for note in notes))


def print_findings(sheet: Sheet, with_traces: bool, output: Format) -> None:
    if output is not Format.TABLE:
        print_sheet(sheet, output)
        return
    width, paragraphs = min(shutil.get_terminal_size().columns, 110), []
    for number, (found, gain) in enumerate(zip(sheet.records(), sheets.shown(sheet, "gain_s"), strict=True), start=1):
        share = f" ({found['gain_share']:.0%} of the runtime)" if found["gain_share"] else ""
        parts = [
            (f"{number}. ", found["title"]),
            ("   Gain   ", found["gain_s"] and gain + share),
            ("   Run    ", with_traces and found["trace"]),
            ("   Where  ", found["callpath"]),
            ("   Why    ", found["explanation"]),
            ("   Try    ", found["advice"]),
            ("   Note   ", found["caveats"] and f"The gain may be off: {'; '.join(found['caveats'])}."),
        ]
        paragraphs.append(
            "".join(
                textwrap.fill(
                    sheets.printable(text),
                    width,
                    initial_indent=lead,
                    subsequent_indent=" " * len(lead),
                    break_long_words=False,
                    break_on_hyphens=False,
                )
                + "\n"
                for lead, text in parts
                if text
            )
        )
    write("\n".join(paragraphs))


def _by_reason(reasons: Sequence[dict[str, str]], prefix: str = "") -> list[str]:
    keys: dict[str, dict[str, None]] = defaultdict(dict)
    for each in reasons:
        for key, reason in each.items():
            keys[reason][key] = None
    return [f"{', '.join(own)}: {prefix}{reason}" for reason, own in keys.items()]


def write(text: str) -> None:
    """Files and pipes get UTF-8 whatever the locale; a terminal that cannot show it gets question marks."""
    with suppress(AttributeError):
        sys.stdout.reconfigure(encoding=None if sys.stdout.isatty() else "utf-8", errors="replace")  # type: ignore[union-attr]
    sys.stdout.write(text)
    sys.stdout.flush()
