/* Reads the frames of CPython's interpreter from its own structures, without taking its lock.
 *
 * A signal may interrupt it while those are half changed. So every object's type is checked, and a fault only cuts the
 * stack short.
 */
#include "stacks.h"

#include <link.h>
#include <string.h>
#include <unistd.h>

/* Where the fields lie, in bytes. That stays the same within a minor version. The figures are `offsetof` in the
 * headers of each version. tests/recorder/test_python.py says how to try a new one. */
struct layout {
    int minor;
    int type; /* Of any object. It lies further on in the builds without the global lock. */
    struct { int frames; } thread;
    struct { int current, previous; } c_frame; /* Up to 3.12, the thread points at one of these. */
    struct { int code, previous, instruction, owner, is_entry; } frame;
    struct { int first_line, file, name, lines, instructions; } code;
};
static const struct layout layouts[] = {
    {11, 8, {56}, {8, 16}, {32, 48, 56, 69, 68}, {72, 112, 128, 136, 184}},
    {12, 8, {56}, {0, 8}, {0, 8, 56, 70, 0}, {68, 112, 128, 136, 192}},
    {13, 8, {72}, {0, 0}, {0, 8, 56, 70, 0}, {68, 112, 128, 136, 200}},
    {13, 24, {72}, {0, 0}, {0, 8, 56, 70, 0}, {84, 128, 144, 152, 216}},
    {14, 8, {72}, {0, 0}, {0, 8, 56, 74, 0}, {68, 112, 128, 136, 208}},
    {14, 24, {72}, {0, 0}, {0, 8, 56, 78, 0}, {84, 128, 144, 152, 232}},
    {15, 8, {72}, {0, 0}, {0, 8, 56, 74, 0}, {68, 112, 128, 136, 208}},
};
/* From 3.12 on, each native call of the interpreter begins with a frame of such an owner, which lies on the C stack. */
enum { FIRST_OWNER_ON_C_STACK = 3, TAG_BITS = 3, LONGEST_CHAIN = 4096, LONGEST_TEXT = 1000 };

int tt_has_python;

static const struct layout *layout;
static struct {
    const char *(*this_thread)(void);
    long (*text_length)(const void *);
    uint32_t (*character)(const void *, long);
    long (*bytes_size)(const void *);
    const uint8_t *(*bytes_data)(const void *);
    const void *code_type;
    const void *text_type;
    const void *bytes_type;
    uintptr_t start; /* Of the interpreter's machine code. */
    uintptr_t size;
} python;

static const char *pointer_at(const char *object, int offset) {
    return *(const char *const *)(object + offset);
}

static int has_type(const char *object, const void *type) {
    return object && pointer_at(object, layout->type) == type;
}

int tt_is_interpreter(uintptr_t address) {
    return address - python.start < python.size;
}

/* In a program that has the interpreter linked into it, the module's other functions are the program's own. */
static int find_machine_code(struct dl_phdr_info *module, size_t size, void *unused) {
    (void)size;
    (void)unused;
    const char *name = module->dlpi_name;
    for (int i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        uintptr_t start = module->dlpi_addr + segment->p_vaddr;
        if (segment->p_type != PT_LOAD || (uintptr_t)python.this_thread - start >= segment->p_memsz) continue;
        char program[4096] = "";
        if (!*name && readlink("/proc/self/exe", program, sizeof program - 1) > 0) name = program;
        python.start = start;
        python.size = strstr(basename(name), "python") ? segment->p_memsz : 0;
        return 1;
    }
    return 0;
}

