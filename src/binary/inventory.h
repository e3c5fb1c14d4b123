/* The images and kernels of a whole binary that pass a filter. Only a few images are in memory at a time. */
#ifndef WT_BINARY_INVENTORY_H
#define WT_BINARY_INVENTORY_H

#include "base/intern.h"
#include "binary/binary.h"
#include "binary/cubin.h"

/* A zeroed one takes everything. */
struct wt_inventory_query {
    const char *name;   /* part of a kernel's name or symbol, or a glob for all of one */
    const char *arches; /* as "sm_90,sm_100a". One without a suffix takes its `a` and `f` targets too. */
    unsigned kinds;     /* a bit for each wt_image_kind */
    bool symbols;       /* keep the symbol tables */
    bool attributes;    /* keep each kernel's raw records */
    bool hashes;        /* hash each kernel's code */
    bool callees;       /* list device functions that have code of their own among the kernels */
    bool entries;       /* read PTX too, for the names of its kernels; `name` implies it */
    bool headers_only;  /* load no image, and so list no kernel */
};

struct wt_listed_kernel {
    const char *name, *symbol; /* in one inventory, equal symbols have one address */
    const struct wt_image *image;
    struct wt_arch arch;
    uint32_t symbol_index;
    bool relocatable, callee;
    uint64_t code_hash;
    struct wt_resources resources;
    const struct wt_parameter *parameters;
    size_t parameter_count;
    struct wt_cursor attributes;
};

struct wt_kernel_name {
    const char *name, *symbol;
};

struct wt_listed_image {
    const struct wt_image *image;
    WT_ARRAY(struct wt_kernel_name) entries; /* of PTX */
    bool parsed;                             /* a cubin that was loaded; the next four are set only then */
    struct wt_cubin_facts facts;
    WT_ARRAY(struct wt_listed_kernel) kernels;
    WT_ARRAY(struct wt_symbol) symbols;
    WT_ARRAY(struct wt_tool_note) notes;
    struct wt_error *problem; /* why it could not be read */

    /* Its own. */
    struct wt_copies copies;
};

struct wt_inventory {
    const struct wt_binary *binary;
    struct wt_inventory_query query;
    WT_ARRAY(struct wt_listed_image) images;           /* in the file's order; by name, only those with such a kernel */
    WT_ARRAY(const struct wt_listed_kernel *) kernels; /* of all of them, in that order */
    size_t problem_count;

    /* Its own: each distinct symbol is demangled once. */
    struct wt_intern symbols;
    WT_ARRAY(struct wt_kernel_name) names;
    struct wt_copies copies;
};

/* A damaged image is no failure here: it has a `problem`. The binary and the query's texts must outlast the inventory.
 * Deinit it also if this fails. */
struct wt_error *wt_inventory_init(struct wt_inventory *inventory, const struct wt_binary *binary,
                                   const struct wt_inventory_query *query);
/* Accepts a zeroed one. */
void wt_inventory_deinit(struct wt_inventory *inventory);
/* The first image's problem, or that a filter matched nothing; else NULL. */
struct wt_error *wt_inventory_check(const struct wt_inventory *inventory);

#endif
