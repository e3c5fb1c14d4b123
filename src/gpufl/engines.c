#include "gpufl/engines.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/environment.h"
#include "config/engines.h"
#include "tape/gpufl_metrics.h"

enum { LEAST_PC_LOG2 = 5, MOST_PC_LOG2 = 30, LEAST_PM_US = 10, MOST_PM_US = 1000000 };

static const unsigned ours[WT_GPUFL_ENGINE_COUNT] = {
    [WT_GPUFL_PC_SAMPLING] = WT_ENGINE_PC,           [WT_GPUFL_SASS_METRICS] = WT_ENGINE_SASS,
    [WT_GPUFL_RANGE_PROFILER] = WT_ENGINE_SCOPES,    [WT_GPUFL_PC_SAMPLING_WITH_SASS] = WT_ENGINE_PC | WT_ENGINE_SASS,
    [WT_GPUFL_DEEP] = WT_ENGINE_PC | WT_ENGINE_SASS, [WT_GPUFL_PM_SAMPLING] = WT_ENGINE_PM,
    [WT_GPUFL_KERNEL_REPLAY] = WT_ENGINE_COUNTERS,
};

void wt_gpufl_default_engine(struct wt_gpufl_options *options, bool launched) {
    if (!options->engines && !launched && options->backend <= WT_GPUFL_NVIDIA && !wt_variable("WARPTAPE_ENGINES", NULL))
        options->engines = UINT64_C(1) << WT_GPUFL_PC_SAMPLING;
}

static WT_PRINTF(2, 3) void add(struct wt_gpufl_engines *engines, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(engines->texts[engines->count++], PATH_MAX, format, arguments);
    va_end(arguments);
}

static uint64_t clamp(uint64_t value, uint64_t least, uint64_t most) { return wt_max(least, wt_min(value, most)); }

/* Our defaults, and gpufl's besides. A scope gives one pass, into which its SM throughput and L2 hit rate do not fit.
 */
static void add_metrics(struct wt_gpufl_engines *engines, bool of_scopes) {
    add(engines, "metrics=default");
    char *text = engines->texts[engines->count - 1];
    for (size_t i = 0; i < (of_scopes ? WT_GPUFL_RANGE_COUNTERS : WT_GPUFL_COUNTERS); i++) {
        const char *name = wt_gpufl_counters[i].name;
        if (!of_scopes || !(strstr(name, "sm__throughput") || strstr(name, "lts__")))
            snprintf(text + strlen(text), PATH_MAX - strlen(text), ",%s", name);
    }
}

void wt_gpufl_engines_init(struct wt_gpufl_engines *engines, const struct wt_gpufl_options *options) {
    engines->count = 0;
    *engines->left_out = '\0';
    if (!options->engines || options->backend > WT_GPUFL_NVIDIA) return;
    unsigned wanted = 0;
    for (int i = 0; i < WT_GPUFL_ENGINE_COUNT; i++) wanted |= options->engines >> i & 1 ? ours[i] : 0;
    if (options->pc_only && wanted & WT_ENGINE_PC) wanted &= ~WT_ENGINE_SASS;
    if (options->sass_only && wanted & WT_ENGINE_SASS) wanted &= ~WT_ENGINE_PC;
    const unsigned running = wt_engines_first_pass(wanted);
    if (running != wanted) wt_engines_format(wanted & ~running, engines->left_out);
    char names[WT_ENGINES_TEXT_BYTES];
    wt_engines_format(running, names);
    add(engines, "engines=%s", names);
    if (running && options->source) add(engines, "source");
    if (running & WT_ENGINE_PC && options->pc_period_log2)
        add(engines, "pc-period=%" PRIu64, UINT64_C(1) << clamp(options->pc_period_log2, LEAST_PC_LOG2, MOST_PC_LOG2));
    if (running & (WT_ENGINE_COUNTERS | WT_ENGINE_SCOPES) && !wt_variable("WARPTAPE_METRICS", NULL))
        add_metrics(engines, running & WT_ENGINE_SCOPES);
    if (running != WT_ENGINE_PM) return;
    if (options->pm_interval_us)
        add(engines, "pm-period=%" PRIu64 "us", clamp(options->pm_interval_us, LEAST_PM_US, MOST_PM_US));
    if (*options->pm_metrics || !wt_variable("WARPTAPE_PM_METRICS", NULL))
        add(engines, "pm-metrics=%s", *options->pm_metrics ? options->pm_metrics : "sm__warps_launched.sum");
}
