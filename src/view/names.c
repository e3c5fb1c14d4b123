/* What pieces are called. */
#include <inttypes.h>
#include <string.h>

#include "analysis/demangle.h"
#include "render/short_name.h"
#include "render/words.h"
#include "view/internal.h"

enum { WHOLE_COLUMNS = 600 };

/* Our own words, in the order of their numbers. */
enum { MEMSET, GRAPH, FIRST_COPY, FIRST_UNIFIED = FIRST_COPY + WT_DIRECTION_PEER + 1 };
enum { WORD_COUNT = FIRST_UNIFIED + WT_UNIFIED_EVENT_COUNT };

static uint32_t first_word(const struct wt_view *view) {
    return (uint32_t)wt_dictionary_count(view->dictionary, WT_KIND_STRING) + 1;
}

size_t wt_view_name_count(const struct wt_view *view) { return (size_t)first_word(view) + WORD_COUNT; }

uint32_t wt_view_work_name(const struct wt_view *view, enum wt_kind kind, const void *row) {
    if (kind == WT_KIND_KERNEL) {
        const struct wt_shape *shape = wt_dictionary_shape(view->dictionary, ((const struct wt_kernel *)row)->shape);
        return shape ? (uint32_t)shape->name : 0;
    }
    if (kind != WT_KIND_COPY) return first_word(view) + (kind == WT_KIND_MEMSET ? MEMSET : GRAPH);
    const uint64_t direction = ((const struct wt_copy *)row)->direction;
    return first_word(view) + FIRST_COPY + (direction <= WT_DIRECTION_PEER ? (uint32_t)direction : 0);
}

uint32_t wt_view_unified_name(const struct wt_view *view, uint64_t event) {
    return first_word(view) + FIRST_UNIFIED + (event < WT_UNIFIED_EVENT_COUNT ? (uint32_t)event : 0);
}

static char *spell_word(uint32_t word) {
    if (word >= FIRST_UNIFIED) return strdup(wt_unified_words[word - FIRST_UNIFIED].label);
    if (word <= FIRST_COPY) return strdup(word == MEMSET ? "memset" : word == GRAPH ? "graph" : "copy");
    char *text;
    return asprintf(&text, "copy %s", wt_direction_words[word - FIRST_COPY].label) < 0 ? NULL : text;
}

static char *fitted(const char *text, size_t columns) {
    char *clean = wt_text_clean(text), *fit = clean ? malloc(strlen(clean) + 3) : NULL;
    if (fit) wt_text_fit(clean, columns, fit);
    free(clean);
    return fit;
}

char *wt_view_brief_name(const char *readable) {
    /* A range's name may have brackets too, and they are then no parameters. */
    if (!strstr(readable, "::") && strncmp(readable, "void ", strlen("void ")) != 0 && !strstr(readable, "*,") &&
        !strstr(readable, "*)"))
        return fitted(readable, WT_BRIEF_COLUMNS);
    char *clean = wt_text_clean(readable);
    const bool function = clean && strchr(clean, '(');
    char *brief = function ? wt_short_name(clean, WT_BRIEF_COLUMNS) : fitted(readable, WT_BRIEF_COLUMNS);
    free(clean);
    return brief;
}

struct wt_view_name wt_view_name(struct wt_view *view, uint32_t name) {
    struct wt_view_name *known = &view->names[name];
    if (known->whole) return *known;
    char *readable = name < first_word(view) ? wt_demangle(wt_name_text(view->dictionary, name))
                                             : spell_word(name - first_word(view));
    const struct wt_view_name made = {readable ? fitted(readable, WHOLE_COLUMNS) : NULL,
                                      readable ? wt_view_brief_name(readable) : NULL};
    free(readable);
    if (made.whole && made.brief) return *known = made;
    free(made.whole);
    free(made.brief);
    view->failed = true;
    return (struct wt_view_name){"", ""};
}

uint64_t wt_view_link(struct wt_view *view, enum wt_kind kind, uint64_t id, char label[WT_LINK_LABEL_BYTES]) {
    if (kind == WT_KIND_SCOPE) {
        const struct wt_scope *scope = wt_dictionary_scope(view->dictionary, id);
        snprintf(label, WT_LINK_LABEL_BYTES, "%s", wt_view_name(view, (uint32_t)scope->name).brief);
        return scope->parent;
    }
    const struct wt_frame *frame = wt_dictionary_frame(view->dictionary, id);
    const char *symbol = wt_view_name(view, (uint32_t)frame->symbol).brief;
    const char *path = wt_dictionary_string(view->dictionary, frame->module), *slash = strrchr(path, '/');
    const char *place = slash ? slash + 1 : path;
    if (frame->role == WT_ORIGIN_LINE && wt_or_zero(frame->offset))
        snprintf(label, WT_LINK_LABEL_BYTES, "%s (%s:%" PRIu64 ")", symbol, place, frame->offset);
    else if (*place && !frame->symbol)
        snprintf(label, WT_LINK_LABEL_BYTES, "%s", place);
    else
        snprintf(label, WT_LINK_LABEL_BYTES, *place ? "%s (%s)" : "%s%s", symbol, place);
    return frame->caller;
}
