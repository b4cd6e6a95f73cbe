"""The commands of tuning, and their arguments."""

from pathlib import Path

from tracetune.app.cli import adapt_commands, tune_commands
from tracetune.app.cli.arguments import CLUSTER, FORMAT, Command, argument, percentage


def _sizes(text: str) -> list[int]:
    return [int(each) for each in text.split(",")]


BUILDING = [
    argument("sources", nargs="*", metavar="SOURCE", help="source files, or one EXPERIMENT.toml"),
    argument("--compiler", metavar="CC", help="GCC or Clang (default: gcc)"),
    argument("--cflags", metavar="FLAGS", help="that every build needs, such as -I and -fopenmp"),
    argument("--libs", metavar="FLAGS", help="for the linker; -lm is always there"),
    argument("--args", metavar="ARGS", help="of the program"),
    argument("--baseline", metavar="FLAGS", help="to beat (default: -O3)"),
    argument("--run", metavar="COMMAND", help="such as 'mpirun -n 4 {program} {args}'"),
]
TRACE = argument("--trace", metavar="OUT.h5", type=Path, help="record the run, with the decisions as markers")
EXPERIMENT = [
    *BUILDING,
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
    argument(
        "--sizes", metavar="N,N...", type=_sizes, help="datasets: each is the argument, or replaces {n} in --args"
    ),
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
            argument("--passes", metavar="N", type=int, help="search an order of so many of LLVM's passes"),
            argument(
                "--warm-start", action="store_true", default=None, help="begin with the flags of similar programs"
            ),
            argument("--resume", metavar="ID", help="go on with a stored experiment; --budget is then the time to add"),
            argument("--fresh", action="store_true", help="begin anew, even if the same experiment was interrupted"),
            argument(
                "--no-traces", dest="record", action="store_false", help="do not record the baseline and the best"
            ),
            argument("--save", metavar="FILE.toml", type=Path, help="only write the experiment as a file"),
            *CLUSTER,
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
    "learn": (
        adapt_commands.learn,
        "learn which version is best for which input, as a tree and as C",
        [
            *EXPERIMENT,
            argument("--budget", metavar="SECONDS", type=float, help="after which runs are not repeated (default: 60)"),
            argument(
                "--loss",
                metavar="PERCENT",
                type=percentage,
                default=0.02,
                help="that fewer versions may cost (default: 2%%)",
            ),
            argument("--measured", metavar="ID", help="learn from an earlier call's runs"),
            argument("-o", "--output", metavar="FILE.h", type=Path, help="write the dispatcher"),
            FORMAT,
        ],
    ),
    "multiversion": (
        adapt_commands.multiversion,
        "build a function under several flag sets into one program, which picks the best as it runs",
        [
            *BUILDING,
            argument(
                "--function", metavar="NAME", required=True, help="a global C function that is called again and again"
            ),
            argument("--variant", metavar="FLAGS", action="append", default=[], help="a version beside the baseline"),
            argument("-o", "--output", metavar="PROGRAM", type=Path, help="keep the program"),
            argument("--no-run", dest="runs", action="store_false", help="only build it"),
            *(TRACE, FORMAT),
        ],
    ),
    "adapt": (
        adapt_commands.adapt,
        "watch a program run, and swap in a better build of its kernel where that pays",
        [
            *BUILDING,
            argument("--kernel", metavar="SOURCE", default="", help="the file to rebuild; without it, only watch"),
            argument(
                "--remedy",
                metavar="R",
                action="append",
                default=[],
                help="openmp, vectorise, block, unroll, or flags (default: by its class)",
            ),
            argument("--reversals", metavar="N", type=int, default=2, help="stop after so many (default: 2)"),
            *(TRACE, FORMAT),
        ],
    ),
    "suggest": (
        adapt_commands.suggest,
        "the flags that won for the known programs most like this one",
        [*BUILDING, FORMAT],
    ),
    "knowledge": (
        adapt_commands.knowledge,
        "list, export, import or merge what tuning has found",
        [
            argument("action", choices=["list", "export", "import", "merge"]),
            argument("files", nargs="*", metavar="FILE", type=Path),
            argument("-o", "--output", metavar="FILE", type=Path, help="to merge into"),
            FORMAT,
        ],
    ),
}
