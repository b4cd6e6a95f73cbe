"""Translates an archive's global definitions into ours, and keeps the maps from OTF2's ids that the events need."""

import _otf2

from tracetune.readers.common.classify import activity_of
from tracetune.readers.common.source import Unreadable
from tracetune.readers.otf2.attributes import Attributes
from tracetune.readers.otf2.communicators import Communicators
from tracetune.readers.otf2.definition_records import (
    CallingContext,
    ClockProperties,
    IoHandle,
    IoRegularFile,
    Paradigm,
    Region,
    SourceCodeLocation,
)
from tracetune.readers.otf2.event_records import KIND
from tracetune.readers.otf2.global_definitions import GlobalDefinitions
from tracetune.readers.otf2.ids import IdMap
from tracetune.readers.otf2.metrics import define_metrics
from tracetune.readers.otf2.switches import Switches, has_switches, is_idle_thread
from tracetune.readers.otf2.system import define_system
from tracetune.readers.otf2.topologies import Topologies
from tracetune.traces.building.definitions import Definitions
from tracetune.traces.codes import COPY_ROLE, SAMPLED_LINE, Activity, BuiltIn, LocationKind

PARADIGMS: dict[int, str] = {code: name.lower() for code, name in _otf2.Paradigm._names.items()}
ROLES: dict[int, str] = {code: name.lower() for code, name in _otf2.RegionRole._names.items()}

_EMPTY_STACK = 0  # our context for it
_EZTRACE_WARNING = (
    "EZTrace does not align the clocks of processes or record MPI_Init: message arrows and "
    "efficiencies are approximate, and there is no mpi window"
)


