/* The columns that an analyst gets. Each takes a number from somewhere, and shows it in some form. */
#ifndef WT_READING_FIELDS_H
#define WT_READING_FIELDS_H

#include "reading/feed.h"
#include "render/words.h"

/* The last four go by the reference in the row's column, and take the `part`-th number of what it stands for. */
enum wt_field_source {
    WT_FROM_ROW,
    WT_FROM_DEVICE, /* the report's number for the ordinal in the row */
    WT_FROM_ID,     /* of an entry of the dictionary */
    WT_FROM_PID,
    WT_FROM_STREAM,
    WT_FROM_DEPTH, /* of the scope in the row */
    WT_FROM_SCOPE,
    WT_FROM_SHAPE,
    WT_FROM_ORIGIN,
    WT_FROM_OCCUPANCY, /* of a kernel */
};

enum { WT_OCCUPANCY_SHARE, WT_OCCUPANCY_LIMITER, WT_OCCUPANCY_BLOCKS, WT_OCCUPANCY_WAVES, WT_OCCUPANCY_PARTS };

enum wt_form {
    WT_FORM_INTEGER,
    WT_FORM_OPTIONAL, /* 0 means none */
    WT_FORM_UNSIGNED,
    WT_FORM_REAL, /* the bits of a double */
    WT_FORM_BOOLEAN,
    /* The rest are texts. */
    WT_FORM_WORD,
    WT_FORM_KIND,
    WT_FORM_RUN,
    WT_FORM_THROTTLE,
    /* And of those, the rest are entries of the dictionary. */
    WT_FORM_STRING,
    WT_FORM_DEMANGLED,
    WT_FORM_SHORT_NAME,
    WT_FORM_PATH,
    WT_FORM_NATIVE_STACK,
    WT_FORM_PYTHON_STACK,
};

struct wt_field {
    const char *name;
    enum wt_form form;
    enum wt_field_source source;
    unsigned part, column;
    const struct wt_word *words;
    size_t word_count;
};

enum { WT_MAX_FIELDS = 4 * WT_MAX_WIDTH };

struct wt_fields {
    struct wt_field items[WT_MAX_FIELDS];
    size_t count;
};

/* `names` ends with NULL, and is NULL for all. */
struct wt_error *wt_fields_of(const struct wt_table_kind *table, const char *const *names, struct wt_fields *fields);
enum wt_datum_type wt_form_type(enum wt_form form);

/* ---- texts.c ---- */

/* The texts that have been made. A zeroed one is empty. */
struct wt_texts {
    struct wt_map places;
    size_t bytes;
    struct wt_bytes draft, valid;
};

/* For a form that is a text, but no word. It lasts until wt_texts_clear. False when out of memory. */
bool wt_texts_show(struct wt_texts *texts, const struct wt_dictionary *dictionary, enum wt_form form, uint64_t value,
                   struct wt_datum *datum);
/* Frees them all, and leaves it usable. */
void wt_texts_clear(struct wt_texts *texts);

#endif
