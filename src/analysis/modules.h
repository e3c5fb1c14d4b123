/* The tree of modules, from their dotted paths. A zeroed one is empty. */
#ifndef WT_ANALYSIS_MODULES_H
#define WT_ANALYSIS_MODULES_H

#include "analysis/pass.h"

struct wt_module_node {
    struct wt_report_module module;
    uint32_t parent;
    uint32_t entries;    /* that it and the modules inside it have in the report */
    uint32_t next_entry; /* where its next child goes */
    bool worked;
};

/* A parent's number is below its child's. Node 0 stands above the roots. */
struct wt_module_tree {
    struct wt_intern numbers;
    struct wt_bytes key;
    WT_ARRAY(struct wt_module_node) nodes;
};

void wt_load_add(struct wt_report_load *sum, const struct wt_report_load *load);

/* Without a load, this only tells the module's class, which may be NULL. These give false when out of memory. */
bool wt_modules_add(struct wt_pass *pass, struct wt_module_tree *tree, const char *path, const char *class_name,
                    const struct wt_report_load *load);
/* Fills both of the report's lists. */
bool wt_modules_list(struct wt_pass *pass, struct wt_module_tree *tree);
void wt_modules_deinit(struct wt_module_tree *tree);

#endif
