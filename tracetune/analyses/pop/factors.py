"""The factors of the POP model: what each means, what it is made of, and where to look when it is poor."""

from dataclasses import dataclass
from typing import NamedTuple

from tracetune.basics.units import Unit

OF_SMALLEST_RUN = "0"  # the ending of an input that is taken from the smallest run, as in `runtime0`


@dataclass(frozen=True, kw_only=True)
class Factor:
    key: str
    label: str
    about: str
    unit: Unit = Unit.FRACTION
    formula: str = ""
    inputs: tuple[str, ...] = ()  # the keys of INPUTS or of other factors
    metric: str = "useful_time"  # the one that shows where its loss comes from


class Input(NamedTuple):
    """An amount that factors are computed from. A factor's tooltip lists its inputs."""

    label: str
    unit: Unit


INPUTS = {
    "runtime": Input("Runtime", Unit.SECONDS),
    "mean_useful": Input("Mean useful time", Unit.SECONDS),
    "most_useful": Input("Maximum useful time", Unit.SECONDS),
    "useful": Input("Total useful time", Unit.SECONDS),
    "mpi_mean_useful": Input("Mean time outside MPI", Unit.SECONDS),
    "mpi_most_useful": Input("Maximum time outside MPI", Unit.SECONDS),
    "instructions": Input("Useful instructions", Unit.COUNT),
    "mean_instructions": Input("Mean useful instructions", Unit.COUNT),
    "most_instructions": Input("Maximum useful instructions", Unit.COUNT),
    "cycles": Input("Useful cycles", Unit.COUNT),
    "mean_ipc": Input("Mean IPC of the threads", Unit.RATIO),
    "most_ipc": Input("Highest IPC of a thread", Unit.RATIO),
    "mean_kernels": Input("Mean time in kernels", Unit.SECONDS),
    "most_kernels": Input("Maximum time in kernels", Unit.SECONDS),
    "most_busy": Input("Maximum time in any work", Unit.SECONDS),
    "host": Input("Time of the host's threads", Unit.SECONDS),
    "offloading": Input("Time in the accelerator's API", Unit.SECONDS),
    "growth": Input("Growth of the problem (k)", Unit.RATIO),
}

