/* Names the code at an address of another process, from its memory map and its modules' symbol tables. */
#ifndef WT_SOURCES_HOST_SYMBOLS_H
#define WT_SOURCES_HOST_SYMBOLS_H

#include "base/array.h"

struct wt_code_mapping {
    uint64_t start, end, file_offset;
    char *path;
};

/* Set `pid` in a zeroed one. */
struct wt_symbols {
    uint64_t pid;
    WT_ARRAY(struct wt_code_mapping) mappings;
    struct wt_bytes name;
};

/* The strings last until the next lookup. */
struct wt_location {
    const char *module; /* "" if the address is in no file, or the process is gone */
    const char *symbol; /* "" if the module does not name it */
    uint64_t offset;    /* in the module's file; without a module, the address */
};

void wt_symbols_deinit(struct wt_symbols *symbols);
/* Reads the module's symbol table each time, so callers keep what they learn. */
struct wt_location wt_symbols_locate(struct wt_symbols *symbols, uint64_t return_address);

#endif
