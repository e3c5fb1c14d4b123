/* The list of runs as a web page, which needs no script. */
#ifndef WT_FLEET_RUNS_PAGE_H
#define WT_FLEET_RUNS_PAGE_H

#include "fleet/catalog.h"
#include "fleet/routes.h"

struct wt_error *wt_runs_page(const struct wt_request *request, const struct wt_catalog_filter *filter, FILE *out);

#endif
