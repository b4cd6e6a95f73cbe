"""Writes real OTF2 archives with the otf2 package, and reads traces of any format without the cache."""

import importlib
import shutil
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import otf2
from otf2.enums import GroupType, Paradigm

from tests.support.sketch import scratch_folder
from tracetune.app.demo_runs import DEMO_RUNS
from tracetune.basics.columns import parse_columns
from tracetune.basics.progress import silent
from tracetune.readers.formats import recognise
from tracetune.traces.building.merge import merge
from tracetune.traces.store.reading import open_store


class Archive:
    """An MPI run with one thread on each rank. `ranks` has the event writer of each, and `define` adds definitions."""

    def __init__(self, writer, ranks):
        self.writer = writer
        self.define = writer.definitions
        self.node = self.define.system_tree_node("node", "node")
        self.groups = [
            self.define.location_group(f"Rank {rank}", system_tree_parent=self.node) for rank in range(ranks)
        ]
        self.ranks = [writer.event_writer("Master thread", group=group) for group in self.groups]
        self.locations = [self.define.location("Master thread", group=group) for group in self.groups]
        self.define.group("all", group_type=GroupType.COMM_LOCATIONS, paradigm=Paradigm.MPI, members=self.locations)
        self.world = self.communicator("world", range(ranks))

    def group(self, name, ranks):
        members = [self.locations[rank] for rank in ranks]
        return self.define.group(name, group_type=GroupType.COMM_GROUP, paradigm=Paradigm.MPI, members=members)

    def communicator(self, name, ranks):
        return self.define.comm(name, self.group(name, ranks))

    @contextmanager
    def call(self, events, start, end, name, **region_fields):
        """Writes an enter, then whatever the `with` block writes, and then the leave."""
        region = self.define.region(name, **region_fields)
        events.enter(start, region)
        yield events
        events.leave(end, region)

    def leaf(self, events, start, end, name, **region_fields):
        with self.call(events, start, end, name, **region_fields):
            pass


@contextmanager
def writing(folder, ranks=1, ticks_per_second=1):
    with otf2.writer.open(str(folder), timer_resolution=ticks_per_second) as writer:
        yield Archive(writer, ranks)


def converted(path, columns=None):
    """Reads the trace in this process, which spares each test the start of a converting one."""
    trace_format, source = recognise(Path(path).resolve())
    reader = importlib.import_module(trace_format.module)
    scratch = scratch_folder()
    definitions, groups = reader.read(replace(source, columns=parse_columns(columns)), scratch, silent)
    merge(definitions, groups, scratch / "store.h5")
    return open_store(scratch / "store.h5", Path(path), source.name)


def copy_of_demo(folder, ranks=4):
    (source,) = (path for path in DEMO_RUNS if path.name == f"jacobi_{ranks}")
    return Path(shutil.copytree(source, folder / source.name))
