/* What `warptape metrics` found, and how it is shown. */
#ifndef WT_CLI_METRICS_H
#define WT_CLI_METRICS_H

#include "render/page.h"
#include "sources/nvidia/glossary/glossary.h"

struct wt_listed_metric {
    const char *name;                    /* NVIDIA's, with a submetric if one was given */
    const struct wt_known_metric *known; /* NULL if we have no key for it */
    const struct wt_base_metric *base;
    uint64_t passes; /* absent unless it was named */
};

struct wt_metric_listing {
    struct wt_glossary glossary;
    enum { WT_LISTED_DEFAULTS, WT_LISTED_MATCHES, WT_LISTED_BY_NAME } kind;
    WT_ARRAY(struct wt_listed_metric) metrics;
    uint64_t passes; /* of them all together; absent for matches */
};

struct wt_error *wt_metric_listing_show(FILE *out, const struct wt_metric_listing *listing,
                                        const struct wt_page_options *options);
void wt_metric_listing_json(FILE *out, const struct wt_metric_listing *listing);

#endif
