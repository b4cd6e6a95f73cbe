"""Converts a raw recording. A first pass over all processes gathers their definitions, and a second their events."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from tracetune.basics.arrays import Array
from tracetune.basics.progress import Progress
from tracetune.basics.units import counted
from tracetune.binaries.inspection import Inspection
from tracetune.readers.common.source import Source, Unreadable
from tracetune.readers.recording.clocks import clocks_of
from tracetune.readers.recording.communicators import Communicators
from tracetune.readers.recording.events import ProcessContext, ThreadReader
from tracetune.readers.recording.files import read_markers
from tracetune.readers.recording.imports import ImportNames
from tracetune.readers.recording.manifest import Manifest, read_manifest
from tracetune.readers.recording.processes import Process, choose_processes, read_processes
from tracetune.readers.recording.regions import ProcessRegions, first_inlined_lines
from tracetune.readers.recording.samples import RunSamples, SampledCode
from tracetune.readers.recording.scanning import ProcessScan, ThreadScan
from tracetune.readers.recording.service import is_service
from tracetune.readers.recording.side_tables import SideRecords, side_tables
from tracetune.readers.recording.spinning import spinning_instructions
from tracetune.readers.recording.symbols import Symbols
from tracetune.readers.recording.teams import Teams
from tracetune.traces.building.builder import BuiltGroup, GroupBuilder, LocationBuilder
from tracetune.traces.building.definitions import Definitions
from tracetune.traces.building.warnings import listed

_TICKS_PER_SECOND = 10**9
_MOST_RANKS = 1 << 24  # Bounds the memory that a damaged count can claim.
_LONGEST_WAIT_FOR_CORE_NS = 50_000_000  # That is to be expected on a busy machine.


def read(
    source: Source, scratch: Path, progress: Progress, *, may_compile: bool = False
) -> tuple[Definitions, list[BuiltGroup]]:
    manifest = read_manifest(source.path)
    processes, warnings = choose_processes(read_processes(source.files))
    if not processes:
        raise Unreadable("no process was recorded")
    definitions = Definitions("Recording", "tracetune", _TICKS_PER_SECOND)
    definitions.about = manifest.about

    scans = []
    for index, process in enumerate(processes):
        progress("Resolving symbols", index / len(processes))
        scans.append(ProcessScan(process))
    symbols = Symbols()
    symbols.look_up((scan.memory_map, scan.code_addresses()) for scan in scans)
    with ImportNames(symbols) as imports:
        regions = [ProcessRegions(scan, definitions, symbols, imports) for scan in scans]
    first_lines = first_inlined_lines(regions)

    clocks = clocks_of(processes)
    samples = RunSamples(scans, clocks)
    inspection = Inspection(len(samples), manifest.processor, may_compile=may_compile)
    sampled_code = samples.inspect(inspection, symbols, progress)
    definitions.code = inspection.tables()
    spinning = spinning_instructions(definitions.code)

    locations = _define_locations(scans, manifest, definitions)
    communicators = Communicators(definitions, _master_of_rank(processes, locations))
    markers = read_markers(file for file in source.files if file.suffix == ".markers")
    group = GroupBuilder(definitions, scratch / "group")
    has_merged_calls = False
    for index, scan in enumerate(scans):
        progress("Reading events", index / len(scans))
        context = ProcessContext(
            definitions,
            clocks[scan.process.clock],
            regions[index],
            regions[index].implied_frames(first_lines, _spinning_addresses(scan, sampled_code, spinning)),
            Teams(scan, definitions, locations[index][0]),
            manifest.counters,
            sampled_code,
            _longest_unsampled_ns(scan.process),
        )
        builders = [group.location(location) for location in locations[index]]
        killed_ns = _killed_at(scan.process, processes, manifest)
        readers = _read_threads(scan, context, builders, markers if index == 0 else [], killed_ns)
        for thread, reader, location in zip(scan.threads, readers, locations[index], strict=True):
            has_merged_calls |= reader.has_merged_calls
            if is_service(thread, reader.core_share, scan, scans, symbols):
                definitions.mark_as_service(location)

        side_records = SideRecords.joined(piece for reader in readers for piece in reader.side_records.pieces)
        peers = communicators.add_process(scan.communicators)
        for table in side_tables(side_records, peers, definitions.label("openmp")):
            for builder in builders:
                builder.add(table.take(table.location == builder.index))

    definitions.warnings += [*warnings, *_remarks(scans, regions), *symbols.warnings, *inspection.warnings]
    if has_merged_calls:
        definitions.warnings.append("Bursts of small reads or writes were merged, so those calls have too few visits")
    return definitions, [group.finish()]


def _spinning_addresses(scan: ProcessScan, code: Mapping[ThreadScan, SampledCode], spinning: Array) -> set[int]:
    """`spinning` has the ids of the instructions in spin loops."""
    addresses: set[int] = set()
    for thread in scan.threads:
        addresses.update(thread.sampled_addresses[np.isin(code[thread].instruction, spinning)].tolist())
    return addresses


def _longest_unsampled_ns(process: Process) -> int:
    """Version 1 took no samples in the kernel, and its recordings keep their numbers."""
    if process.version == 1 or not process.sampling_hz:
        return 0
    return max(_LONGEST_WAIT_FOR_CORE_NS, 4 * _TICKS_PER_SECOND // process.sampling_hz)


def _define_locations(scans: Sequence[ProcessScan], manifest: Manifest, definitions: Definitions) -> list[list[int]]:
    """Defines the machines, processes and threads. Returns the locations of each process, its master first."""
    machines: dict[str, int] = {}
    locations = []
    for scan in scans:
        host = scan.process.host
        if host not in machines:
            machines[host] = definitions.machine(host, "node")
        process = definitions.process(
            _name_of(scan.process, is_alone=len(scans) == 1),
            machines[host],
            cpus=_allowed_cpus(scan),
            cpu_quota=manifest.cpu_quota if host in manifest.ended_ns else 0.0,
        )
        locations.append([definitions.location(f"Thread {thread}", process) for thread in range(len(scan.threads))])
    return locations


def _allowed_cpus(scan: ProcessScan) -> str:
    """Lists the cores that any thread of the process may run on, as Linux does: 0-3,8."""
    bits = 0
    for thread in scan.threads:
        bits |= thread.log.cpu_bits
    ranges = []
    for run in re.finditer("1+", f"{bits:b}"[::-1]):
        last = run.end() - 1
        ranges.append(str(last) if run.start() == last else f"{run.start()}-{last}")
    return ",".join(ranges)


def _name_of(process: Process, is_alone: bool) -> str:
    if process.is_rank:
        return f"Rank {process.rank}"
    return process.name if is_alone else f"{process.name} {process.pid}"


def _master_of_rank(processes: Sequence[Process], locations: list[list[int]]) -> Array:
    """Returns the location of each rank's master thread, or -1 if the rank was not recorded."""
    rank_count = min(max(process.ranks for process in processes), _MOST_RANKS)
    masters = np.full(rank_count, -1)
    for process, threads in zip(processes, locations, strict=True):
        if 0 <= process.rank < rank_count:
            masters[process.rank] = threads[0]
    return masters


