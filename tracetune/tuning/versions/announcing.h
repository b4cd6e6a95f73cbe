/* A part of chooser.c: reports its decisions. */
#include <stdarg.h>
#include <stdio.h>

static void append_line(const char *path, const char *format, va_list values) {
    FILE *file = fopen(path, "ae");
    if (!file) return;
    fprintf(file, "%.0f ", read_now().nanoseconds);
    vfprintf(file, format, values);
    fputc('\n', file);
    fclose(file);
}

/* Writes a decision as a marker into the recording, if there is one, and into the file TRACETUNE_DECISIONS. */
__attribute__((format(printf, 1, 2))) static void announce(const char *format, ...) {
    va_list values;
    const char *recording = getenv("TRACETUNE_RECORDING");
    if (recording) {
        char markers[4096];
        snprintf(markers, sizeof markers, "%s/%d.markers", recording, (int)getpid());
        va_start(values, format);
        append_line(markers, format, values);
        va_end(values);
    }
    const char *decisions = getenv("TRACETUNE_DECISIONS");
    if (decisions) {
        va_start(values, format);
        append_line(decisions, format, values);
        va_end(values);
    }
}
