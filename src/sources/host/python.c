#include "sources/host/python.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Torn lists can be circular. */
enum { MAX_INTERPRETERS = 256, MAX_LINKS = 4 * WT_THREAD_MAX_FRAMES, MAX_LINE_TABLE_BYTES = 1 << 20 };
/* Frames of this owner and later ones only mark where C called Python. */
enum { FIRST_INTERNAL_OWNER = 3 };

static uint64_t narrow_field(const struct wt_python *python, uint64_t object, enum wt_python_field name,
                             unsigned width) {
    return object ? wt_peek_integer(python->peek, object + python->layout.offsets[name], width) : 0;
}

static uint64_t field(const struct wt_python *python, uint64_t object, enum wt_python_field name) {
    return narrow_field(python, object, name, 8);
}

/* Where the C library keeps the kernel's id in what a pthread_t points to. Python's own copy of that id is missing in
 * 3.10, and stale after a fork in early releases of 3.11. */
static uint64_t thread_id_offset(struct wt_peek *peek) {
    const uint64_t own = (uint64_t)syscall(SYS_gettid);
    for (uint64_t offset = 0; offset < 2048; offset += 8)
        if (wt_peek_integer(peek, (uint64_t)pthread_self() + offset, 4) == own) return offset;
    return WT_ABSENT;
}

void wt_python_init(struct wt_python *python, struct wt_images *images, struct wt_peek *peek) {
    python->peek = peek;
    const uint64_t runtime = wt_python_layout_find(images, &python->layout), id_offset = thread_id_offset(peek);
    if (id_offset == WT_ABSENT) return;
    uint64_t interpreter = field(python, runtime, WT_PY_RUNTIME_INTERPRETERS);
    for (unsigned i = 0; interpreter && i < MAX_INTERPRETERS; i++) {
        uint64_t state = field(python, interpreter, WT_PY_INTERPRETER_THREADS);
        for (; state && python->thread_count < WT_PYTHON_MAX_THREADS; state = field(python, state, WT_PY_THREAD_NEXT)) {
            const size_t index = python->thread_count++;
            python->threads[index].state = state;
            python->threads[index].pthread = field(python, state, WT_PY_THREAD_PTHREAD);
            python->threads[index].thread = wt_peek_integer(peek, python->threads[index].pthread + id_offset, 4);
        }
        interpreter = field(python, interpreter, WT_PY_INTERPRETER_NEXT);
    }
}

static bool has_type(struct wt_peek *peek, uint64_t object, const char *name) {
    const uint64_t type = wt_peek_word(peek, object + WT_PY_OBJECT_TYPE);
    return wt_peek_equals(peek, wt_peek_word(peek, type + WT_PY_TYPE_NAME), name);
}