class Catalogue:
    """Nothing in it changes once it is made, so the threads that read events can share it."""

    def __init__(self, records: GlobalDefinitions, producer: str, levels: tuple[str, ...] = ()) -> None:
        """`levels` are patterns of the counters that the user knows to be levels, whatever they are declared as."""
        self._records = records
        self._declared_paradigms = {record.id: records.text(record.name).lower() for record in records.all(Paradigm)}
        self.clock = _clock_of(records)

        # EZTrace leaves the producer empty, but it always defines this region.
        is_eztrace = any(records.text(region.name) == "EZTrace finalize" for region in records.all(Region))
        if is_eztrace and not producer:
            producer = "EZTrace"
        self.definitions = Definitions("OTF2", producer, self.clock.ticks_per_second)
        if is_eztrace:
            self.definitions.warnings.append(_EZTRACE_WARNING)

        self.locations = define_system(records, self.definitions)
        if not self.locations:
            raise Unreadable("the OTF2 archive's definitions name no locations")
        location_ids = IdMap({record.id: index for index, record in enumerate(self.locations)})
        self.communicators = Communicators(records, self.definitions, location_ids, self._paradigm_name)
        self.metrics = define_metrics(records, self.definitions, self.locations, levels)
        is_lo2s = has_switches(records, producer)
        regions = self._define_regions(is_eztrace=is_eztrace, is_lo2s=is_lo2s)
        self.regions = IdMap(regions, unknown=BuiltIn.UNDEFINED)
        self.contexts = self._define_contexts(regions)
        self.topologies = Topologies(records, self.communicators, self.definitions)
        self.copy_regions = self._define_copy_regions()
        self.paused_region = self.definitions.paused_region()
        self.switches = Switches(self.definitions) if is_lo2s else None

        # Every label that an event could need is defined now, since reading events must not change the definitions.
        no_name = self.definitions.label("")
        self.record_labels = [self.definitions.label(name) for name in KIND]
        self.paradigm_labels = self._define_labels({code: self._paradigm_name(code) for code in PARADIGMS}, no_name)
        self.attributes = Attributes(records, self.definitions)
        self.file_labels = self._define_labels(_file_names(records), no_name)
        places = _places_of_contexts(records)
        self.sampled_line_label = self.definitions.label(SAMPLED_LINE) if places else None
        self.context_labels = self._define_labels({id_: f"{file}:{line}" for id_, (file, line) in places.items()}, -1)
        self.context_lines = IdMap({id_: line for id_, (_, line) in places.items()}, unknown=0)

    @property
    def is_from_score_p(self) -> bool:
        """Score-P declares true event counts and a true length of the run. EZTrace, APEX and CASITA do not."""
        return self.definitions.producer.startswith("Score-P")

    def _paradigm_name(self, code: int) -> str:
        """Development versions of Score-P gave OMPT the code of another paradigm, but they declare its name."""
        declared = self._declared_paradigms.get(code, "")
        if declared == "ompt":
            return declared
        return PARADIGMS.get(code, declared)

    def _define_regions(self, *, is_eztrace: bool, is_lo2s: bool) -> dict[int, int]:
        text = self._records.text
        regions = {}
        for record in self._records.all(Region):
            name = text(record.name) or text(record.canonical_name, f"region {record.id}")
            paradigm = self._paradigm_name(record.paradigm)
            role = ROLES.get(record.role, "unknown")
            if is_eztrace and name == "Working":
                activity = Activity.AS_OUTSIDE  # it wraps each thread's whole life, whether that is idle or not
            elif is_lo2s and paradigm != "sampling" and is_idle_thread(name):
                activity = Activity.IDLE
            else:
                activity = activity_of(name, paradigm, role)
            regions[record.id] = self.definitions.region(
                name,
                activity,
                file=text(record.file),
                lines=(record.first_line, record.last_line),
                paradigm=paradigm,
                role=role,
            )
        return regions

    def _define_copy_regions(self) -> dict[str, int]:
        """By record. On a stream, Score-P writes a copy as a put or a get, with no region around it."""
        if not any(location["kind"] == LocationKind.ACCELERATOR for location in self.definitions.locations):
            return {}
        names = {"RmaPut": "[copy from the device]", "RmaGet": "[copy to the device]"}
        return {record: self.definitions.region(name, role=COPY_ROLE) for record, name in names.items()}

    def _define_contexts(self, regions: dict[int, int]) -> IdMap:
        contexts: dict[int, int] = {}
        for record in self._records.parents_first(CallingContext):
            parent = contexts.get(record.parent, _EMPTY_STACK)
            region = regions.get(record.region, BuiltIn.UNDEFINED)
            contexts[record.id] = self.definitions.context(parent, region)
        return IdMap(contexts, unknown=self.definitions.context(_EMPTY_STACK, BuiltIn.UNDEFINED))

    def _define_labels(self, text_of_id: dict[int, str], unknown: int) -> IdMap:
        return IdMap({otf2_id: self.definitions.label(text) for otf2_id, text in text_of_id.items()}, unknown)


def _clock_of(records: GlobalDefinitions) -> ClockProperties:
    clocks = records.all(ClockProperties)
    if not clocks or not 0 < clocks[-1].ticks_per_second < 2**63:
        raise Unreadable("the OTF2 archive's definitions are damaged or incomplete: they give no clock rate")
    return clocks[-1]


def _places_of_contexts(records: GlobalDefinitions) -> dict[int, tuple[str, int]]:
    """The file and line of each calling context that has them."""
    places = {place.id: (records.text(place.file), place.line) for place in records.all(SourceCodeLocation)}
    known = {id_: (file, line) for id_, (file, line) in places.items() if file and line}
    contexts = records.all(CallingContext)
    return {context.id: known[context.source_location] for context in contexts if context.source_location in known}


def _file_names(records: GlobalDefinitions) -> dict[int, str]:
    """Returns a name for each I/O handle: that of its file, or else its own."""
    files = {file.id: records.text(file.name) for file in records.all(IoRegularFile)}
    return {handle.id: files.get(handle.file) or records.text(handle.name) for handle in records.all(IoHandle)}
