/* Metrics by name, scheduled into passes for one chip, and worked out from the counters that were collected. It needs
 * no GPU. */
#ifndef WT_SOURCES_NVIDIA_ENGINES_METRIC_SET_H
#define WT_SOURCES_NVIDIA_ENGINES_METRIC_SET_H

#include "base/array.h"
#include "config/metrics.h"
#include "sources/nvidia/engines/perf.h"

enum { WT_METRIC_NAME_BYTES = 256 };

/* A zeroed one is empty. */
struct wt_metrics {
    WT_ARRAY(const char *) names; /* NVIDIA's */
    CUpti_Profiler_Host_Object *host;
    uint8_t *config;
    size_t config_bytes, passes;
};

/* `list` is that of --metrics, and may be empty. A default that the chip lacks is left out. So is a name of the user's,
 * which `unknown` is told, with the nearest that there is or "". No names are left if none is known. */
CUptiResult wt_metrics_init(struct wt_metrics *metrics, const char *chip, enum wt_metric_set set, const char *list,
                            void (*unknown)(const char *name, const char *nearest));
void wt_metrics_deinit(struct wt_metrics *metrics);

/* One value for each name. Those that could not be worked out are not finite. */
CUptiResult wt_metrics_evaluate(const struct wt_metrics *metrics, const struct wt_bytes *counters, size_t index,
                                double *values);

#endif
