/* MPI-IO. Its calls record their bytes like any others on a file, and the collective ones are collectives too. */
#include "wrappers.h"

enum direction { READS, WRITES };
enum { ALONE, TOGETHER };

static void record_bytes(MPI_File file, enum direction direction, int64_t bytes) {
    const char *name = "?";
    file_id(file, &name);
    struct thread *thread = tt_hold();
    if (!thread) return;
    tt_record(thread, TRANSFER, tt_identify(thread, FILE_NAME, tt_hash_of(name), name)->id, AS_BEFORE);
    tt_data(thread, direction);
    tt_data(thread, bytes);
    tt_release(thread);
}

static struct transfer meeting_at(MPI_File file) {
    return meeting(Collective_io, file_id(file, NULL));
}

#define BUFFER void *data, count_type count, MPI_Datatype type

/* A blocking read may end early, at the end of the file. */
#define WRAP_BLOCKING_IO(name, direction, is_collective, parameters, arguments) \
    WRAP(SIZED(name), (WITHOUT_BRACKETS parameters, MPI_Status *status), (WITHOUT_BRACKETS arguments, status), \
         ENSURE_STATUS, \
         record_bytes(file, direction, direction == READS ? received_bytes(status) : bytes_of(count, type)); \
         if (is_collective) record_transfer(meeting_at(file)))
#define WRAP_POSTED_IO(name, direction, is_collective, parameters, arguments) \
    WRAP(SIZED(name), (WITHOUT_BRACKETS parameters, MPI_Request *request), (WITHOUT_BRACKETS arguments, request), \
         NOTHING, \
         record_bytes(file, direction, bytes_of(count, type)); \
         if (is_collective) record_post(*request, meeting_at(file)))
#define WRAP_SPLIT_IO(name, direction, is_collective, parameters, arguments) \
    WRAP(SIZED(name), parameters, arguments, \
         NOTHING, record_bytes(file, direction, bytes_of(count, type)); record_transfer(meeting_at(file)))

#define AT_POINTER(wrap, name, direction, is_collective) \
    wrap(name, direction, is_collective, (MPI_File file, BUFFER), (file, data, count, type))
#define AT_OFFSET(wrap, name, direction, is_collective) \
    wrap(name, direction, is_collective, (MPI_File file, MPI_Offset at, BUFFER), (file, at, data, count, type))

#define WRAP_ALL_FORMS(verb, direction) \
    AT_POINTER(WRAP_BLOCKING_IO, File_##verb, direction, ALONE) \
    AT_POINTER(WRAP_BLOCKING_IO, File_##verb##_shared, direction, ALONE) \
    AT_POINTER(WRAP_BLOCKING_IO, File_##verb##_all, direction, TOGETHER) \
    AT_POINTER(WRAP_BLOCKING_IO, File_##verb##_ordered, direction, TOGETHER) \
    AT_OFFSET(WRAP_BLOCKING_IO, File_##verb##_at, direction, ALONE) \
    AT_OFFSET(WRAP_BLOCKING_IO, File_##verb##_at_all, direction, TOGETHER) \
    AT_POINTER(WRAP_POSTED_IO, File_i##verb, direction, ALONE) \
    AT_POINTER(WRAP_POSTED_IO, File_i##verb##_shared, direction, ALONE) \
    AT_POINTER(WRAP_POSTED_IO, File_i##verb##_all, direction, TOGETHER) \
    AT_OFFSET(WRAP_POSTED_IO, File_i##verb##_at, direction, ALONE) \
    AT_OFFSET(WRAP_POSTED_IO, File_i##verb##_at_all, direction, TOGETHER) \
    AT_POINTER(WRAP_SPLIT_IO, File_##verb##_all_begin, direction, TOGETHER) \
    AT_POINTER(WRAP_SPLIT_IO, File_##verb##_ordered_begin, direction, TOGETHER) \
    AT_OFFSET(WRAP_SPLIT_IO, File_##verb##_at_all_begin, direction, TOGETHER)
WRAP_ALL_FORMS(read, READS)
WRAP_ALL_FORMS(write, WRITES)

#ifndef LARGE_COUNTS
WRAP(File_open, (MPI_Comm comm, const char *name, int mode, MPI_Info info, MPI_File *file),
     (comm, name, mode, info, file),
     NOTHING, add_file(*file, comm, name); record_transfer(meeting_at(*file)))
WRAP(File_close, (MPI_File *file), (file), struct transfer part = meeting_at(*file), record_transfer(part))

#define WRAP_MEETING(name, parameters, arguments) \
    WRAP(name, parameters, arguments, NOTHING, record_transfer(meeting_at(file)))
WRAP_MEETING(File_sync, (MPI_File file), (file))
WRAP_MEETING(File_set_size, (MPI_File file, MPI_Offset size), (file, size))
WRAP_MEETING(File_preallocate, (MPI_File file, MPI_Offset size), (file, size))
WRAP_MEETING(File_set_view,
             (MPI_File file, MPI_Offset at, MPI_Datatype unit, MPI_Datatype pattern, const char *form, MPI_Info info),
             (file, at, unit, pattern, form, info))
#endif
