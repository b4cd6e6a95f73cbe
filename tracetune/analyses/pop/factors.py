"""The factors of the POP model: what each means, what it is made of, and where to look when it is poor."""

from dataclasses import dataclass

from tracetune.basics.units import Unit


@dataclass(frozen=True)
class Factor:
    key: str
    label: str
    about: str
    unit: Unit = Unit.FRACTION
    formula: str = ""
    inputs: tuple[str, ...] = ()  # keys of factors or of INPUTS; with a trailing 0, of the smallest run
    metric: str = "useful_time"  # the one that shows where it comes from


INPUTS = {
    "runtime": ("Runtime", Unit.SECONDS),
    "mean_useful": ("Mean useful time", Unit.SECONDS),
    "most_useful": ("Maximum useful time", Unit.SECONDS),
    "useful": ("Total useful time", Unit.SECONDS),
    "mpi_mean_useful": ("Mean time outside MPI", Unit.SECONDS),
    "mpi_most_useful": ("Maximum time outside MPI", Unit.SECONDS),
    "instructions": ("Useful instructions", Unit.COUNT),
    "mean_instructions": ("Mean useful instructions", Unit.COUNT),
    "most_instructions": ("Maximum useful instructions", Unit.COUNT),
    "cycles": ("Useful cycles", Unit.COUNT),
    "mean_ipc": ("Mean IPC of the threads", Unit.RATIO),
    "most_ipc": ("Highest IPC of a thread", Unit.RATIO),
    "growth": ("Growth of the problem (k)", Unit.RATIO),
}


def _quotient(key: str, label: str, about: str, over: str, under: str, metric: str = "useful_time") -> Factor:
    names = {**{name: text for name, (text, _) in INPUTS.items()}, "ideal_runtime_s": "Ideal runtime"}
    formula = " / ".join(names[each][0].lower() + names[each][1:] for each in (over, under))
    return Factor(key, label, about, Unit.FRACTION, formula, (over, under), metric)


def _openmp(key: str, name: str, metric: str) -> Factor:
    about = f"What OpenMP adds to the loss in {name}. It may exceed 100%."
    return Factor(
        f"omp_{key}", f"OpenMP {name}", about, Unit.FRACTION, f"{name} / MPI {name}", (key, f"mpi_{key}"), metric
    )


def _scalability(key: str, label: str, about: str, formula: str, of: str, metric: str = "useful_time") -> Factor:
    inputs = (*["growth"] * formula.startswith("k"), of, f"{of}0")
    return Factor(f"{key}_scalability", f"{label} scalability", about, Unit.FRACTION, formula, inputs, metric)


