/* Wrappers of the C library's streams, which do not go through the calls of posix.c. */
#undef _FORTIFY_SOURCE
#define __NO_INLINE__ 1 /* Or stdio.h would define some of these functions itself. */
#include "io.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#undef fwrite_unlocked

/* Returns the tally of a place that has made calls on this stream, or null. */
static inline struct tally *known_tally(struct thread *thread, uintptr_t caller, const FILE *stream) {
    uintptr_t object = (uintptr_t)stream + 1;
    struct tally *tally = tt_tally_slot(thread, caller, object);
    return tally->caller == caller && tally->object == object && has_seen_no_closing(tally) ? tally : NULL;
}

/* A call that only copies within a stream's buffer takes a few nanoseconds, less than reading the clock. So once its
 * place has made many, it is only counted, and its time is left to the samples. Returns whether that was enough. */
static inline int count_buffered(uintptr_t caller, const FILE *stream, size_t bytes) {
    struct thread *thread = tt_self;
    if (!thread) return 1;
    struct tally *tally = known_tally(thread, caller, stream);
    return tally && (tally->kind != REGULAR_FILE || (may_merge(tally) && add_to_transfer(tally, bytes, 1)));
}

static inline int buffer_serves(const FILE *stream, enum direction direction, size_t bytes) {
    ptrdiff_t room = direction == READING_FILE ? stream->_IO_read_end - stream->_IO_read_ptr
                                               : stream->_IO_write_end - stream->_IO_write_ptr;
    return room > 0 && bytes <= (size_t)room;
}

static int descriptor_of(FILE *stream) {
    int saved_errno = errno;
    int descriptor = fileno(stream);
    errno = saved_errno;
    return descriptor;
}

/* `bytes` is what the call is to move, and `moved` what it has, as an expression of `result`. */
#define WRAP_STREAM(type, name, region, direction, stream, bytes, moved, parameters, arguments) \
    EXPORT type name parameters { \
        size_t wanted = bytes; \
        if (!wanted) return REAL(name) arguments; \
        int is_buffered = buffer_serves(stream, direction, wanted); \
        if (is_buffered && count_buffered(CALLER, stream, wanted)) return REAL(name) arguments; \
        struct io_call io = IO_CALL_TO(region, direction, descriptor_of(stream)); \
        io.is_buffered = is_buffered; \
        tt_begin_io(&io, (uintptr_t)stream); \
        type result = REAL(name) arguments; \
        tt_end_io(&io, (int64_t)(moved)); \
        return result; \
    }

#define WRAP_BLOCKS(name, region, direction, parameters, arguments) \
    WRAP_STREAM(size_t, name, region, direction, stream, size * count, result * size, parameters, arguments)
WRAP_BLOCKS(fread, "fread", READING_FILE, (void *data, size_t size, size_t count, FILE *stream),
            (data, size, count, stream))
WRAP_BLOCKS(__fread_chk, "fread", READING_FILE, (void *data, size_t room, size_t size, size_t count, FILE *stream),
            (data, room, size, count, stream))
WRAP_BLOCKS(fwrite, "fwrite", WRITING_FILE, (const void *data, size_t size, size_t count, FILE *stream),
            (data, size, count, stream))
WRAP_BLOCKS(fwrite_unlocked, "fwrite", WRITING_FILE, (const void *data, size_t size, size_t count, FILE *stream),
            (data, size, count, stream))

WRAP_STREAM(int, fputs, "fputs", WRITING_FILE, stream, strlen(text), result < 0 ? 0 : wanted,
            (const char *text, FILE *stream), (text, stream))
WRAP_STREAM(int, puts, "puts", WRITING_FILE, stdout, strlen(text) + 1, result < 0 ? 0 : wanted,
            (const char *text), (text))

/* Its bytes were counted as they entered the buffer. */
EXPORT int fflush(FILE *stream) {
    if (!stream || stream->_IO_write_ptr <= stream->_IO_write_base) return REAL(fflush)(stream);
    struct io_call io = IO_CALL_TO("fflush", SYNCING_FILE, descriptor_of(stream));
    tt_begin_io(&io, (uintptr_t)stream);
    int result = REAL(fflush)(stream);
    tt_end_io(&io, 0);
    return result;
}

