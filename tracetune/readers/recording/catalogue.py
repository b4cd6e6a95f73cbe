"""What a process's threads defined as they went: regions, files, teams and communicators."""

import re
from collections import Counter

import numpy as np

from tracetune.basics.arrays import Array
from tracetune.readers.common.classify import activity_of
from tracetune.readers.recording.processes import Process
from tracetune.readers.recording.symbols import Place, Symbols
from tracetune.readers.recording.words import FLUSH_ID, OVERFLOW_ID, Record, Subject, ThreadLog
from tracetune.traces.building.definitions import Definitions
from tracetune.traces.codes import Activity, BuiltIn

HIDDEN = -1
# The paradigm and the role, and for a construct its name.
_KINDS = {
    Subject.OWN_REGION: ("user", "code", ""),
    Subject.MPI_CALL: ("mpi", "function", ""),
    Subject.IO_CALL: ("none", "file_io", ""),
    Subject.THREAD_CALL: ("pthread", "wrapper", ""),
    Subject.LOCK_CALL: ("openmp", "wrapper", ""),
    Subject.PARALLEL: ("openmp", "parallel", "parallel"),
    Subject.IMPLICIT_BARRIER: ("openmp", "implicit_barrier", "implicit barrier"),
    Subject.BARRIER: ("openmp", "barrier", "barrier"),
    Subject.CRITICAL: ("openmp", "critical", "critical"),
    Subject.CRITICAL_BODY: ("openmp", "critical_sblock", "critical sblock"),
    Subject.TASK_BODY: ("openmp", "task", "task"),
    Subject.TASKWAIT: ("openmp", "task_wait", "taskwait"),
}
_MOST_IDS = 1 << 16
_FORTRAN_BINDING = re.compile(r"[op]?mpi_[a-z0-9_]+")  # it only calls the C function, which is recorded


class Communicators:
    """Across processes: those with the same members are told apart by the order in which each made them."""

    def __init__(self, definitions: Definitions, master_of_rank: Array) -> None:
        self._definitions, self._masters = definitions, np.append(master_of_rank, -1)
        self._known: dict[object, int] = {}
        world = definitions.communicator("MPI_COMM_WORLD", "mpi", master_of_rank) if len(master_of_rank) else -1
        self._world = (world, master_of_rank)

    def of_process(self, made: dict[int, tuple[int, list[int]]]) -> dict[int, tuple[int, Array]]:
        """By the process's own id: the index, and the locations that its peers' ranks stand for."""
        found, earlier = {0: self._world}, Counter[object]()
        for number, (local_size, ranks) in sorted(made.items()):
            first, second = sorted([tuple(ranks[:local_size]), tuple(ranks[local_size:])])
            earlier[first, second] += 1
            if (key := (first, second, earlier[first, second])) not in self._known:
                name, members = f"Communicator {len(self._known) + 1}", self._locations([*first, *second])
                self._known[key] = self._definitions.communicator(name, "mpi", members, first_group_size=len(first))
            found[number] = (self._known[key], self._locations(ranks[local_size:]))
        return found

    def _locations(self, ranks: list[int]) -> Array:
        return self._masters.take(np.clip(np.array(ranks, np.int64), -1, len(self._masters) - 1))


