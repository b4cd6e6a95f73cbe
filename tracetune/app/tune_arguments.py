"""The commands of tuning, and their arguments."""

from pathlib import Path

from tracetune.app import tune_commands
from tracetune.app.arguments import FORMAT, Command, argument

BUILDING = [
    argument("--compiler", metavar="CC", help="GCC or Clang (default: gcc)"),
    argument("--cflags", metavar="FLAGS", help="that every build needs, such as -I and -fopenmp"),
    argument("--libs", metavar="FLAGS", help="for the linker; -lm is always there"),
    argument("--args", metavar="ARGS", help="of the program"),
    argument("--baseline", metavar="FLAGS", help="to beat (default: -O3)"),
]
EXPERIMENT = [
    argument("sources", nargs="*", metavar="SOURCE", help="source files, or one EXPERIMENT.toml"),
    *BUILDING,
    argument("--run", metavar="COMMAND", help="such as 'mpirun -n 4 {program} {args}'"),
    argument(
        "-D", "--define", metavar="NAME=A,B", action="append", default=[], help="values to try; A is the baseline's"
    ),
    argument("--flags", choices=["all", "usual", "none"], help="the compiler's flags to search (default: all)"),
    argument(
        "--fast-math", action="store_true", default=None, help="allow flags that change results; needs --tolerance"
    ),
    argument("--tolerance", metavar="REL", type=float, help="by which printed numbers may differ"),
    argument("--ignore", metavar="REGEX", action="append", default=[], help="lines not to compare, such as timings"),
    argument("--timeout", metavar="SECONDS", type=float, help="of a run (default: 5 times the baseline's, plus 2)"),
    argument("--seed", metavar="N", type=int, help="of the search (default: 1)"),
]
TUNING_COMMANDS: dict[str, Command] = {
    "tune": (
        tune_commands.tune,
        "search for a faster build, prove it, and record both as traces",
        [
            *EXPERIMENT,
            argument("--budget", metavar="SECONDS", type=float, help="for the search and the proof (default: 60)"),
            argument("--trials", metavar="N", type=int, help="end the search after so many"),
            argument("--strategy", choices=["auto", "exhaustive", "random", "focused", "genetic", "tpe"]),
            argument("--objective", choices=["time", "size", "compile_time", "memory", "energy"]),
            argument("--resume", metavar="ID", help="go on with a stored experiment; --budget is then the time to add"),
            argument("--fresh", action="store_true", help="begin anew, even if the same experiment was interrupted"),
            argument(
                "--no-traces", dest="record", action="store_false", help="do not record the baseline and the best"
            ),
            argument("--save", metavar="FILE.toml", type=Path, help="only write the experiment as a file"),
            FORMAT,
        ],
    ),
    "trials": (
        tune_commands.trials,
        "list the stored experiments, or the trials of one",
        [argument("id", nargs="?", metavar="ID", help="of an experiment"), FORMAT],
    ),
    "trial": (
        tune_commands.trial,
        "build, run and check a stored trial again",
        [
            argument("id", metavar="ID", help="as `trials` lists it"),
            argument("-o", "--output", metavar="PROGRAM", type=Path, help="keep the program"),
            argument("--record", action="store_true", help="also record it as a trace"),
            argument("--snippet", choices=["make", "cmake"], help="only print its flags for your own build"),
            FORMAT,
        ],
    ),
}
