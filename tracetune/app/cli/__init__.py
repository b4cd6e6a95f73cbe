"""The `tracetune` command. `table.py` lists its commands, and each has a file in `commands/`."""

import gc
import os
import signal
import sys

from tracetune.app import terminal
from tracetune.app.cli.dispatch import run_command_line
from tracetune.basics.environment import set_for_ourselves
from tracetune.basics.errors import TracetuneError, UsageError

_EXIT_FAILURE = 1
_EXIT_WRONG_CALL = 2


def main() -> None:
    """Runs the command line, and turns each expected error into a one-line message and an exit status."""
    # Importing makes many objects and no garbage, so frequent collections would only slow the start.
    gc.set_threshold(200_000)
    set_for_ourselves("OPENBLAS_NUM_THREADS", "1")
    try:
        run_command_line(sys.argv[1:])
    except TracetuneError as error:
        terminal.warn(str(error), level="error")
        sys.exit(_EXIT_WRONG_CALL if isinstance(error, UsageError) else _EXIT_FAILURE)
    except KeyboardInterrupt:
        sys.exit(terminal.status_after_signal(signal.SIGINT))
    except BrokenPipeError:
        # The reader has gone, as after `| head`. An ordinary exit would flush the output, and fail again.
        os._exit(terminal.status_after_signal(signal.SIGPIPE))
    except OSError as error:
        subject = error.filename or "standard output"
        terminal.warn(f"{subject}: {error.strerror}" if error.strerror else str(error), level="error")
        os._exit(_EXIT_FAILURE)
    finally:
        gc.freeze()  # Spares the interpreter a last collection of all objects as it exits.