/* Writes up to four bytes. Surrogates stand for bytes of a file name that were not text. */
static size_t put_utf8(char *text, uint64_t point) {
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    if (!point || (point >= 0xd800 && point < 0xe000) || point > 0x10ffff) point = '?';
    const size_t extra = (size_t)(point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    text[0] = (char)(leads[extra] | point >> (6 * extra));
    for (size_t i = 1; i <= extra; i++) text[i] = (char)(0x80 | (point >> (6 * (extra - i)) & 0x3f));
    return extra + 1;
}

static bool read_string(const struct wt_python *python, uint64_t string, char *text, size_t capacity) {
    enum { COMPACT = 0x20, ASCII = 0x40 };
    const uint64_t state = wt_peek_integer(python->peek, string + WT_PY_STRING_STATE, 1);
    const unsigned width = state >> 2 & 7;
    if (!has_type(python->peek, string, "str") || !(state & COMPACT) || !width || width > 4) return false;
    const uint64_t start =
        string + python->layout.offsets[WT_PY_STRING_ASCII] + (state & ASCII ? 0 : python->layout.wide_string_extra);
    const uint64_t length = wt_peek_word(python->peek, string + WT_PY_OBJECT_LENGTH);
    struct wt_peek_cursor in = {python->peek, start, start + length * width, false};
    size_t size = 0;
    while (wt_peek_more(&in) && size + 4 < capacity) size += put_utf8(text + size, wt_peek_next(&in, width));
    text[size] = '\0';
    return !in.failed;
}

/* A stretch of instructions on one line. */
struct line_entry {
    uint64_t instructions, line_change;
    bool has_line;
};

/* Objects/lnotab_notes.txt in CPython 3.10 */
static struct line_entry next_line_pair(struct wt_peek_cursor *in) {
    const uint64_t bytes = wt_peek_next(in, 1), change = wt_peek_next_signed(in, 1);
    const bool has_line = (int64_t)change != INT8_MIN;
    return (struct line_entry){bytes / 2, has_line ? change : 0, has_line};
}

/* Objects/locations.md in CPython 3.11. Only an entry's first byte has its top bit set. */
static struct line_entry next_location(struct wt_peek_cursor *in) {
    enum { SAME_LINE = 10, NO_COLUMNS = 13, LONG_FORM = 14, NO_LOCATION = 15 };
    const uint64_t first = wt_peek_next(in, 1), form = first >> 3 & 15;
    struct line_entry entry = {(first & 7) + 1, 0, form != NO_LOCATION};
    if (form > SAME_LINE && form < NO_COLUMNS) entry.line_change = form - SAME_LINE;
    if (form == NO_COLUMNS || form == LONG_FORM) {
        uint64_t value = 0, byte = 64;
        for (unsigned shift = 0; byte & 64 && shift < 36; shift += 6) {
            byte = wt_peek_next(in, 1);
            value |= (byte & 63) << shift;
        }
        entry.line_change = value & 1 ? -(value >> 1) : value >> 1;
    }
    while (wt_peek_more(in) && !(wt_peek_integer(in->peek, in->at, 1) & 0x80)) wt_peek_next(in, 1);
    return entry;
}

static int64_t instruction_index(const struct wt_python *python, uint64_t frame, uint64_t code) {
    if (python->layout.has_frame_objects) return (int32_t)narrow_field(python, frame, WT_PY_FRAME_INSTRUCTION, 4);
    const uint64_t first = code + python->layout.offsets[WT_PY_CODE_INSTRUCTIONS];
    return (int64_t)(field(python, frame, WT_PY_FRAME_INSTRUCTION) - first) / 2;
}

static uint32_t read_line(const struct wt_python *python, uint64_t frame, uint64_t code) {
    const int64_t index = instruction_index(python, frame, code);
    const uint64_t table = field(python, code, WT_PY_CODE_LINES);
    uint64_t line = narrow_field(python, code, WT_PY_CODE_FIRST_LINE, 4), covered = 0;
    if (index < 0) return index == -1 ? (uint32_t)line : 0; /* it has not started, or is torn */
    const uint64_t size = wt_min(wt_peek_word(python->peek, table + WT_PY_OBJECT_LENGTH), MAX_LINE_TABLE_BYTES);
    struct wt_peek_cursor in = {python->peek, table + WT_PY_BYTES, table + WT_PY_BYTES + size, false};
    while (wt_peek_more(&in)) {
        const struct line_entry entry = python->layout.has_frame_objects ? next_line_pair(&in) : next_location(&in);
        line += entry.line_change;
        covered += entry.instructions;
        if (covered > (uint64_t)index) return entry.has_line && !in.failed ? (uint32_t)line : 0;
    }
    return 0;
}

enum wt_python_reading wt_python_read_frame(const struct wt_python *python, uint64_t frame,
                                            struct wt_python_names *names, uint32_t *line) {
    if (!python->layout.has_frame_objects && narrow_field(python, frame, WT_PY_FRAME_OWNER, 1) >= FIRST_INTERNAL_OWNER)
        return WT_PYTHON_INTERNAL;
    const uint64_t code = field(python, frame, WT_PY_FRAME_CODE) & ~(uint64_t)WT_PY_REFERENCE_TAGS;
    const uint64_t file = field(python, code, WT_PY_CODE_FILE), name = field(python, code, WT_PY_CODE_NAME);
    if (!has_type(python->peek, code, "code") || !read_string(python, file, names->file, sizeof names->file) ||
        !read_string(python, name, names->function, sizeof names->function))
        return WT_PYTHON_UNREADABLE;
    *line = read_line(python, frame, code);
    /* From 3.13, a hidden frame in the "file" __init__ checks what a constructor returns. */
    return *line || file != name ? WT_PYTHON_READ : WT_PYTHON_INTERNAL;
}

/* Appends to the `count` frames that there are, and returns the new count. */
static size_t read_frames(struct wt_python *python, uint64_t state, size_t count) {
    const struct wt_python_layout *layout = &python->layout;
    uint64_t frame = field(python, state, WT_PY_THREAD_FRAME);
    if (layout->has_c_frame) frame = wt_peek_word(python->peek, frame + layout->c_frame_frame);
    for (unsigned links = 0; frame && links < MAX_LINKS && count < WT_THREAD_MAX_FRAMES;
         links++, frame = field(python, frame, WT_PY_FRAME_CALLER)) {
        struct wt_python_names *names = &python->names[count];
        uint32_t line;
        const enum wt_python_reading reading = wt_python_read_frame(python, frame, names, &line);
        if (reading == WT_PYTHON_UNREADABLE) break;
        if (reading == WT_PYTHON_READ)
            python->frames[count++] = (struct wt_python_frame){names->file, names->function, line};
    }
    return count;
}

size_t wt_python_read(struct wt_python *python, uint32_t thread) {
    size_t count = 0;
    /* A thread has a state in each interpreter that it has entered. One that was freed may be another's by now. */
    for (size_t i = 0; i < python->thread_count; i++)
        if (python->threads[i].thread == thread &&
            field(python, python->threads[i].state, WT_PY_THREAD_PTHREAD) == python->threads[i].pthread)
            count = read_frames(python, python->threads[i].state, count);
    return count;
}