_MASTERS = "from the time that each rank's master thread spends outside MPI"
FACTORS = {
    factor.key: factor
    for factor in [
        _quotient(
            "parallel_efficiency",
            "Parallel efficiency",
            "The share of the time that is useful.",
            "mean_useful",
            "runtime",
        ),
        _quotient(
            "load_balance",
            "Load balance",
            "How evenly the threads share the useful time.",
            "mean_useful",
            "most_useful",
        ),
        _quotient(
            "communication_efficiency",
            "Communication efficiency",
            "The useful share of the busiest thread's time.",
            "most_useful",
            "runtime",
            "mpi_time",
        ),
        Factor(
            "ideal_runtime_s",
            "Ideal runtime",
            "The runtime on a network that takes no time.",
            Unit.SECONDS,
            "a replay in which MPI calls take no time, but keep their dependencies",
            ("runtime",),
            "critical_path",
        ),
        _quotient(
            "serialisation_efficiency",
            "Serialisation",
            "What is left after the waiting that no network would remove.",
            "most_useful",
            "ideal_runtime_s",
            "mpi_wait",
        ),
        _quotient(
            "transfer_efficiency",
            "Transfer",
            "What is left after the time that an ideal network would save.",
            "ideal_runtime_s",
            "runtime",
            "mpi_transfer",
        ),
        _quotient(
            "mpi_parallel_efficiency",
            "MPI parallel efficiency",
            f"Parallel efficiency {_MASTERS}.",
            "mpi_mean_useful",
            "runtime",
            "mpi_time",
        ),
        _quotient(
            "mpi_load_balance",
            "MPI load balance",
            f"Load balance {_MASTERS}.",
            "mpi_mean_useful",
            "mpi_most_useful",
            "mpi_time",
        ),
        _quotient(
            "mpi_communication_efficiency",
            "MPI communication efficiency",
            f"Communication efficiency {_MASTERS}.",
            "mpi_most_useful",
            "runtime",
            "mpi_time",
        ),
        _openmp("parallel_efficiency", "parallel efficiency", "omp_time"),
        _openmp("load_balance", "load balance", "useful_time"),
        _openmp("communication_efficiency", "communication efficiency", "omp_time"),
        _quotient(
            "computation_load_balance",
            "Computation load balance",
            "How evenly the threads share the instructions.",
            "mean_instructions",
            "most_instructions",
        ),
        Factor(
            "ipc",
            "IPC",
            "Useful instructions per useful cycle.",
            Unit.RATIO,
            "useful instructions / useful cycles",
            ("instructions", "cycles"),
            "ipc",
        ),
        _quotient("ipc_balance", "IPC balance", "How alike the threads' IPC is.", "mean_ipc", "most_ipc", "ipc"),
        Factor(
            "frequency_ghz",
            "Frequency (GHz)",
            "The clock rate during useful time.",
            Unit.RATIO,
            "useful cycles / the useful time in which they were counted",
            ("cycles", "useful"),
        ),
        _scalability(
            "computation",
            "Computation",
            "Whether the useful time stays the same.",
            "k × useful time₀ / useful time",
            "useful",
        ),
        _scalability(
            "instruction",
            "Instruction",
            "Whether the work stays the same.",
            "k × instructions₀ / instructions",
            "instructions",
        ),
        _scalability("ipc", "IPC", "Whether the work keeps its pace.", "IPC / IPC₀", "ipc", "ipc"),
        _scalability(
            "frequency", "Frequency", "Whether the clock keeps its rate.", "frequency / frequency₀", "frequency_ghz"
        ),
        Factor(
            "global_efficiency",
            "Global efficiency",
            "What is left after all losses.",
            Unit.FRACTION,
            "parallel efficiency × computation scalability",
            ("parallel_efficiency", "computation_scalability"),
        ),
        Factor(
            "speedup",
            "Speed-up",
            "Over the smallest run.",
            Unit.RATIO,
            "runtime₀ / runtime",
            ("runtime", "runtime0"),
            "time",
        ),
        Factor("startup_share", "Start-up", "The share of the whole run before the last rank leaves MPI_Init."),
        Factor("shutdown_share", "Shutdown", "The share of the whole run after the last rank enters MPI_Finalize."),
    ]
}

REPLAY_KEYS = ("ideal_runtime_s", "serialisation_efficiency", "transfer_efficiency")
SCALING_KEYS = (*(key for key in FACTORS if key.endswith("_scalability")), "global_efficiency", "speedup")

# (key, depth). The children of a factor multiply to it.
FACTOR_TREE = [
    ("global_efficiency", 0),
    *(("parallel_efficiency", 1), ("load_balance", 2), ("communication_efficiency", 2)),
    *(("serialisation_efficiency", 3), ("transfer_efficiency", 3)),
    ("computation_scalability", 1),
    *(("instruction_scalability", 2), ("ipc_scalability", 2), ("frequency_scalability", 2)),
    *(("mpi_parallel_efficiency", 0), ("mpi_load_balance", 1), ("mpi_communication_efficiency", 1)),
    *(("omp_parallel_efficiency", 0), ("omp_load_balance", 1), ("omp_communication_efficiency", 1)),
    *(("speedup", 0), ("ideal_runtime_s", 0), ("ipc", 0), ("frequency_ghz", 0)),
]
