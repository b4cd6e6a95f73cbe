"""Keeps what a command printed about large traces, and prints it again for the same question about the same files.

Loading numpy and the analyses takes longer than all the rest of such a command.
"""

import hashlib
import json
from argparse import Namespace
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from tracetune.app import terminal
from tracetune.basics.errors import TracetuneError
from tracetune.basics.folders import replacing
from tracetune.readers import cache
from tracetune.readers.common.source import Unreadable
from tracetune.readers.formats import runs_in
from tracetune.readers.opening import source_at

FEWEST_BYTES = 16 << 20  # of the traces' files; smaller ones are answered in a moment
_MOST_FILES = 4096  # with more, looking at them once more would take longer than the answer


def answer(command: str, args: Namespace, run: Callable[[Namespace], None]) -> None:
    """`run` must print only through `terminal`, and nothing that depends on other files than `args.traces`."""
    file = _file_for(command, args)
    if file is None:
        run(args)
    elif (printed := _load(file)) is not None:
        cache.mark_used(file)
        for is_warning, text in printed:
            (terminal.warn if is_warning else terminal.write)(text)
    else:
        with terminal.transcript() as printed:
            run(args)
        if file == _file_for(command, args):  # no trace has changed meanwhile
            _save(file, printed)


def _file_for(command: str, args: Namespace) -> Path | None:
    """None if the answer is not worth keeping, or if something is wrong that the command itself will report."""
    try:
        sources = [source_at(path) for path in runs_in(args.traces)]
        files = [file for source in sources for file in (source.path, *source.files)]
        if len(files) > _MOST_FILES or sum(file.stat().st_size for file in files) < FEWEST_BYTES:
            return None
        return cache.result_path(command, [vars(args), Path.cwd(), *map(cache.store_path, sources)])
    except (OSError, Unreadable, TracetuneError):
        return None


def _load(file: Path) -> terminal.Transcript | None:
    try:
        checksum, _, content = file.read_bytes().partition(b"\n")
    except OSError:
        return None
    return json.loads(content) if checksum.decode("latin-1") == hashlib.sha256(content).hexdigest() else None


def _save(file: Path, printed: terminal.Transcript) -> None:
    content = json.dumps(printed).encode()
    with suppress(TracetuneError), replacing(file, to_disk=False) as partial:
        partial.write_bytes(hashlib.sha256(content).hexdigest().encode() + b"\n" + content)
