/* The part of `warptape inspect` that shows machine code. */
#ifndef WT_CLI_INSPECT_SASS_H
#define WT_CLI_INSPECT_SASS_H

#include "binary/inventory.h"
#include "cli/terminal.h"
#include "render/sass.h"

struct wt_sass_flags {
    bool sass, mix, control, live;
    enum wt_sass_format graph; /* WT_SASS_PAGE for none */
    const char *nvdisasm;
};

extern const struct wt_value wt_value_graph;

/* For a `struct options` that has these flags as `sass`. */
// clang-format off
#define WT_SASS_ARGUMENTS \
    {"--sass", "", NULL, offsetof(struct options, sass.sass), "instructions, with loops and source lines"}, \
    {"--control", "", NULL, offsetof(struct options, sass.control), "likewise, with stalls and barriers"}, \
    {"--live", "", NULL, offsetof(struct options, sass.live), "likewise, with live registers"}, \
    {"--mix", "", NULL, offsetof(struct options, sass.mix), "instruction mix, access widths, spills, loops"}, \
    {"--cfg", "FORMAT", &wt_value_graph, offsetof(struct options, sass.graph), "control-flow graph: dot or mermaid"}, \
    {"--nvdisasm", "PATH", &wt_value_text, offsetof(struct options, sass.nvdisasm), "the disassembler to run"}
// clang-format on

/* Whether a flag asks for it, or the file is a saved listing. */
bool wt_inspect_wants_sass(const char *path, const struct wt_sass_flags *flags);
/* Leaves `report` alone unless the binary is a recording, which must outlast it. */
struct wt_error *wt_inspect_profile(const struct wt_binary *binary, struct wt_report **report);
/* Leaves the kernels that the engines saw, if any, costliest first. A library's cubin has many more. */
void wt_inspect_keep_profiled(struct wt_inventory *inventory, const struct wt_profile *profile);
struct wt_error *wt_inspect_sass(const char *path, const struct wt_inventory_query *query,
                                 const struct wt_sass_flags *flags, bool json, const struct wt_page_options *page);

#endif