/* `library` is a handle for dlsym. */
void tt_find_python(void *library) {
    if (tt_has_python || !tt_process->sampling_hz || !dlsym(library, "PyCode_Type")) return;
    const unsigned long *version = dlsym(library, "Py_Version");
    python.this_thread = dlsym(library, "PyGILState_GetThisThreadState");
    python.text_length = dlsym(library, "PyUnicode_GetLength");
    python.character = dlsym(library, "PyUnicode_ReadChar");
    python.bytes_size = dlsym(library, "PyBytes_Size");
    python.bytes_data = dlsym(library, "PyBytes_AsString");
    python.code_type = dlsym(library, "PyCode_Type");
    python.text_type = dlsym(library, "PyUnicode_Type");
    python.bytes_type = dlsym(library, "PyBytes_Type");
    for (layout = layouts; version && layout < layouts + LENGTH(layouts); layout++) {
        if (*version >> 16 != 0x300u + (unsigned)layout->minor) continue;
        if (!has_type(python.code_type, dlsym(library, "PyType_Type"))) continue;
        dl_iterate_phdr(find_machine_code, NULL);
        __atomic_store_n(&tt_has_python, 1, __ATOMIC_RELEASE);
        return;
    }
    tt_note("The functions of this Python are not shown: that needs CPython 3.11 to 3.15");
}

/* The table of lines is described in CPython's InternalDocs/code_objects.md. */
enum { FIRST_ONE_LINE_FORM = 10, NO_COLUMNS_FORM = 13, LONG_FORM = 14, BEGINS_ENTRY = 0x80 };

static int signed_number_at(const uint8_t *bytes) {
    unsigned value = *bytes & 63;
    for (int shift = 6; (*bytes++ & 64) && shift < 32; shift += 6) value |= (unsigned)(*bytes & 63) << shift;
    return value & 1 ? -(int)(value >> 1) : (int)(value >> 1);
}

static int first_line_of(const char *code) {
    return *(const int *)(code + layout->code.first_line);
}

static int line_at(const char *code, const char *instruction) {
    const char *table = pointer_at(code, layout->code.lines);
    long remaining = (instruction - (code + layout->code.instructions)) / 2;
    if (remaining < 0 || !has_type(table, python.bytes_type)) return first_line_of(code);
    const uint8_t *entry = python.bytes_data(table);
    int line = first_line_of(code);
    for (const uint8_t *end = entry + python.bytes_size(table); entry < end; entry++) {
        if (!(*entry & BEGINS_ENTRY)) continue;
        int form = (*entry >> 3) & 15;
        if (form == NO_COLUMNS_FORM || form == LONG_FORM) line += signed_number_at(entry + 1);
        else if (form >= FIRST_ONE_LINE_FORM && form < NO_COLUMNS_FORM) line += form - FIRST_ONE_LINE_FORM;
        remaining -= (*entry & 7) + 1;
        if (remaining < 0) return line;
    }
    return first_line_of(code); /* Without the global lock, a thread may run a copy of the instructions. */
}

static uintptr_t mixed(uintptr_t hash, uintptr_t value) {
    hash = (hash ^ value) * FIBONACCI_HASH;
    return hash ^ (hash >> 29);
}

/* The memory of a code object may be used again for another, so its address alone does not tell the function. */
static uintptr_t address_of(const char *code, int line) {
    uintptr_t hash = mixed((uintptr_t)first_line_of(code), (uintptr_t)code);
    hash = mixed(hash, (uintptr_t)pointer_at(code, layout->code.file));
    hash = mixed(hash, (uintptr_t)pointer_at(code, layout->code.name));
    uintptr_t function = hash >> (64 - PYTHON_ADDRESS_BIT + PYTHON_LINE_BITS);
    uintptr_t line_bits = line > 0 && line < 1 << PYTHON_LINE_BITS ? (uintptr_t)line : 0;
    return ((uintptr_t)1 << PYTHON_ADDRESS_BIT) | (function << PYTHON_LINE_BITS) | line_bits;
}

struct listing {
    struct python_frame *frames; /* Null if only the fingerprint is wanted. */
    uint32_t most;
    uint32_t count;
    uint32_t anchored; /* The first so many have their anchor. */
    uintptr_t fingerprint;
};

