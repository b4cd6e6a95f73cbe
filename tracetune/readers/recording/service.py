"""Tells the threads that only serve the program from those that are meant to do its work."""

import re
from collections.abc import Sequence
from pathlib import Path

from tracetune.readers.recording.layout import Subject
from tracetune.readers.recording.python_code import is_installed_python
from tracetune.readers.recording.scanning import ProcessScan, ThreadScan
from tracetune.readers.recording.symbols import Symbols

_BUSIEST_SERVICE = 0.01  # of a core
# These libraries start a thread only to run a function that the program gave them.
_LANGUAGE_LIBRARY = re.compile(r"lib(stdc\+\+|c\+\+|c|pthread|boost_thread|python|tbb|Qt\dCore)\b.*|libpython.*")
_PYTHON_HELPER = re.compile(r"main\n.*/multiprocessing/(resource_tracker|forkserver)\.py")
_WAITS_FOR_CHILD = re.compile(r"wait(pid|id|4)?|system|pclose")


def is_service(
    thread: ThreadScan, core_share: float, scan: ProcessScan, all_scans: Sequence[ProcessScan], symbols: Symbols
) -> bool:
    """`core_share` is the thread's CPU time, as a share of its life."""
    if _is_pythons_helper(scan):
        return True
    if core_share >= _BUSIEST_SERVICE:
        return False
    if thread is scan.threads[0]:
        return _is_launcher(scan, all_scans)
    return _belongs_to_a_library(thread, scan, symbols) or _runs_only_installed_python(thread)


def _python_functions(thread: ThreadScan) -> list[str]:
    definitions = thread.definitions.values()
    return [definition.text for definition in definitions if definition.subject == Subject.PYTHON_FUNCTION]


def _runs_only_installed_python(thread: ThreadScan) -> bool:
    """As the threads do that hand out the work of a pool."""
    functions = _python_functions(thread)
    return bool(functions) and all(is_installed_python(text.partition("\n")[2]) for text in functions)


def _is_pythons_helper(scan: ProcessScan) -> bool:
    """multiprocessing starts these beside its workers. They do little more than start an interpreter."""
    return not scan.process.is_forked and any(map(_PYTHON_HELPER.fullmatch, _python_functions(scan.threads[0])))


def _belongs_to_a_library(thread: ThreadScan, scan: ProcessScan, symbols: Symbols) -> bool:
    if not thread.log.routine:
        return False
    module, _ = scan.memory_map.locate(thread.log.routine)
    if module in ("", scan.memory_map.program) or _LANGUAGE_LIBRARY.fullmatch(Path(module).name):
        return False
    return symbols.is_installed(module)


def _is_launcher(scan: ProcessScan, all_scans: Sequence[ProcessScan]) -> bool:
    """Such a process, as make is, only waits for the others."""
    if scan.process.is_rank or len(scan.threads) > 1 or scan is all_scans[-1]:
        return False
    return any(
        definition.subject == Subject.BLOCKING_CALL and _WAITS_FOR_CHILD.fullmatch(definition.text)
        for definition in scan.threads[0].definitions.values()
    )
