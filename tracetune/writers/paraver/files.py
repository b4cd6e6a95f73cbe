"""Writes NAME.prv with the records, NAME.pcf with the meaning of their numbers, and NAME.row with the rows' names."""

from pathlib import Path

from tracetune.basics.progress import Progress
from tracetune.readers.common.source import stem_of
from tracetune.traces.trace import Trace
from tracetune.writers.common.text_files import write_text
from tracetune.writers.paraver.event_types import EventTypes
from tracetune.writers.paraver.records import Records
from tracetune.writers.paraver.system import System


def write(trace: Trace, target: Path, progress: Progress) -> None:
    system = System(trace)
    event_types = EventTypes(trace)
    # The records come first: only those event types are labelled that they turn out to use.
    write_text(target, Records(trace, system, event_types).text(progress))
    write_text(target.with_name(f"{stem_of(target)}.pcf"), event_types.pcf_lines())
    write_text(target.with_name(f"{stem_of(target)}.row"), [system.row_text()])
