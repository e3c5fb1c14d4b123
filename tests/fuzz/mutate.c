#include "mutate.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/map.h"

enum { MAX_PIECE_BYTES = 4096 };

struct mutation {
    uint8_t *data;
    size_t size, capacity;
    uint64_t random;
};

struct span {
    size_t start, size;
};

static uint64_t below(struct mutation *m, uint64_t limit) { return wt_hash_integer(++m->random) % limit; }

static int is_word(int c) { return isalnum(c) || c == '_'; }
static int is_in_line(int c) { return c != '\n'; }

/* The first run of such bytes from a random place on. It is empty if there is none. */
static struct span find(struct mutation *m, int (*belongs)(int c)) {
    size_t start = below(m, m->size);
    while (start < m->size && !belongs(m->data[start])) start++;
    size_t end = start;
    while (start && belongs(m->data[start - 1])) start--;
    while (end < m->size && belongs(m->data[end])) end++;
    return (struct span){start, wt_min(end - start, MAX_PIECE_BYTES)};
}

/* `with` may lie in the input. */
static void replace(struct mutation *m, struct span span, const void *with, size_t size) {
    uint8_t copy[MAX_PIECE_BYTES + 1];
    if (m->size - span.size + size > m->capacity) return;
    memcpy(copy, with, size);
    memmove(m->data + span.start + size, m->data + span.start + span.size, m->size - span.start - span.size);
    memcpy(m->data + span.start, copy, size);
    m->size += size - span.size;
}

static uint64_t edge(struct mutation *m) {
    static const unsigned powers[] = {0, 0, 1, 2, 3, 6, 7, 8, 10, 15, 16, 20, 24, 31, 32, 40, 53, 62, 63, 63};
    return below(m, 4) ? (UINT64_C(1) << powers[below(m, WT_COUNT(powers))]) - below(m, 2) : UINT64_MAX - below(m, 2);
}

static void change_number(struct mutation *m) {
    const struct span span = find(m, isdigit);
    char text[32];
    snprintf(text, sizeof text, "%.*s", (int)wt_min(span.size, sizeof text - 1), m->data + span.start);
    const uint64_t old = strtoull(text, NULL, 10), step = UINT64_C(1) << below(m, 40);
    const uint64_t values[] = {edge(m), edge(m), old + 1, old - 1, old + step, old - wt_min(old, step), below(m, 16)};
    replace(m, span, text, (size_t)snprintf(text, sizeof text, "%" PRIu64, values[below(m, WT_COUNT(values))]));
}

static void copy_word(struct mutation *m) {
    int (*const belongs)(int c) = below(m, 2) ? isdigit : is_word;
    const struct span from = find(m, belongs), to = find(m, belongs);
    replace(m, to, m->data + from.start, from.size);
}

static void stretch_word(struct mutation *m) {
    static const char *const pieces[] = {
        "\x1b[2J", "\xff", "\xc2\xa0", "\xe2\x80\xa8", "\xf0\x9f\x98\x80", "%s", "\"", "\\", "<", "(", "/",
        "*",       "a",    "9"};
    const char *piece = pieces[below(m, WT_COUNT(pieces))];
    char text[MAX_PIECE_BYTES];
    const size_t size = strlen(piece) * (below(m, 2) ? 1 : (size_t)1 << below(m, 11));
    for (size_t i = 0; i < size; i++) text[i] = piece[i % strlen(piece)];
    replace(m, (struct span){find(m, is_word).start, 0}, text, size);
}

static struct span find_line(struct mutation *m) {
    const struct span line = find(m, is_in_line);
    return (struct span){line.start, wt_min(line.size + 1, m->size - line.start)};
}

static void drop_line(struct mutation *m) { replace(m, find_line(m), "", 0); }

static void copy_line(struct mutation *m) {
    const struct span from = find_line(m);
    const size_t to = below(m, 2) ? from.start : find_line(m).start;
    replace(m, (struct span){to, 0}, m->data + from.start, from.size);
}

static void change_byte(struct mutation *m) {
    const size_t at = below(m, m->size);
    m->data[at] = (uint8_t)below(m, 256);
}

static void change_field(struct mutation *m) {
    const size_t width = (size_t)1 << below(m, 4), at = below(m, m->size) / width * width;
    memcpy(m->data + at, &(uint64_t){edge(m)}, wt_min(width, m->size - at));
}

static void cut(struct mutation *m) { m->size = below(m, m->size); }

size_t fuzz_mutate(uint8_t *data, size_t size, size_t capacity, uint64_t seed) {
    static void (*const of_text[])(struct mutation *) = {change_number, change_number, change_number, change_number,
                                                         copy_word,     copy_word,     stretch_word,  drop_line,
                                                         copy_line,     change_byte};
    struct mutation m = {data, size, capacity, wt_hash_integer(seed)};
    const bool binary = size && memchr(data, '\0', wt_min(size, 64));
    for (uint64_t changes = 1 + below(&m, 1U << below(&m, 5)); changes-- && m.size;) {
        if (!below(&m, 64))
            cut(&m);
        else if (binary)
            (below(&m, 2) ? change_byte : change_field)(&m);
        else
            of_text[below(&m, WT_COUNT(of_text))](&m);
    }
    return m.size;
}