static void add_frame(struct listing *listing, const char *frame) {
    const char *code = (const char *)((uintptr_t)pointer_at(frame, layout->frame.code) & ~(uintptr_t)TAG_BITS);
    const char *instruction = pointer_at(frame, layout->frame.instruction);
    listing->fingerprint = mixed(listing->fingerprint, (uintptr_t)instruction);
    if (listing->count == listing->most || !has_type(code, python.code_type)) return;
    listing->frames[listing->count] = (struct python_frame){code, address_of(code, line_at(code, instruction)), 0};
    listing->count++;
}

static void anchor_frames(struct listing *listing, const char *anchor) {
    for (; listing->anchored < listing->count; listing->anchored++)
        listing->frames[listing->anchored].anchor = (uintptr_t)anchor;
}

static void list_frames(void *data) {
    struct listing *listing = data;
    const char *thread = python.this_thread();
    if (!thread) return;
    const char *c_frame = pointer_at(thread, layout->thread.frames);
    const char *frame = layout->minor <= 12 ? pointer_at(c_frame, layout->c_frame.current) : c_frame;
    for (int steps = 0; frame && steps < LONGEST_CHAIN; steps++) {
        if (layout->minor >= 12 && frame[layout->frame.owner] >= FIRST_OWNER_ON_C_STACK) anchor_frames(listing, frame);
        else add_frame(listing, frame);
        if (layout->minor == 11 && frame[layout->frame.is_entry]) {
            anchor_frames(listing, c_frame);
            c_frame = pointer_at(c_frame, layout->c_frame.previous);
        }
        frame = pointer_at(frame, layout->frame.previous);
    }
}

/* Fills `frames` with the running thread's, innermost first. Returns how many there are. */
uint32_t tt_python_frames(struct python_frame *frames, uint32_t most) {
    struct listing listing = {.frames = frames, .most = most};
    tt_survives(list_frames, &listing);
    return listing.anchored;
}

/* Returns a number that changes whenever any frame is at another instruction. */
void *tt_python_fingerprint(struct thread *thread, uintptr_t unused) {
    (void)thread;
    (void)unused;
    struct listing listing = {0};
    tt_survives(list_frames, &listing);
    return (void *)listing.fingerprint;
}

struct description {
    const char *code;
    uintptr_t address;
    size_t length;
    char text[LONGEST_TEXT + 8];
};

/* As UTF-8. Python keeps a byte of a file's name that is no UTF-8 as a surrogate, which the reader then replaces. */
static void append_character(struct description *description, uint32_t character) {
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    int tail = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    description->text[description->length++] = (char)(leads[tail] | (character >> (6 * tail)));
    while (tail--) description->text[description->length++] = (char)(0x80 | ((character >> (6 * tail)) & 63));
}

static void append_text(struct description *description, int field) {
    const char *text = pointer_at(description->code, field);
    long length = has_type(text, python.text_type) ? python.text_length(text) : 0;
    for (long i = 0; i < length && description->length < LONGEST_TEXT; i++)
        append_character(description, python.character(text, i));
}

static void describe(void *data) {
    struct description *description = data;
    description->address = address_of(description->code, first_line_of(description->code));
    append_text(description, layout->code.name);
    append_character(description, '\n');
    append_text(description, layout->code.file);
}

/* A function is defined by its first line, and by a text that has its name and its file on a line each. */
uint32_t tt_python_id(struct thread *thread, const struct python_frame *frame) {
    uintptr_t function = frame->address >> PYTHON_LINE_BITS << PYTHON_LINE_BITS;
    uint32_t id = tt_known_id(thread, PYTHON_FUNCTION, function | (uintptr_t)first_line_of(frame->code));
    if (id) return id;
    struct description description = {.code = frame->code};
    if (!tt_survives(describe, &description)) return OVERFLOW_ID;
    return tt_identify(thread, PYTHON_FUNCTION, description.address, description.text)->id;
}
