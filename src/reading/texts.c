/* Makes a text when a row first needs it: demangling one name takes longer than a hundred rows. */
#include <inttypes.h>
#include <string.h>

#include "analysis/demangle.h"
#include "reading/fields.h"
#include "render/short_name.h"
#include "tape/layout.h"

enum { MAX_FRAMES = 256, SHORT_NAME_WIDTH = 60 };
/* A path or a stack takes no further name once it has this, so that one row cannot overflow Arrow's offsets. */
#define MAX_JOINED_BYTES (4 * WT_MIB)

struct text {
    size_t length;
    char bytes[];
};

static void put(struct wt_bytes *out, const char *text) { wt_bytes_append(out, text, strlen(text)); }

static void put_demangled(struct wt_bytes *out, const char *symbol) {
    char *name = wt_demangle(symbol);
    if (name) put(out, name);
    out->failed |= !name;
    free(name);
}

static void put_short_name(struct wt_bytes *out, const char *symbol) {
    char *name = wt_demangle(symbol), *shortened = wt_short_name_of(name, SHORT_NAME_WIDTH);
    if (shortened) put(out, shortened);
    out->failed |= !shortened;
    free(shortened);
    free(name);
}

/* As in the report, a longer path loses its outer end. */
static void put_path(struct wt_bytes *out, const struct wt_dictionary *dictionary, uint64_t scope) {
    const char *names[WT_MAX_SCOPE_PATH];
    size_t count = 0, bytes = 0;
    for (const struct wt_scope *node = wt_dictionary_scope(dictionary, scope);
         node && count < WT_COUNT(names) && bytes < MAX_JOINED_BYTES;
         node = wt_dictionary_scope(dictionary, node->parent))
        bytes += strlen(names[count++] = wt_name_text(dictionary, node->name));
    while (count--) {
        put(out, names[count]);
        if (count) put(out, "/");
    }
}

static void put_stack(struct wt_bytes *out, const struct wt_dictionary *dictionary, uint64_t id, bool python) {
    const struct wt_frame *frame;
    for (int depth = 0;
         depth < MAX_FRAMES && out->count < MAX_JOINED_BYTES && (frame = wt_dictionary_frame(dictionary, id));
         depth++) {
        char offset[32] = "";
        if (frame->offset != WT_ABSENT)
            snprintf(offset, sizeof offset, python ? ":%" PRIu64 : "+0x%" PRIx64, frame->offset);
        if (depth) put(out, "\n");
        put_demangled(out, wt_name_text(dictionary, frame->symbol));
        put(out, " (");
        put(out, wt_dictionary_string(dictionary, frame->module));
        put(out, offset);
        put(out, ")");
        id = frame->caller;
    }
}

static void put_throttle(struct wt_bytes *out, uint64_t bits) {
    for (int cause = 0; cause < WT_THROTTLE_CAUSES; cause++) {
        if (!(bits >> cause & 1)) continue;
        if (out->count) put(out, ",");
        put(out, wt_throttle_words[cause].key);
    }
    if (!out->count) put(out, bits ? "unknown" : "none");
}

static void put_form(struct wt_bytes *out, const struct wt_dictionary *dictionary, enum wt_form form, uint64_t value) {
    char run[16];
    switch (form) {
    case WT_FORM_KIND: put(out, wt_schema_of(value) ? wt_schema_of(value)->name : "unknown"); break;
    case WT_FORM_RUN:
        snprintf(run, sizeof run, WT_RUN_FORMAT, (uint32_t)value);
        put(out, run);
        break;
    case WT_FORM_THROTTLE: put_throttle(out, value); break;
    case WT_FORM_DEMANGLED: put_demangled(out, wt_dictionary_string(dictionary, value)); break;
    case WT_FORM_SHORT_NAME: put_short_name(out, wt_dictionary_string(dictionary, value)); break;
    case WT_FORM_PATH: put_path(out, dictionary, value); break;
    case WT_FORM_NATIVE_STACK:
    case WT_FORM_PYTHON_STACK: put_stack(out, dictionary, value, form == WT_FORM_PYTHON_STACK); break;
    default: put(out, wt_dictionary_string(dictionary, value));
    }
}

/* As in JSON, a byte that is no UTF-8 becomes U+FFFD. */
static void put_valid(struct wt_bytes *out, const char *text) {
    while (*text) {
        const char *start = text;
        if (wt_text_next(&text) == WT_REPLACEMENT_CHARACTER)
            put(out, "\xef\xbf\xbd");
        else
            wt_bytes_append(out, start, (size_t)(text - start));
    }
}

static struct text *make(struct wt_texts *texts, const struct wt_dictionary *dictionary, enum wt_form form,
                         uint64_t value) {
    wt_bytes_clear(&texts->draft);
    wt_bytes_clear(&texts->valid);
    put_form(&texts->draft, dictionary, form, value);
    wt_bytes_append(&texts->draft, "", 1);
    if (texts->draft.failed) return NULL;
    put_valid(&texts->valid, (const char *)texts->draft.items);
    wt_bytes_append(&texts->valid, "", 1);
    struct text *text = texts->valid.failed ? NULL : malloc(sizeof *text + texts->valid.count);
    if (!text) return NULL;
    text->length = texts->valid.count - 1;
    memcpy(text->bytes, texts->valid.items, texts->valid.count);
    return text;
}

bool wt_texts_show(struct wt_texts *texts, const struct wt_dictionary *dictionary, enum wt_form form, uint64_t value,
                   struct wt_datum *datum) {
    value = wt_min(value, UINT32_MAX);
    const uint64_t key = (uint64_t)form << 32 | value, place = wt_map_get(&texts->places, key);
    struct text *text = (struct text *)(uintptr_t)place;
    if (place == WT_ABSENT) {
        if (!(text = make(texts, dictionary, form, value)) || !wt_map_put(&texts->places, key, (uintptr_t)text)) {
            free(text);
            return false;
        }
        texts->bytes += sizeof *text + text->length + 2 * sizeof(struct wt_map_slot);
    }
    *datum = (struct wt_datum){true, text->length, {.text = text->bytes}};
    return true;
}

void wt_texts_clear(struct wt_texts *texts) {
    uint64_t key, place;
    for (size_t position = 0; wt_map_next(&texts->places, &position, &key, &place);) free((void *)(uintptr_t)place);
    wt_map_deinit(&texts->places);
    free(texts->draft.items);
    free(texts->valid.items);
    *texts = (struct wt_texts){0};
}
