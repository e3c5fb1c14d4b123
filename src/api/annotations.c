/* The part of warptape/record.h that describes what the program does. */
#include <warptape/record.h>

#include "recorder/origins.h"
#include "recorder/ranges.h"
#include "sources/nvidia/nvtx_client.h"

static bool is_heard(void) { return wt_session_ring_or_start() || wt_nvtx_has_other_tool; }

/* Our own code on these paths leaves errno alone. Another tool's may not. */
#define TELL_OTHER_TOOL(call)                                                                                          \
    do {                                                                                                               \
        if (WT_RARELY(wt_nvtx_has_other_tool)) {                                                                       \
            const int saved_errno = errno;                                                                             \
            call;                                                                                                      \
            errno = saved_errno;                                                                                       \
        }                                                                                                              \
    } while (false)

uint64_t wt_scope_begin(const char *name, const char *tag) {
    const uint64_t scope = is_heard() ? wt_emit_scope_begin(name, tag) : 0;
    if (scope) TELL_OTHER_TOOL(wt_nvtx_push(name));
    return scope;
}

void wt_scope_end(uint64_t scope) {
    if (scope && wt_emit_scope_end(scope)) TELL_OTHER_TOOL(wt_nvtx_pop());
}

uint64_t wt_span_begin(const char *name, const char *tag) {
    if (!is_heard()) return 0;
    const uint64_t span = wt_emit_span_begin(name, tag);
    TELL_OTHER_TOOL(wt_nvtx_start(span, name));
    return span;
}

void wt_span_end(uint64_t span) {
    if (!span) return;
    wt_emit_range_end(span);
    TELL_OTHER_TOOL(wt_nvtx_end(span));
}

void wt_span_switch(uint64_t span) { wt_emit_switch(span); }
void wt_span_follow(uint64_t (*current)(void)) { wt_session_now.span_source = current; }
void wt_scope_borrow(uint32_t thread) { wt_emit_borrow(thread); }

void wt_mark(const char *name) {
    wt_emit_mark(NULL, name, NULL);
    TELL_OTHER_TOOL(wt_nvtx_mark(name));
}

void wt_counter_set(const char *name, double value) { wt_emit_counter(name, value); }
void wt_step_end(const char *name) { wt_emit_mark(WT_STEP_DOMAIN, name && *name ? name : "step", NULL); }

static const char *cut(const char *text, char copy[WT_MAX_NAME_BYTES + 1]) {
    const size_t length = text ? strnlen(text, WT_MAX_NAME_BYTES) : 0;
    copy[length] = '\0';
    return length ? memcpy(copy, text, length) : copy;
}

/* Readers go by these. */
static bool is_reserved(const char *key) {
    static const char *const keys[] = {"role", "mode", "capture", "version", "pid", "start_ns", "driver", "cupti"};
    for (size_t i = 0; i < WT_COUNT(keys); i++)
        if (strcmp(key, keys[i]) == 0) return true;
    return false;
}

void wt_label_set(const char *key, const char *value) {
    if (!key || !*key || !wt_session_ring_or_start()) return;
    const int saved_errno = errno;
    char texts[2][WT_MAX_NAME_BYTES + 1];
    if (is_reserved(key))
        wt_session_note("label", "the label '%s' is warptape's own, and was not set; choose another key", key);
    else
        wt_session_label(cut(key, texts[0]), cut(value, texts[1]));
    errno = saved_errno;
}

void wt_note_add(const char *topic, const char *message) {
    const int saved_errno = errno;
    char text[WT_MAX_NAME_BYTES + 1];
    if (message && wt_session_ring_or_start()) wt_session_note(cut(topic, text), "%s", message);
    errno = saved_errno;
}

uint32_t wt_origin_add(uint32_t outer, enum wt_origin_role role, const char *name, const char *place, uint32_t line) {
    if (role < WT_ORIGIN_LINE || role > WT_ORIGIN_BACKWARD) return 0;
    const int saved_errno = errno;
    const uint32_t origin = wt_origins_add(outer, role, name, place, line);
    errno = saved_errno;
    return origin;
}

void wt_origin_follow(uint32_t (*current)(void)) { wt_session_now.origin_source = current; }
