#include "sources/nvidia/engines/perf.h"

#include <link.h>

#include "base/files.h"
#include "base/library.h"

struct wt_perf wt_perf;

enum {
    PC = WT_ENGINE_PC,
    SASS = WT_ENGINE_SASS,
    PM = WT_ENGINE_PM,
    RANGE = WT_ENGINE_COUNTERS | WT_ENGINE_SCOPES,
    HOST = RANGE | PM,
    ANY = PC | SASS | HOST,
};

#define IMPORT(name, engines) {{"cupti" #name, offsetof(struct wt_perf, name), false}, engines},
static const struct {
    struct wt_import import;
    unsigned engines;
} imports[] = {WT_PERF_FUNCTIONS(IMPORT)};

/* CUPTI asks for these by name, and would get another version's or none. */
static void load_perfworks(void *cupti) {
    static const char *const names[] = {"libnvperf_host.so", "libnvperf_target.so"};
    const struct link_map *map;
    char folder[PATH_MAX], path[PATH_MAX];
    if (dlinfo(cupti, RTLD_DI_LINKMAP, &map) != 0 || !wt_path(folder, "%s", map->l_name)) return;
    wt_path_parent(folder);
    for (size_t i = 0; i < WT_COUNT(names); i++)
        if (wt_path(path, "%s/%s", folder, names[i])) dlopen(path, RTLD_LAZY | RTLD_LOCAL);
}

unsigned wt_perf_bind(void *cupti) {
    unsigned engines = ANY;
    load_perfworks(cupti);
    for (size_t i = 0; i < WT_COUNT(imports); i++)
        if (wt_library_import(cupti, &imports[i].import, 1, &wt_perf)) engines &= ~imports[i].engines;
    return engines;
}