def _killed_at(process: Process, processes: Sequence[Process], manifest: Manifest) -> int:
    """Returns when the process was killed, should it not have exited, or 0 if that is unknown.

    A hung program stayed where it hung until the command ended. The launcher's time of that is usable only if it ran
    on the first process's host, whose clock the trace has.
    """
    lasts_to_the_end = not process.is_forked and (process.is_rank or process is processes[-1])
    return manifest.ended_ns.get(processes[0].host, 0) if lasts_to_the_end else 0


def _read_threads(
    scan: ProcessScan,
    context: ProcessContext,
    builders: list[LocationBuilder],
    markers: list[tuple[int, str]],
    killed_ns: int,
) -> list[ThreadReader]:
    """Feeds each thread of a process to its builder. The markers go to the master."""
    master, *workers = [ThreadReader(context, thread, builder) for thread, builder in enumerate(builders)]
    master.read(scan.threads[0], markers, killed_ns)
    process_end_ns = master.last_ns if master.has_ended else killed_ns
    for worker, thread in zip(workers, scan.threads[1:], strict=True):
        worker.read(thread, [], process_end_ns)
    return [master, *workers]


def _remarks(scans: Sequence[ProcessScan], regions: Sequence[ProcessRegions]) -> list[str]:
    """Returns the run-time's own notes, and warnings about sampling and throttling."""
    remarks = list(dict.fromkeys(note for scan in scans for note in scan.process.notes))
    rate = max(scan.process.sampling_hz for scan in scans)
    if rate:
        samples = counted(sum(scan.sample_count for scan in scans), "sample")
        remarks.append(
            f"Times of functions are estimates, from {samples} at {rate} Hz; `tracetune cc` gives exact calls"
        )
    throttled = sorted({name for of_process in regions for name in of_process.throttled_names})
    if throttled:
        remarks.append(f"Throttled, so that later calls count as their callers' time: {listed(throttled)}")
    return remarks
