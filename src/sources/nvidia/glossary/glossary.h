/* The metrics that a chip has, as CUPTI describes them. It needs a GPU only to find out which chip that is. */
#ifndef WT_SOURCES_NVIDIA_GLOSSARY_GLOSSARY_H
#define WT_SOURCES_NVIDIA_GLOSSARY_GLOSSARY_H

#include "base/array.h"
#include "config/engines.h"
#include "config/metrics.h"

enum { WT_GLOSSARY_NAME_BYTES = 256 };

/* Without a submetric, as dram__bytes_read. A text that CUPTI does not give is NULL. */
struct wt_base_metric {
    char *name, *description;
    const char *type; /* counter, ratio or throughput */
    char *unit, *hardware;
};

struct wt_glossary {
    char chip[32];
    enum wt_engine engine;
    WT_ARRAY(struct wt_base_metric) metrics; /* by name */
    void *host;
};

/* `cupti` is the user's choice, or "". With no `chip`, it is that of `device`. `engine` is not pc. Call
 * wt_glossary_deinit even if it fails. */
struct wt_error *wt_glossary_init(struct wt_glossary *glossary, const char *cupti, const char *chip, uint64_t device,
                                  enum wt_engine engine);
void wt_glossary_deinit(struct wt_glossary *glossary);

/* The defaults of its engine; none for sass. */
enum wt_metric_set wt_glossary_set(const struct wt_glossary *glossary);
/* By a name with or without its submetric. NULL if there is none. */
const struct wt_base_metric *wt_glossary_find(const struct wt_glossary *glossary, const char *name);
/* What may follow its name, each with its dot. They last until the next call. Returns how many there are. */
size_t wt_glossary_submetrics(const struct wt_glossary *glossary, const struct wt_base_metric *metric,
                              const char *const **submetrics);
/* The passes that a list as of --metrics needs. Absent if one of them is unknown, and then `nearest` has the name that
 * may have been meant, or "". */
uint64_t wt_glossary_passes(const struct wt_glossary *glossary, const char *list, char nearest[WT_GLOSSARY_NAME_BYTES]);

#endif
