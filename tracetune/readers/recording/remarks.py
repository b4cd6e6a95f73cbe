"""The warnings about how a run was recorded."""

from collections.abc import Iterable, Sequence

from tracetune.basics.units import counted
from tracetune.readers.recording.clocks import goes_by_time_of_day
from tracetune.readers.recording.regions import ProcessRegions
from tracetune.readers.recording.scanning import ProcessScan
from tracetune.traces.building.warnings import listed

_NS_PER_SECOND = 1e9


def remarks_on(scans: Sequence[ProcessScan], regions: Iterable[ProcessRegions]) -> list[str]:
    """Begins with the run-time's own notes."""
    processes = [scan.process for scan in scans]
    remarks = list(dict.fromkeys(note for process in processes for note in process.notes))
    full_after_ns = [process.full_ns - process.began_ns for process in processes if process.full_ns]
    if full_after_ns:
        remarks.append(
            f"The limit of --max-size was reached after {min(full_after_ns) / _NS_PER_SECOND:.3g} s, in "
            f"{len(full_after_ns)} of {len(processes)} processes; the rest of their run is missing"
        )
    if goes_by_time_of_day(processes):
        remarks.append("The nodes' clocks could not be compared, so they agree only as well as their times of day")
    rate = max(process.sampling_hz for process in processes)
    if rate:
        samples = counted(sum(scan.sample_count for scan in scans), "sample")
        way = "`tracetune cc` gives" if processes[0].version < 3 else "--trace and `tracetune cc` give"
        remarks.append(f"Times of functions are estimates, from {samples} at {rate} Hz; {way} exact calls")
    throttled = sorted({name for of_process in regions for name in of_process.throttled_names})
    if throttled:
        remarks.append(f"Throttled, so that later calls count as their callers' time: {listed(throttled)}")
    return remarks
