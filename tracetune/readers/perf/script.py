"""Parses the text of `perf script`: a line for each sample, and below it one for each frame, innermost first."""

import re
from array import array
from collections import defaultdict
from functools import cache
from pathlib import PurePath

from tracetune.readers.common.classify import activity_of
from tracetune.readers.common.stacks import Contexts
from tracetune.readers.common.text_stream import TextStream
from tracetune.readers.perf.files import SAMPLE_LINE
from tracetune.traces.building.definitions import Definitions

SAMPLE_COLUMNS = 4  # time, event, period (0 if unknown), calling context
_FRAME = re.compile(r"\s*[0-9a-f]+ +(?P<symbol>.*?)(\+0x[0-9a-f]+)?( \((?P<module>[/\[].*|[^()]*)\))?")
_UNKNOWN = "[unknown]"
_NANOSECOND_DIGITS = 9


class Samples:
    def __init__(self, definitions: Definitions) -> None:
        self.of_thread: dict[tuple[str, int], array[int]] = defaultdict(lambda: array("q"))  # by pid and tid
        self.commands: dict[tuple[str, int], str] = {}  # the pid is empty if the text has none
        self.events: dict[str, int] = {}
        self.unread_lines = 0
        self._definitions = definitions
        self._contexts = Contexts(definitions)
        self._region_of = cache(self._define_region)

    def read(self, text: TextStream) -> None:
        sample = None
        regions: list[int] = []
        for line in text.lines():
            if not line.strip() or line.startswith("#"):
                continue
            if not line.startswith("\t") and (next_sample := SAMPLE_LINE.fullmatch(line.rstrip())):
                self._add(sample, regions)
                sample, regions = next_sample, []
            elif sample and (region := self._region_of(line.strip())) is not None:
                regions.append(region)
            else:
                self.unread_lines += 1
        # A blank line closes a stack. One that `head` has cut lacks its outer frames, and would get a wrong call path.
        if regions and text.ending.endswith((b")\n", b")\r\n")) and self.events:
            self._definitions.warnings.append("Left out the last sample, whose stack may be cut off")
        else:
            self._add(sample, regions)

    def _add(self, sample: re.Match[str] | None, regions: list[int]) -> None:
        if sample is None:
            return
        if not regions:
            region = self._region_of((sample["rest"] or "").strip())
            regions = [self._definitions.region(_UNKNOWN) if region is None else region]
        thread = (sample["pid"] or "", int(sample["tid"]))
        self.commands[thread] = sample["command"]
        time = int(sample["seconds"] + sample["fraction"].ljust(_NANOSECOND_DIGITS, "0"))
        event = self.events.setdefault(sample["event"], len(self.events))
        self.of_thread[thread].extend((time, event, int(sample["period"] or 0), self._contexts.of(regions[::-1])))

    def _define_region(self, text: str) -> int | None:
        frame = _FRAME.fullmatch(text)
        if frame is None:
            return None
        name, module = frame["symbol"], frame["module"] or _UNKNOWN
        if name in (_UNKNOWN, ""):
            name = module if module.startswith("[") else f"[{PurePath(module).name}]"
        activity = activity_of(name, "sampling")
        return self._definitions.region(name, activity, paradigm="sampling", inlined=module == "inlined")
