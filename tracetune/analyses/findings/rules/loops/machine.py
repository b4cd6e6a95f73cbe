"""The processor that ran the program, with usual values for what the trace does not say."""

from dataclasses import dataclass

from tracetune.analyses.memo import per_trace
from tracetune.traces.trace import Trace

_KB = 1 << 10
_MB = 1 << 20
# A core shares the last cache with others, so it counts on no more than this.
_MOST_LAST_CACHE = 24 * _MB


@dataclass(frozen=True)
class Machine:
    vector_bits: int = 128
    first_cache_bytes: int = 32 * _KB
    second_cache_bytes: int = 1 * _MB
    last_cache_bytes: int = 16 * _MB
    resident_bytes: float = 0  # the most that a process of the run had in memory; 0 if not known
    cycles_a_second: float = 3e9  # processors of the last ten years are within a factor of 1.7 of this

    def bytes_a_cycle(self, footprint: int) -> float:
        """What one core can stream from the level that so many bytes fit into."""
        if footprint <= self.first_cache_bytes:
            return 64
        if footprint <= self.second_cache_bytes:
            return 32
        if footprint <= self.last_cache_bytes:
            return 16
        return 10

    @property
    def useful_vector_bits(self) -> int:
        """Compilers prefer 256 bits even where there are 512, so more is not promised."""
        return min(self.vector_bits, 256)


@per_trace
def machine_of(trace: Trace) -> Machine:
    usual = Machine()
    if len(trace.processors) == 0:
        return usual
    processor = trace.processors
    return Machine(
        vector_bits=int(processor.vector_bits[0]) or usual.vector_bits,
        first_cache_bytes=int(processor.first_cache_bytes[0]) or usual.first_cache_bytes,
        second_cache_bytes=int(processor.second_cache_bytes[0]) or usual.second_cache_bytes,
        last_cache_bytes=min(int(processor.last_cache_bytes[0]), _MOST_LAST_CACHE) or usual.last_cache_bytes,
        resident_bytes=_most_resident_bytes(trace),
    )


def _most_resident_bytes(trace: Trace) -> float:
    series = trace.series
    most = 0.0
    for counter, first, count in zip(series.counter, series.first_reading, series.count, strict=True):
        if trace.counters.name[counter] == "resident_memory" and count:
            most = max(most, float(trace.readings.value[first : first + count].max()))
    return most
