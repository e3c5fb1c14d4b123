/* Where an importer puts one process's rows: a stream of one segment. Set `tape` and `run`, and zero the rest. */
#ifndef WT_FORMATS_IMPORT_STREAM_H
#define WT_FORMATS_IMPORT_STREAM_H

#include "base/error.h"
#include "tape/builder.h"

struct wt_import_stream {
    const char *tape;
    uint32_t run;
    struct wt_builder builder; /* rows go straight in */
    uint64_t id, bytes;
};

static inline uint64_t wt_import_string(struct wt_import_stream *stream, const char *text) {
    return wt_dictionary_add_string(&stream->builder.dictionary, text);
}

/* An empty text or an absent number makes no label. */
void wt_import_label(struct wt_import_stream *stream, const char *key, const char *value);
void wt_import_number_label(struct wt_import_stream *stream, const char *key, uint64_t value);
void wt_import_note(struct wt_import_stream *stream, uint64_t time_ns, const char *message);

/* Stores the rows so far, and frees their memory. */
struct wt_error *wt_import_store(struct wt_import_stream *stream);
/* Does so if there are many. */
struct wt_error *wt_import_store_if_loaded(struct wt_import_stream *stream);

#endif
