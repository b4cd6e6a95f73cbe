"""Lets the recorders of one job, one for each rank as in `srun tracetune record`, make one trace together.

They share a folder, whose name follows from the job. The last to finish converts it.
"""

import hashlib
import os
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

# The variables of a rank and of the job's size. mpirun may itself run under Slurm, whose variables so come last.
_RANK_VARIABLES = (
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("PMI_RANK", "PMI_SIZE"),
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
)
_PATIENCE_S = 10.0
_POLL_S = 0.1


@dataclass(frozen=True)
class Rank:
    number: int
    count: int
    job: str  # The same text on all ranks, and another in any other job.

    def folder_for(self, target: Path) -> Path:
        return target.with_name(f"{target.stem}-{hashlib.sha256(self.job.encode()).hexdigest()[:8]}.recording")

    def arrive(self, folder: Path) -> None:
        (folder / "recorders").mkdir(parents=True, exist_ok=True)
        (folder / "recorders" / f"{self.number}.running").touch()

    def leave_as_last(self, folder: Path) -> bool:
        """Returns whether this recorder is the one to convert. It never waits for a program that still runs."""
        recorders = folder / "recorders"
        (recorders / f"{self.number}.running").rename(recorders / f"{self.number}.done")
        # MPI has made all ranks start. Without it, others may be yet to come, or may have no recorder at all.
        deadline = time.monotonic() + (0 if any(folder.glob("job-*")) else _PATIENCE_S)
        while not any(recorders.glob("*.running")):
            if len(list(recorders.glob("*.done"))) >= self.count or time.monotonic() >= deadline:
                return _is_first_to_claim(recorders / "converting")
            if not recorders.exists():
                break
            time.sleep(_POLL_S)
        return False


def missing_recorders(rank: Rank, folder: Path) -> int:
    """With MPI, the trace itself says which ranks it lacks."""
    return 0 if any(folder.glob("job-*")) else rank.count - len(list(folder.glob("recorders/*.done")))


def _is_first_to_claim(marker: Path) -> bool:
    try:
        marker.mkdir()
    except (FileExistsError, FileNotFoundError):
        return False
    return True


def own_rank(environment: Mapping[str, str]) -> Rank | None:
    """Returns None unless this process is one of several that a launcher has started."""
    for rank_name, size_name in _RANK_VARIABLES:
        rank = environment.get(rank_name, "")
        size = environment.get(size_name, "")
        if rank.isdecimal() and size.isdecimal():
            return Rank(int(rank), int(size), _job_of(environment, rank_name)) if int(size) > 1 else None
    return None


def _job_of(environment: Mapping[str, str], rank_name: str) -> str:
    if rank_name.startswith("OMPI"):
        # Up to version 4, the namespace is a short hash, which the launcher's address makes unique.
        return " ".join(environment.get(name, "") for name in ("PMIX_NAMESPACE", "OMPI_MCA_orte_hnp_uri"))
    from_hydra = _address_of_hydra() if rank_name.startswith("PMI") else ""
    return from_hydra or " ".join(environment.get(name, "") for name in ("SLURM_JOB_ID", "SLURM_STEP_ID", "PMI_JOBID"))


def _address_of_hydra() -> str:
    """MPICH's launcher gives its ranks no name for the job. But its proxy on each node is told where to find it."""
    import psutil

    for parent in psutil.Process().parents():
        with suppress(psutil.Error):
            words = parent.cmdline()
            if "--control-port" in words[:-1]:
                return words[words.index("--control-port") + 1]
    return ""


def sync_files_of(host: str, folder: Path) -> None:
    """A process that was killed could not send its files to the server of a network file system."""
    for file in folder.iterdir():
        if file.name.startswith(f"{host}-"):
            with suppress(OSError), file.open("rb+") as stream:
                os.fdatasync(stream)
