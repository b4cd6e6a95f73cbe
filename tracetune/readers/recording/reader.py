"""Converts a raw recording. A first pass over all processes gathers their definitions, and a second their events."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from tracetune.basics.arrays import Array
from tracetune.basics.progress import Progress
from tracetune.binaries.inspection import Inspection
from tracetune.readers.common.source import Source, Unreadable
from tracetune.readers.recording.clocks import clocks_of
from tracetune.readers.recording.communication import Communication
from tracetune.readers.recording.events import ProcessContext, ThreadReader
from tracetune.readers.recording.files import read_markers
from tracetune.readers.recording.imports import ImportNames
from tracetune.readers.recording.jobs import Programs, choose_processes
from tracetune.readers.recording.locations import define_locations
from tracetune.readers.recording.manifest import Manifest, read_manifest
from tracetune.readers.recording.probe_reports import read_probe_reports
from tracetune.readers.recording.processes import Process, read_processes
from tracetune.readers.recording.regions import ProcessRegions, first_inlined_lines
from tracetune.readers.recording.remarks import remarks_on
from tracetune.readers.recording.samples import RunSamples, SampledCode
from tracetune.readers.recording.scanning import ProcessScan, ThreadScan
from tracetune.readers.recording.service import is_service
from tracetune.readers.recording.side_tables import SideRecords
from tracetune.readers.recording.spinning import spinning_instructions
from tracetune.readers.recording.symbols import Symbols
from tracetune.readers.recording.teams import Teams
from tracetune.traces.building.builder import BuiltGroup, GroupBuilder
from tracetune.traces.building.definitions import Definitions
from tracetune.traces.building.warnings import listed

_TICKS_PER_SECOND = 10**9
_LONGEST_WAIT_FOR_CORE_NS = 50_000_000  # That is to be expected on a busy machine.


def read(
    source: Source, scratch: Path, progress: Progress, *, may_compile: bool = False
) -> tuple[Definitions, list[BuiltGroup]]:
    manifest = read_manifest(source.path)
    chosen, warnings = choose_processes(read_processes(source.files))
    processes = _scan(chosen, progress)
    scans = [scan for programs in processes for scan in programs]
    definitions = Definitions("Recording", "tracetune", _TICKS_PER_SECOND)
    probes = read_probe_reports(file for file in source.files if file.suffix == ".probes")
    definitions.about = manifest.about | ({"Without probes": "; ".join(probes.left_alone)} if probes.left_alone else {})

    symbols = Symbols()
    symbols.look_up((scan.memory_map, scan.code_addresses()) for scan in scans)
    symbols.place_constructs((scan.memory_map, scan.construct_addresses()) for scan in scans)
    with ImportNames(symbols) as imports:
        regions = {scan: ProcessRegions(scan, definitions, symbols, imports) for scan in scans}
    first_lines = first_inlined_lines(regions.values())

    clocks = clocks_of([scan.process for scan in scans])
    samples = RunSamples(scans, clocks)
    inspection = Inspection(len(samples), manifest.processor, may_compile=may_compile)
    sampled_code = samples.inspect(inspection, symbols, [regions[scan].places for scan in scans], progress)
    definitions.code = inspection.tables()
    spinning = spinning_instructions(definitions.code)
    locations = define_locations(processes, manifest, definitions)

    def context_of(scan: ProcessScan) -> ProcessContext:
        return ProcessContext(
            definitions,
            clocks[scan.process.clock],
            regions[scan],
            regions[scan].implied_frames(first_lines, _spinning_addresses(scan, sampled_code, spinning)),
            Teams(scan, definitions, locations[scan]),
            manifest.counters,
            sampled_code,
            _longest_unsampled_ns(scan.process),
        )

    markers = read_markers(file for file in source.files if file.suffix == ".markers")
    group = GroupBuilder(definitions, scratch / "group")
    communication = Communication(definitions, scans, locations)
    has_merged_calls = False
    cut_short = []
    for index, programs in enumerate(processes):
        progress("Reading events", index / len(processes))
        builders = {location: group.location(location) for location in _locations_of(programs, locations)}
        killed_ns = _killed_at(programs[-1].process, scans, manifest)
        master = None
        for scan, next_scan in zip(programs, [*programs[1:], None], strict=True):
            context = context_of(scan)
            readers = [
                ThreadReader(context, thread, builders[location]) for thread, location in enumerate(locations[scan])
            ]
            readers[0].read(scan.threads[0], markers if index == 0 and not next_scan else [])
            if master:
                readers[0].follow(master)
            master = readers[0]
            if next_scan:
                master.hand_over(context.clock.began_ns(next_scan.process))
            else:
                master.finish(killed_ns, may_be_killed=index > 0 and not scan.process.is_rank)
            if master.was_cut_short:
                cut_short.append(definitions.location_name(locations[scan][0]))
            for reader, thread in zip(readers[1:], scan.threads[1:], strict=True):
                reader.read(thread, [])
                reader.finish(master.last_ns if master.has_ended or next_scan else killed_ns)

            for thread, reader, location in zip(scan.threads, readers, locations[scan], strict=True):
                has_merged_calls |= reader.has_merged_calls
                if is_service(thread, reader.core_share, scan, scans, symbols):
                    definitions.mark_as_service(location)
            pieces = [piece for reader in readers for piece in reader.side_records.pieces]
            communication.add_process(scan, SideRecords.joined(pieces), builders)
    communication.finish()

    definitions.warnings += [*warnings, *probes.warnings(manifest.probed), *remarks_on(scans, regions.values())]
    definitions.warnings += [*symbols.warnings, *inspection.warnings]
    if cut_short:
        definitions.warnings.append(f"{listed(cut_short)}: it did not exit normally; its parent may have ended it")
    if has_merged_calls:
        definitions.warnings.append("Bursts of small reads or writes were merged, so those calls have too few visits")
    built = group.finish()
    definitions.ledger.used["records"] += sum(location.events for location in built.locations)
    return definitions, [built]


def _scan(chosen: Sequence[Programs], progress: Progress) -> list[list[ProcessScan]]:
    """Leaves out what ran only during a pause."""
    if not chosen:
        raise Unreadable("no process was recorded")
    processes = []
    for index, programs in enumerate(chosen):
        progress("Resolving symbols", index / len(chosen))
        scans = [scan for scan in map(ProcessScan, programs) if any(thread.has_events for thread in scan.threads)]
        if scans:
            processes.append(scans)
    if not processes:
        raise Unreadable("the recording never began: the command ended within the delay, or did not start it")
    return processes


def _locations_of(programs: Sequence[ProcessScan], locations: Mapping[ProcessScan, list[int]]) -> list[int]:
    return sorted({location for scan in programs for location in locations[scan]})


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


def _killed_at(process: Process, scans: Sequence[ProcessScan], manifest: Manifest) -> int:
    """Returns when the process was killed, should it not have exited, or 0 if that is unknown.

    A hung program stayed where it hung until the command ended. The launcher's time of that is usable only if it ran
    on the first process's host, whose clock the trace has.
    """
    lasts_to_the_end = not process.is_forked and (process.is_rank or process is scans[-1].process)
    return manifest.ended_ns.get(scans[0].process.host, 0) if lasts_to_the_end else 0
