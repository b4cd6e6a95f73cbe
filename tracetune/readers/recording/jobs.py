"""Which of the recorded processes belong in one trace. A script may run several MPI jobs, each a run of its own."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from pathlib import Path

from tracetune.readers.recording.processes import Process, read_processes

Programs = list[Process]  # Those that one process has run, one after the other. The last stands for it.


def choose_processes(processes: Sequence[Process]) -> tuple[list[Programs], list[str]]:
    """Returns the processes of the trace, and warnings. If MPI ran, they are the ranks of its first job."""
    everything = _by_process(processes)
    jobs = _mpi_jobs(everything)
    if not jobs:
        return everything, []

    first_job = jobs[0]
    warnings = []
    if len(jobs) > 1:
        warnings.append("The command ran several MPI jobs; this is the first")
    expected = first_job[0][-1].ranks
    if len(first_job) < expected:
        warnings.append(
            f"Only {len(first_job)} of {expected} ranks were recorded; each must be started with the recorder, "
            "on a node that can reach the output's folder"
        )
    return first_job, warnings


def files_of_each_job(files: Sequence[Path]) -> list[tuple[Path, ...]]:
    """Returns at least one list. Each has the files of its own processes, and those that belong to no process."""
    processes = read_processes(files)
    jobs = _mpi_jobs(_by_process(processes))
    if len(jobs) <= 1:
        return [tuple(files)]
    lists = []
    for job in jobs:
        own = {process.file for programs in job for process in programs}
        lists.append(tuple(file for file in files if file.suffix != ".process" or file in own))
    return lists


def _by_process(processes: Sequence[Process]) -> list[Programs]:
    programs: defaultdict[Hashable, Programs] = defaultdict(list)
    for process in _without_old_forks_that_exec(processes):
        identity = (process.clock, process.pid, process.born) if process.born else process.file
        programs[identity].append(process)
    return list(programs.values())


def _without_old_forks_that_exec(processes: Sequence[Process]) -> list[Process]:
    """Up to version 2, the work before an exec cannot be told from that of another process with the same pid."""
    latest = {(process.host, process.pid): process for process in processes}
    return [
        process
        for process in processes
        if process.born or not process.is_forked or latest[process.host, process.pid] is process
    ]


def _mpi_jobs(processes: Sequence[Programs]) -> list[list[Programs]]:
    """In the order in which they began, each sorted by rank. Under one name, a repeated rank begins the next."""
    jobs: list[dict[int, Programs]] = []
    latest: dict[tuple[str, int], dict[int, Programs]] = {}
    for programs in processes:
        process = programs[-1]
        if not process.is_rank:
            continue
        name = (process.job, process.ranks)
        if name not in latest or process.rank in latest[name]:
            latest[name] = {}
            jobs.append(latest[name])
        latest[name][process.rank] = programs
    return [[job[rank] for rank in sorted(job)] for job in jobs]
