/* The collector's routes for gpufl's clients. */
#ifndef WT_FLEET_GPUFL_SERVICE_H
#define WT_FLEET_GPUFL_SERVICE_H

#include "fleet/routes.h"

extern const struct wt_service wt_service_gpufl;

/* The route for a trace of PyTorch's in a form. */
struct wt_error *wt_gpufl_receive_trace(void *context, const struct wt_request *request, struct wt_reply *reply);

/* For both: an error, and the status 413. */
struct wt_error *wt_gpufl_refuse_unpacked(const struct wt_request *request, struct wt_reply *reply);

#endif
