"""For each format, a way to add records to its first sample that its reader has no use for.

Each function returns how many records the file then has, and how many of them are the added ones.
"""

import json
import shutil
import sqlite3
import tarfile
from contextlib import closing
from io import BytesIO

import h5py
import numpy as np
import pandas as pd
from perfetto.protos.perfetto.trace import perfetto_trace_pb2

from tests.support import samples
from tests.support.archives import writing
from tests.support.samples import CALLS, EDGES


def _append(path, text):
    path.write_text(path.read_text() + text)


def otf2(path):
    shutil.rmtree(path.parent)
    with writing(path.parent, ranks=2, ticks_per_second=10**6) as archive:
        archive.ranks[0].program_begin(0, "app", [])
        for edge in EDGES:
            events = archive.ranks[edge.rank]
            (events.enter if edge.is_enter else events.leave)(edge.time, archive.define.region(edge.name))
    return len(EDGES) + 1, 1


def paraver(path):
    _append(path, "9:1:1:1:1:100:5\ni:1:1:2:1:3:1\n")
    return len(path.read_text().splitlines()) - 1, 2


def chrome(path):
    events = json.loads(path.read_text())["traceEvents"]
    strays = [{"ph": phase, "ts": 5, "pid": 0, "tid": 7, "id": number} for number, phase in enumerate("Ov?se")]
    strays += [{"ph": "X", "name": "no time"}, {"ph": "P", "ts": 5, "pid": 0, "tid": 7, "sf": 9}]
    path.write_text(json.dumps(events + strays))
    return len(events + strays), len(strays)


def hdf5(path):
    with h5py.File(path, "a") as file:
        rows = file["deep/inside/log"][()]
        del file["deep/inside/log"]
        file["deep/inside/log"] = np.append(rows, np.array([(0, b"backwards", 9, 3)], rows.dtype))
        file["power"] = np.zeros(4, [("time", "i8"), ("watts", "f8")])
    return len(CALLS) + 5, 5


def csv(path):
    _append(path, "0,no time,,\n0,too,many,cells,here,too\n")
    return len(CALLS) + 2, 2


def parquet(path):
    frame = pd.read_parquet(path)
    pd.concat([frame, frame[:1].assign(end=frame.end.iloc[0] - pd.Timedelta(1, "s"))]).to_parquet(path)
    return len(CALLS) + 1, 1


def perfetto(path):
    trace = perfetto_trace_pb2.Trace()
    trace.packet.add(timestamp=5).sys_stats.num_forks = 1
    path.write_bytes(path.read_bytes() + trace.SerializeToString())
    return len(EDGES) + 1, 1


def nsight(path):
    with closing(sqlite3.connect(path)) as database:
        database.execute("INSERT INTO NVTX_EVENTS VALUES (5, NULL, 59, 'never ends', 1)")
        database.execute("CREATE TABLE GPU_METRICS AS SELECT 5 AS timestamp, 1 AS value")
        database.commit()
    return len(CALLS) + 2, 2


def perf(path):
    _append(path, "Warning: lost 3 chunks\n\n")
    return len(list(samples.stacks_of_samples())) + 1, 1


def cube(path):
    with tarfile.open(path) as archive:
        members = {member.name: archive.extractfile(member).read() for member in archive}
    derived = b'<metric id="99" type="POSTDERIVED"><uniq_name>ratio</uniq_name><dtype>DOUBLE</dtype></metric>'
    members["anchor.xml"] = members["anchor.xml"].replace(b"</metrics>", derived + b"</metrics>")
    with tarfile.open(path, "w") as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, BytesIO(content))
    return members["anchor.xml"].count(b"<metric "), 1


def folded(path):
    _append(path, "main;no count\n")
    return len(path.read_text().splitlines()), 1


STRAYS = {
    "OTF2": otf2,
    "Paraver": paraver,
    "Chrome JSON": chrome,
    "HDF5": hdf5,
    "CSV": csv,
    "Parquet": parquet,
    "Perfetto": perfetto,
    "Nsight's SQLite": nsight,
    "perf": perf,
    "Cube": cube,
    "folded stacks": folded,
}