_FACTORS = [
    Factor(
        key="parallel_efficiency",
        label="Parallel efficiency",
        about="The share of the time that is useful.",
        formula="mean useful time / runtime",
        inputs=("mean_useful", "runtime"),
    ),
    Factor(
        key="load_balance",
        label="Load balance",
        about="How evenly the threads share the useful time.",
        formula="mean useful time / maximum useful time",
        inputs=("mean_useful", "most_useful"),
    ),
    Factor(
        key="communication_efficiency",
        label="Communication efficiency",
        about="The useful share of the busiest thread's time.",
        formula="maximum useful time / runtime",
        inputs=("most_useful", "runtime"),
        metric="mpi_time",
    ),
    Factor(
        key="ideal_runtime_s",
        label="Ideal runtime",
        about="The runtime on a network that takes no time.",
        unit=Unit.SECONDS,
        formula="a replay in which MPI calls take no time, but keep their dependencies",
        inputs=("runtime",),
        metric="critical_path",
    ),
    Factor(
        key="serialisation_efficiency",
        label="Serialisation",
        about="What is left after the waiting that no network would remove.",
        formula="maximum useful time / ideal runtime",
        inputs=("most_useful", "ideal_runtime_s"),
        metric="mpi_wait",
    ),
    Factor(
        key="transfer_efficiency",
        label="Transfer",
        about="What is left after the time that an ideal network would save.",
        formula="ideal runtime / runtime",
        inputs=("ideal_runtime_s", "runtime"),
        metric="mpi_transfer",
    ),
    Factor(
        key="mpi_parallel_efficiency",
        label="MPI parallel efficiency",
        about="Parallel efficiency from the time that each rank's master thread spends outside MPI.",
        formula="mean time outside MPI / runtime",
        inputs=("mpi_mean_useful", "runtime"),
        metric="mpi_time",
    ),
    Factor(
        key="mpi_load_balance",
        label="MPI load balance",
        about="Load balance from the time that each rank's master thread spends outside MPI.",
        formula="mean time outside MPI / maximum time outside MPI",
        inputs=("mpi_mean_useful", "mpi_most_useful"),
        metric="mpi_time",
    ),
    Factor(
        key="mpi_communication_efficiency",
        label="MPI communication efficiency",
        about="Communication efficiency from the time that each rank's master thread spends outside MPI.",
        formula="maximum time outside MPI / runtime",
        inputs=("mpi_most_useful", "runtime"),
        metric="mpi_time",
    ),
    Factor(
        key="omp_parallel_efficiency",
        label="OpenMP parallel efficiency",
        about="What OpenMP adds to the loss in parallel efficiency. It may exceed 100%.",
        formula="parallel efficiency / MPI parallel efficiency",
        inputs=("parallel_efficiency", "mpi_parallel_efficiency"),
        metric="omp_time",
    ),
    Factor(
        key="omp_load_balance",
        label="OpenMP load balance",
        about="What OpenMP adds to the loss in load balance. It may exceed 100%.",
        formula="load balance / MPI load balance",
        inputs=("load_balance", "mpi_load_balance"),
    ),
    Factor(
        key="omp_communication_efficiency",
        label="OpenMP communication efficiency",
        about="What OpenMP adds to the loss in communication efficiency. It may exceed 100%.",
        formula="communication efficiency / MPI communication efficiency",
        inputs=("communication_efficiency", "mpi_communication_efficiency"),
        metric="omp_time",
    ),
    Factor(
        key="computation_load_balance",
        label="Computation load balance",
        about="How evenly the threads share the instructions.",
        formula="mean useful instructions / maximum useful instructions",
        inputs=("mean_instructions", "most_instructions"),
    ),
    Factor(
        key="ipc",
        label="IPC",
        about="Useful instructions per useful cycle.",
        unit=Unit.RATIO,
        formula="useful instructions / useful cycles",
        inputs=("instructions", "cycles"),
        metric="ipc",
    ),
    Factor(
        key="ipc_balance",
        label="IPC balance",
        about="How alike the threads' IPC is.",
        formula="mean IPC of the threads / highest IPC of a thread",
        inputs=("mean_ipc", "most_ipc"),
        metric="ipc",
    ),
    Factor(
        key="frequency_ghz",
        label="Frequency (GHz)",
        about="The clock rate during useful time.",
        unit=Unit.RATIO,
        formula="useful cycles / the useful time in which they were counted",
        inputs=("cycles", "useful"),
    ),
    Factor(
        key="computation_scalability",
        label="Computation scalability",
        about="Whether the useful time stays the same.",
        formula="k × useful time₀ / useful time",
        inputs=("growth", "useful", "useful0"),
    ),
    Factor(
        key="instruction_scalability",
        label="Instruction scalability",
        about="Whether the work stays the same.",
        formula="k × instructions₀ / instructions",
        inputs=("growth", "instructions", "instructions0"),
    ),
    Factor(
        key="ipc_scalability",
        label="IPC scalability",
        about="Whether the work keeps its pace.",
        formula="IPC / IPC₀",
        inputs=("ipc", "ipc0"),
        metric="ipc",
    ),
    Factor(
        key="frequency_scalability",
        label="Frequency scalability",
        about="Whether the clock keeps its rate.",
        formula="frequency / frequency₀",
        inputs=("frequency_ghz", "frequency_ghz0"),
    ),
    Factor(
        key="global_efficiency",
        label="Global efficiency",
        about="What is left after all losses.",
        formula="parallel efficiency × computation scalability",
        inputs=("parallel_efficiency", "computation_scalability"),
    ),
    Factor(
        key="speedup",
        label="Speed-up",
        about="Over the smallest run.",
        unit=Unit.RATIO,
        formula="runtime₀ / runtime",
        inputs=("runtime", "runtime0"),
        metric="time",
    ),
    Factor(
        key="startup_share",
        label="Start-up",
        about="The share of the whole run before the last rank leaves MPI_Init.",
    ),
    Factor(
        key="shutdown_share",
        label="Shutdown",
        about="The share of the whole run after the last rank enters MPI_Finalize.",
    ),
    Factor(
        key="device_parallel_efficiency",
        label="Device parallel efficiency",
        about="The share of the time in which the devices run kernels that compute.",
        formula="mean time in kernels / runtime",
        inputs=("mean_kernels", "runtime"),
        metric="kernel_time",
    ),
    Factor(
        key="device_load_balance",
        label="Device load balance",
        about="How evenly the devices share the kernels' time.",
        formula="mean time in kernels / maximum time in kernels",
        inputs=("mean_kernels", "most_kernels"),
        metric="kernel_time",
    ),
    Factor(
        key="device_communication_efficiency",
        label="Device communication efficiency",
        about="What is left after the copies and collectives that no kernel hides.",
        formula="maximum time in kernels / maximum time in any work",
        inputs=("most_kernels", "most_busy"),
        metric="device_time",
    ),
    Factor(
        key="device_orchestration_efficiency",
        label="Device orchestration efficiency",
        about="The share of the time in which the busiest device has work.",
        formula="maximum time in any work / runtime",
        inputs=("most_busy", "runtime"),
        metric="device_idle_time",
    ),
    Factor(
        key="device_offload_efficiency",
        label="Offload efficiency",
        about="The host's share of time outside the accelerator's API. Waiting for a busy device lowers it.",
        formula="1 − time in the accelerator's API / time of the host's threads",
        inputs=("offloading", "host"),
        metric="accelerator_api_time",
    ),
]
FACTORS = {factor.key: factor for factor in _FACTORS}

REPLAY_KEYS = ("ideal_runtime_s", "serialisation_efficiency", "transfer_efficiency")
DEVICE_KEYS = tuple(key for key in FACTORS if key.startswith("device_"))
SCALING_KEYS = (*(key for key in FACTORS if key.endswith("_scalability")), "global_efficiency", "speedup")

# The key and the depth of each row of the efficiency table. The children of a factor multiply to it.
FACTOR_TREE = [
    ("global_efficiency", 0),
    ("parallel_efficiency", 1),
    ("load_balance", 2),
    ("communication_efficiency", 2),
    ("serialisation_efficiency", 3),
    ("transfer_efficiency", 3),
    ("computation_scalability", 1),
    ("instruction_scalability", 2),
    ("ipc_scalability", 2),
    ("frequency_scalability", 2),
    ("mpi_parallel_efficiency", 0),
    ("mpi_load_balance", 1),
    ("mpi_communication_efficiency", 1),
    ("omp_parallel_efficiency", 0),
    ("omp_load_balance", 1),
    ("omp_communication_efficiency", 1),
    ("device_parallel_efficiency", 0),
    ("device_load_balance", 1),
    ("device_communication_efficiency", 1),
    ("device_orchestration_efficiency", 1),
    ("device_offload_efficiency", 0),
    ("speedup", 0),
    ("ideal_runtime_s", 0),
    ("ipc", 0),
    ("frequency_ghz", 0),
]
