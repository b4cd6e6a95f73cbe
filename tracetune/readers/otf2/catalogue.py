"""An archive's definitions in our terms, with the maps that its events need."""

import _otf2

from tracetune.readers.common.classify import activity_of
from tracetune.readers.common.source import Unreadable
from tracetune.readers.otf2.communicators import Communicators
from tracetune.readers.otf2.global_definitions import GlobalDefinitions
from tracetune.readers.otf2.ids import IdMap
from tracetune.readers.otf2.metrics import define_metrics
from tracetune.readers.otf2.records import KIND
from tracetune.readers.otf2.system import define_system, parents_first
from tracetune.traces.building.definitions import Definitions
from tracetune.traces.codes import Activity, BuiltIn

PARADIGMS = {code: name.lower() for code, name in _otf2.Paradigm._names.items()}
ROLES = {code: name.lower() for code, name in _otf2.RegionRole._names.items()}
_LONGEST_LABEL = 200


class Catalogue:
    def __init__(self, source: GlobalDefinitions, producer: str) -> None:
        clocks = source.all["ClockProperties"]
        if not clocks or not 0 < clocks[-1].resolution < 2**63:
            raise Unreadable("the OTF2 archive's definitions are damaged or incomplete: they give no clock rate")
        self.clock = clocks[-1]
        self._source = source
        self._declared_paradigms = {each.id: source.text(each.name).lower() for each in source.all["Paradigm"]}
        is_eztrace = any(source.text(region.name) == "EZTrace finalize" for region in source.all["Region"])
        self.definitions = definitions = Definitions("OTF2", producer or "EZTrace" * is_eztrace, self.clock.resolution)
        if is_eztrace:
            definitions.warnings.append(
                "EZTrace does not align the clocks of processes or record MPI_Init: message arrows and "
                "efficiencies are approximate, and there is no mpi window"
            )
        self.locations = define_system(source, definitions)
        if not self.locations:
            raise Unreadable("the OTF2 archive's definitions name no locations")
        location_ids = IdMap({record.id: index for index, record in enumerate(self.locations)})
        self.communicators = Communicators(source, definitions, location_ids, self._paradigm)
        self.metrics = define_metrics(source, definitions)
        regions = self._define_regions(is_eztrace)
        self.regions = IdMap(regions, BuiltIn.UNDEFINED)
        self.contexts = self._define_contexts(regions)
        self._define_labels()

    def _paradigm(self, code: int) -> str:
        """Development versions of Score-P numbered paradigms differently, but name them."""
        declared = self._declared_paradigms.get(code, "")
        return declared if declared == "ompt" else PARADIGMS.get(code, declared)

    def _define_regions(self, is_eztrace: bool) -> dict[int, int]:
        regions = {}
        for record in self._source.all["Region"]:
            name = self._source.text(record.name) or self._source.text(record.canonical, f"region {record.id}")
            paradigm, role = self._paradigm(record.paradigm), ROLES.get(record.role, "unknown")
            # EZTrace wraps each thread's whole life in "Working", idle or not.
            spans_thread = is_eztrace and name == "Working"
            regions[record.id] = self.definitions.region(
                name,
                Activity.AS_OUTSIDE if spans_thread else activity_of(name, paradigm, role),
                file=self._source.text(record.file),
                lines=(record.first_line, record.last_line),
                paradigm=paradigm,
                role=role,
            )
        return regions

    def _define_contexts(self, regions: dict[int, int]) -> IdMap:
        contexts: dict[int, int] = {}
        for record in parents_first(self._source.by_id("CallingContext")):
            region = regions.get(record.region, BuiltIn.UNDEFINED)
            contexts[record.id] = self.definitions.context(contexts.get(record.parent, 0), region)
        return IdMap(contexts, unknown=self.definitions.context(0, BuiltIn.UNDEFINED))

    def _define_labels(self) -> None:
        """Labels are made beforehand, because the groups that read events must not change the definitions."""
        source, label = self._source, self.definitions.label
        nameless = label("")
        self.record_labels = [label(name) for name in KIND]
        self.paradigm_labels = IdMap({code: label(self._paradigm(code)) for code in PARADIGMS}, nameless)
        parameters = source.all["Parameter"]
        self.parameter_labels = IdMap({each.id: label(source.text(each.name)) for each in parameters}, nameless)
        strings = [each.id for each in source.all["String"]] if parameters else []
        self.string_labels = IdMap({each: label(source.text(each)[:_LONGEST_LABEL]) for each in strings})
        files = {each.id: source.text(each.name) for each in source.all["IoRegularFile"]}
        handles = source.all["IoHandle"]
        self.file_labels = IdMap(
            {each.id: label(files.get(each.file) or source.text(each.name)) for each in handles}, nameless
        )