class Catalogue:
    """A first pass over one process."""

    def __init__(self, process: Process, definitions: Definitions, symbols: Symbols) -> None:
        self._definitions = definitions
        self.logs: list[ThreadLog] = []  # those in which anything happened
        self.throttled: set[str] = set()
        self.sample_count = 0
        self.nameless: set[int] = set()  # regions that stand for any function of a stripped library
        self._defined: list[dict[int, tuple[int, int, str]]] = []
        self._throttled: list[set[int]] = []
        self._sampled: set[int] = set()
        self.communicators: dict[int, tuple[int, list[int]]] = {}  # the local size, and the ranks
        self._teams: list[Array] = []
        self._joins = [np.zeros((2, 0), np.int64)]
        for file in process.threads:
            self._scan(ThreadLog(file))
        addresses = {address for own in self._defined for _, address, text in own.values() if not text}
        self.places = symbols.places(process.file.with_suffix(".maps"), addresses | self._sampled)
        self.ids = [
            self._identified(own, throttled) for own, throttled in zip(self._defined, self._throttled, strict=True)
        ]

    def define_teams(self, first_location: int) -> tuple[Array, Array, Array]:
        """The teams' numbers, sorted, with each one's communicator and the ticks at which it was joined."""
        numbers, joins = (
            np.unique(np.concatenate([np.zeros(0, np.int64), *self._teams])),
            np.concatenate(self._joins, axis=1),
        )
        members = np.array([np.isin(numbers, own) for own in self._teams]).reshape(len(self._teams), len(numbers))
        kinds, kind = np.unique(members.T, axis=0, return_inverse=True)
        communicators = [
            self._definitions.communicator("", "openmp", np.flatnonzero(each) + first_location) for each in kinds
        ]
        joined, known = np.full(len(numbers), np.iinfo(np.int64).max), np.isin(joins[0], numbers)
        joined[np.searchsorted(numbers, joins[0, known])] = joins[1, known]
        return numbers, np.array(communicators, np.int64)[kind.ravel()], joined

    def _scan(self, log: ThreadLog) -> None:
        defined, throttled, teams = {}, set(), [np.zeros(0, np.int64)]
        for batch in log.batches():
            rare = batch.take(np.flatnonzero(batch.kind >= Record.DEFINE))
            for kind, value, data in rare.of(
                Record.DEFINE, Record.THROTTLED, Record.COMMUNICATOR, Record.MEMBERS
            ).each():
                if kind == Record.DEFINE and len(data) >= 2 and value < _MOST_IDS:
                    text = b"".join(int(word % 2**56).to_bytes(7, "little") for word in data[2:]).rstrip(b"\0")
                    defined[value] = (int(data[0]), int(data[1]), text.decode(errors="replace"))
                elif kind == Record.THROTTLED:
                    throttled.add(value)
                elif kind == Record.COMMUNICATOR and len(data):
                    self.communicators[value] = (int(data[0]), [])
                elif kind == Record.MEMBERS and value in self.communicators:
                    self.communicators[value][1].extend(data.tolist())
            samples, joins = rare.of(Record.SAMPLE).data(1)[0], rare.of(Record.JOIN)
            self._sampled.update(samples.tolist())
            self.sample_count += len(samples)
            self._joins.append(np.array([joins.data(1)[0], joins.ticks]))
            teams.append(rare.of(Record.TEAM_BEGIN).data(1)[0])
        if defined or not self.logs:
            self.logs.append(log)
            self._defined.append(defined)
            self._throttled.append(throttled)
            self._teams.append(np.concatenate(teams))

    def _identified(self, defined: dict[int, tuple[int, int, str]], throttled: set[int]) -> Array:
        """For each of a thread's ids, its region, or for a file its label."""
        ids = np.full(max(defined, default=OVERFLOW_ID) + 2, BuiltIn.UNDEFINED, np.int64)
        ids[FLUSH_ID] = BuiltIn.FLUSH
        for number, (subject, address, text) in defined.items():
            place = self.places.get(address, Place(text))
            ids[number] = (
                self._definitions.label(text) if subject == Subject.FILE_NAME else self._region(subject, place, text)
            )
            if number in throttled and not place.is_outlined:
                self.throttled.add(place.function)
        return ids

    def _region(self, subject: int, place: Place, text: str) -> int:
        is_binding = not place.file and _FORTRAN_BINDING.fullmatch(place.function)
        if subject not in _KINDS and (place.is_outlined or is_binding):
            return HIDDEN
        paradigm, role, construct = _KINDS.get(subject, ("compiler", "function", ""))  # type: ignore[call-overload]
        place = place.before_inlining() if construct else place
        name = f"!$omp {construct} @{place.short}" if construct else text or place.function
        activity = Activity.USEFUL if paradigm in ("compiler", "user") else activity_of(name, paradigm, role)
        region = self._definitions.region(
            name, activity, file=place.file, lines=(place.line, 0), paradigm=paradigm, role=role
        )
        if paradigm == "compiler" and name.startswith("["):
            self.nameless.add(region)
        return region
