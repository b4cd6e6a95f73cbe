"""Records that the corpus lacks, in archives written with the otf2 package."""

import otf2
import pytest
from otf2.enums import (
    CollectiveOp,
    InterruptGeneratorMode,
    IoOperationFlag,
    IoOperationMode,
    IoParadigmClass,
    IoParadigmFlag,
    LocationType,
    Paradigm,
    ParameterType,
    RegionRole,
)

import tracetune
from tests.support.archives import converted, writing
from tests.support.sketch import table
from tracetune.traces.codes import COLLECTIVE_OPERATIONS

NO_ROOT = 2**32 - 1


def test_ranks_are_local_and_receives_match_in_the_order_posted(tmp_path):
    with writing(tmp_path, ranks=3) as archive:
        reversed_pair = archive.communicator("pair", [2, 0])
        sender, _, receiver = archive.ranks
        for time, size in [(0, 100), (2, 200)]:
            with archive.call(sender, time, time + 1, "MPI_Send"):
                sender.mpi_send(time, 0, reversed_pair, 7, size)
        for request in (1, 2):
            with archive.call(receiver, request, request, "MPI_Irecv"):
                receiver.mpi_irecv_request(request, request)
        for time, request, size in [(5, 2, 200), (7, 1, 100)]:
            with archive.call(receiver, time, time + 1, "MPI_Wait"):
                receiver.mpi_irecv(time, 1, reversed_pair, 7, size, request)
    trace = converted(tmp_path)
    assert trace.sends.peer.tolist() == [2, 2]
    assert trace.receives.bytes[trace.sends.receive].tolist() == [100, 200]
    assert table(trace, "bytes_received", "region")["MPI_Wait"] == 300
    assert table(trace, "mean_message_size", "region") == {"MPI_Send": 150, "MPI_Wait": 150, "MPI_Irecv": None}


def test_a_cancelled_send_was_not_sent_and_request_ids_are_reused(tmp_path):
    with writing(tmp_path, ranks=2) as archive:
        events = archive.ranks[0]
        events.mpi_isend(0, 1, archive.world, 0, 10, 1)
        events.mpi_request_cancelled(1, 1)
        events.mpi_isend(2, 1, archive.world, 0, 20, 1)
        with archive.call(events, 3, 4, "MPI_Wait"):
            events.mpi_isend_complete(3, 1)
        events.mpi_irecv_request(5, 1)
        events.mpi_request_cancelled(6, 1)
    trace = converted(tmp_path)
    assert trace.sends.bytes.tolist() == [20]
    assert trace.path_name(trace.rows.path[trace.sends.completion_row[0]]) == "MPI_Wait"


@pytest.mark.skipif(not hasattr(otf2.events, "MpiMrecv"), reason="needs OTF2 3.2")
def test_matched_probes(tmp_path):
    with writing(tmp_path, ranks=2) as archive:
        sender, receiver = archive.ranks
        for tag in (1, 2):
            sender.mpi_send(0, 1, archive.world, tag, 10 * tag)
            receiver.mpi_probe(1, 0, archive.world, tag, 50 + tag)
        receiver.mpi_imrecv_request(2, 51, 9)
        receiver.mpi_mrecv(3, 52, 20)
        receiver.mpi_imrecv(4, 9, 10)
    trace = converted(tmp_path)
    assert trace.receives.bytes[trace.sends.receive].tolist() == [10, 20]


def test_on_an_inter_communicator_ranks_are_of_the_other_group(tmp_path, monkeypatch):
    # The otf2 package has a fault: it passes its writer the fields of an ordinary communicator as well.
    writer_class = otf2.definition_writer.DefinitionWriter
    write = writer_class.write_inter_comm
    monkeypatch.setattr(writer_class, "write_inter_comm", lambda *fields: write(*fields[:3], *fields[-4:]))
    with writing(tmp_path, ranks=3) as archive:
        left = archive.group("left", [0])
        right = archive.group("right", [1, 2])
        bridge = archive.define.inter_comm("bridge", group=left, groupA=left, groupB=right)
        archive.ranks[0].mpi_send(0, 1, bridge, 0, 8)
        archive.ranks[2].mpi_recv(1, 0, bridge, 0, 8)
    trace = converted(tmp_path)
    assert trace.sends.peer[0] == 2
    assert trace.receives.peer[0] == 0
    assert trace.sends.receive[0] == 0


def test_collectives(tmp_path):
    with writing(tmp_path, ranks=2) as archive:
        events = archive.ranks[0]
        backwards = archive.communicator("backwards", [1, 0])
        events.non_blocking_collective_request(0, 4)
        events.mpi_collective_begin(1)
        events.mpi_collective_end(3, CollectiveOp.BCAST, backwards, 0, 0, 64)
        events.non_blocking_collective_complete(5, CollectiveOp.ALLREDUCE, archive.world, NO_ROOT, 8, 8, 4)
    trace = converted(tmp_path)
    calls = trace.collectives
    rows = zip(calls.operation, calls.time, calls.end_time, calls.blocking, calls.root, strict=True)
    assert {COLLECTIVE_OPERATIONS[operation]: rest for operation, *rest in rows} == {
        "Allreduce": [0, 5, False, -1],
        "Bcast": [1, 3, True, 1],
    }