int __vfprintf_chk(FILE *, int checks, const char *format, va_list);
enum { NO_CHECKS = -1, EXPECT_SYSTEM_CALL_AFTER = 2 };

static int print(FILE *stream, int checks, const char *format, va_list values) {
    if (checks == NO_CHECKS) return REAL(vfprintf)(stream, format, values);
    return REAL(__vfprintf_chk)(stream, checks, format, values);
}

/* Only afterwards is it known whether the buffer took the text. If it did, the time went into formatting, which at a
 * busy place is left to the samples. If not, the call is recorded then, unless that was to be expected. */
static int record_printing(struct io_call *io, FILE *stream, int checks, const char *format, va_list values) {
    struct thread *thread = tt_calling_thread();
    struct tally *tally = thread ? known_tally(thread, io->call.caller, stream) : NULL;
    if (!thread || (tally && tally->kind != REGULAR_FILE)) return print(stream, checks, format, values);

    io->descriptor = descriptor_of(stream);
    io->is_buffered = 1; /* A pipe or a terminal is then left alone. */
    io->call.has_returned = tally && may_merge(tally) && tally->unbuffered_calls < EXPECT_SYSTEM_CALL_AFTER;
    if (io->call.has_returned) io->call.began = tt_now();
    else tt_begin_io(io, (uintptr_t)stream);
    const char *end_before = stream->_IO_write_ptr;
    int result = print(stream, checks, format, values);
    io->is_buffered = result <= 0 || stream->_IO_write_ptr - end_before == result;
    if (tally) tally->unbuffered_calls = io->is_buffered ? 0 : tally->unbuffered_calls + 1;
    if (io->call.has_returned) {
        if (io->is_buffered && add_to_transfer(tally, result > 0 ? (uint64_t)result : 0, 1)) return result;
        tt_begin_io(io, (uintptr_t)stream);
    }
    tt_end_io(io, result);
    return result;
}

#define WRAP_PRINTING(name, listed_name, region, stream, checks, ...) \
    EXPORT int listed_name(__VA_ARGS__, va_list values) { \
        struct io_call io = IO_CALL_TO(region, WRITING_FILE, -1); \
        return record_printing(&io, stream, checks, format, values); \
    } \
    EXPORT int name(__VA_ARGS__, ...) { \
        struct io_call io = IO_CALL_TO(region, WRITING_FILE, -1); \
        va_list values; \
        va_start(values, format); \
        int result = record_printing(&io, stream, checks, format, values); \
        va_end(values); \
        return result; \
    }
WRAP_PRINTING(printf, vprintf, "printf", stdout, NO_CHECKS, const char *format)
WRAP_PRINTING(fprintf, vfprintf, "fprintf", stream, NO_CHECKS, FILE *stream, const char *format)
WRAP_PRINTING(__printf_chk, __vprintf_chk, "printf", stdout, checks, int checks, const char *format)
WRAP_PRINTING(__fprintf_chk, __vfprintf_chk, "fprintf", stream, checks, FILE *stream, int checks, const char *format)

/* Reading a line is formatted input, and no file I/O. But on a pipe or a terminal it is a usual place to wait. */
#define WRAP_LINE(type, name, region, parameters, arguments) \
    EXPORT type name parameters { \
        if (buffer_serves(stream, READING_FILE, 1)) return REAL(name) arguments; \
        struct io_call io = IO_CALL_TO(region, READING_FILE, descriptor_of(stream)); \
        io.is_only_for_waiting = 1; \
        tt_begin_io(&io, (uintptr_t)stream); \
        type result = REAL(name) arguments; \
        tt_end_io(&io, 0); \
        return result; \
    }
WRAP_LINE(char *, fgets, "fgets", (char *line, int size, FILE *stream), (line, size, stream))
WRAP_LINE(char *, __fgets_chk, "fgets", (char *line, size_t room, int size, FILE *stream), (line, room, size, stream))
WRAP_LINE(ssize_t, __getdelim, "getline", (char **line, size_t *size, int end, FILE *stream), (line, size, end, stream))
