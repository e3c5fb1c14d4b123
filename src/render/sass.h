/* Shows listings, one after another as they arrive. */
#ifndef WT_RENDER_SASS_H
#define WT_RENDER_SASS_H

#include "binary/liveness.h"
#include "binary/sass_mix.h"
#include "profile/profile.h"
#include "render/json.h"
#include "render/page.h"
#include "render/sheet.h"

enum wt_sass_format { WT_SASS_PAGE, WT_SASS_JSON, WT_SASS_DOT, WT_SASS_MERMAID };

struct wt_sass_options {
    enum wt_sass_format format;
    bool code, mix;     /* the parts of the page. JSON always has the second. */
    bool control, live; /* columns of the page's code */
    struct wt_page_options page;
    const struct wt_profile *profile; /* of the recording that the listings are from, or NULL */
};

/* Start from {.out = file, .options = options}. */
struct wt_sass_printer {
    FILE *out;
    struct wt_sass_options options;
    struct wt_json json;
    size_t printed, unparsed;
};

/* A listing's visitor, whose context is a printer. */
struct wt_error *wt_sass_print(void *context, struct wt_listing *listing);
/* Closes the document, if anything was printed. */
void wt_sass_print_end(struct wt_sass_printer *printer);
/* The keys `name`, `symbol` and `arch`. */
void wt_sass_json_identity(struct wt_json *json, const struct wt_listing *listing);

/* ---- For the formats ---- */

struct wt_sass_facts {
    const struct wt_listing *listing;
    struct wt_flow flow;
    struct wt_liveness liveness;
    struct wt_mix mix;
    const struct wt_profile_kernel *profiled; /* may be NULL */
};

struct wt_error *wt_sass_page(const struct wt_sass_printer *printer, const struct wt_sass_facts *facts);
void wt_sass_json(struct wt_sass_printer *printer, const struct wt_sass_facts *facts);
struct wt_error *wt_sass_graph(const struct wt_sass_printer *printer, const struct wt_sass_facts *facts);

/* sass_profile.c. `ran` is NULL for an instruction that was neither sampled nor counted. */
void wt_sass_say_profile(struct wt_sheet *sheet, const struct wt_sass_facts *facts);
/* Empty for NULL. */
struct wt_phrase wt_sass_profile_titles(const struct wt_profile_kernel *kernel);
struct wt_phrase wt_sass_profile_columns(const struct wt_profile_code *code, const struct wt_profile_instruction *ran);
/* Each after a space. */
struct wt_phrase wt_sass_profile_remarks(const struct wt_profile_code *code, const struct wt_profile_instruction *ran);

/* "R0-R3 R8 P0 UR4-UR5" */
struct wt_register_list {
    char text[4096];
};
struct wt_register_list wt_format_registers(const struct wt_register_set *set);
/* An instruction's text with the offset in place of a label, which means nothing without the listing's own lines. */
struct wt_statement {
    char text[512];
};
struct wt_statement wt_format_statement(const struct wt_instruction *instruction);

#endif