def test_file_io_counts_once_through_its_layers(tmp_path):
    with writing(tmp_path) as archive:
        events = archive.ranks[0]
        define = archive.define
        paradigm = define.io_paradigm("POSIX", "POSIX I/O", IoParadigmClass.SERIAL, IoParadigmFlag.NONE)
        file = define.io_regular_file("out.dat", scope=archive.node)
        outer = define.io_handle("mpi", file, paradigm)
        inner = define.io_handle("posix", file, paradigm)
        io = {"region_role": RegionRole.FILE_IO}
        with archive.call(events, 0, 5, "MPI_File_write", paradigm=Paradigm.MPI, **io):
            events.io_operation_begin(0, outer, IoOperationMode.WRITE, IoOperationFlag.NONE, 1000, 1)
            with archive.call(events, 1, 4, "write", **io):
                events.io_operation_begin(1, inner, IoOperationMode.WRITE, IoOperationFlag.NONE, 1000, 1)
                events.io_operation_complete(4, inner, 1000, 1)
            events.io_operation_complete(5, outer, 1000, 1)
        with archive.call(events, 8, 10, "read", **io):
            events.io_operation_begin(8, inner, IoOperationMode.READ, IoOperationFlag.NONE, 4096, 1)
            events.io_operation_complete(10, inner, 30, 1)
    trace = converted(tmp_path)
    keys = "io_time,io_bytes,io_bytes_read,io_bytes_written,mpi_time,useful_time"
    assert tracetune.profile(trace, keys, "process").iloc[0].tolist() == [0, 7, 1030, 30, 1000, 5, 3]
    assert {trace.labels.text[label] for label in trace.file_transfers.file} == {"out.dat"}


def test_samples_have_time_but_no_visits(tmp_path):
    with writing(tmp_path) as archive:
        events = archive.ranks[0]
        define = archive.define
        timer = define.interrupt_generator("timer", InterruptGeneratorMode.TIME, period=1)
        main = define.calling_context(define.region("main", paradigm=Paradigm.SAMPLING), None, None)
        inner = define.calling_context(define.region("kernel", paradigm=Paradigm.SAMPLING), None, main)
        send = define.calling_context(define.region("MPI_Send", paradigm=Paradigm.MPI), None, main)
        define.calling_context(define.region("never"), None, main)
        events.calling_context_sample(0, inner, 2, timer)
        events.calling_context_sample(4, main, 1, timer)
        events.calling_context_enter(5, send, 2)
        events.calling_context_leave(7, send)
        events.calling_context_sample(10, inner, 2, timer)
    trace = converted(tmp_path)
    assert table(trace) == {"main": 4, "main/kernel": 4, "main/MPI_Send": 2}
    assert table(trace, "visits") == {"main": None, "main/kernel": None, "main/MPI_Send": 1}
    assert table(trace, "max_duration") == {"main": None, "main/kernel": None, "main/MPI_Send": 2}
    assert trace.header.warnings == ()


def test_samples_with_lines_divide_their_function(tmp_path):
    with writing(tmp_path) as archive:
        define = archive.define
        timer = define.interrupt_generator("timer", InterruptGeneratorMode.TIME, period=1)
        main = define.region("main", paradigm=Paradigm.SAMPLING)
        contexts = [define.calling_context(main, define.source_code_location("a.c", line), None) for line in (7, 9)]
        without_line = define.calling_context(main, None, None)
        for time, context in enumerate([contexts[1], contexts[0], contexts[1], without_line]):
            archive.ranks[0].calling_context_sample(4 * time, context, 1, timer)
    rows = tracetune.profile(converted(tmp_path), by="line")
    assert rows.file.tolist()[0] == "a.c"
    assert dict(zip(rows.line.fillna(0), rows.time, strict=True)) == {9: 6, 7: 3, 0: 3}


def test_a_buffer_flush_record(tmp_path):
    with writing(tmp_path) as archive, archive.call(archive.ranks[0], 0, 10, "main") as events:
        events.buffer_flush(2, 6)
    assert table(converted(tmp_path), "overhead_time") == {"main": 0, "main/[buffer flush]": 4}


def test_source_lines_the_system_tree_and_other_events_are_kept(tmp_path):
    with writing(tmp_path) as archive:
        events = archive.ranks[0]
        stream = archive.define.location("GPU", type=LocationType.ACCELERATOR_STREAM, group=archive.groups[0])
        archive.leaf(archive.writer.event_writer_from_location(stream), 1, 2, "kernel", paradigm=Paradigm.CUDA)
        with archive.call(events, 0, 4, "größe/2", source_file="a b.c", begin_line_number=3, end_line_number=9):
            events.parameter_string(1, archive.define.parameter("phase", ParameterType.STRING), "warm-up")
            events.thread_acquire_lock(2, Paradigm.PTHREAD, 11, 3)
    trace = converted(tmp_path)
    region = trace.regions.name.index("größe/2")
    assert trace.regions.file[region] == "a b.c"
    assert (trace.regions.first_line[region], trace.regions.last_line[region]) == (3, 9)
    assert trace.machines.name[trace.processes.machine[0]] == "node"
    assert trace.labels.text[trace.marks.kind[0]] == "phase"
    assert trace.labels.text[trace.marks.value_label[0]] == "warm-up"
    assert (trace.labels.text[trace.locks.paradigm[0]], trace.locks.lock[0], trace.locks.order[0]) == ("pthread", 11, 3)
    assert table(trace, "device_time", "location") == {(0, 0): 0, (0, 1): 1}
    assert tracetune.instances(trace, callpath="größe/2").value.tolist() == [4]
