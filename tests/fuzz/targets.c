#include "targets.h"

#include <glob.h>

#include "rows.h"

#define SEEDS(folder) "fuzz/seeds/" folder "/*"
#define TAPES                                                                                                          \
    "{recorded/{findings-[a-s]*,findings-tiny_copies,findings-torch-needless_sync,profile-fixed},released/*-tape}"

static const struct fuzz_entry entries[] = {
    {"segment", fuzz_segment, 200, NULL, "{recorded/findings-healthy,released/watched-tape}/*/*1.wts",
     fuzz_derive_segment},
    {"report", fuzz_report, 72, SEEDS("rows"), TAPES, fuzz_rows_of},
    {"export", fuzz_export, 32, SEEDS("rows"), "recorded/{findings-healthy_graph,profile-fixed}", fuzz_rows_of},
    {"view", fuzz_view, 24, SEEDS("rows"), "recorded/{findings-healthy_graph,profile-fixed}", fuzz_rows_of},
    {"ring", fuzz_ring, 100, SEEDS("ring"), NULL, NULL},
    {"pulse", fuzz_pulse, 200, SEEDS("pulse"), NULL, NULL},
    {"control", fuzz_control, 200, SEEDS("control"), NULL, NULL},
    {"json", fuzz_json, 300, SEEDS("json"), NULL, NULL},
    {"kineto", fuzz_kineto, 100, SEEDS("kineto"), NULL, NULL},
    {"gpufl", fuzz_gpufl, 60, SEEDS("gpufl"), NULL, NULL},
    {"config", fuzz_config, 300, SEEDS("config"), NULL, NULL},
    {"gpufl_options", fuzz_gpufl_options, 300, SEEDS("gpufl_options"), NULL, NULL},
    {"budgets", fuzz_budgets, 100, SEEDS("budgets"), NULL, NULL},
    {"values", fuzz_values, 300, SEEDS("values"), NULL, NULL},
    {"names", fuzz_names, 300, SEEDS("names"), NULL, NULL},
    {"arguments", fuzz_arguments, 200, SEEDS("arguments"), NULL, NULL},
    {"connections", fuzz_connections, 150, SEEDS("connections"), NULL, NULL},
    {"collector", fuzz_collector, 100, SEEDS("collector"), NULL, NULL},
    {"client", fuzz_client, 200, SEEDS("client"), NULL, NULL},
    {"replies", fuzz_replies, 150, SEEDS("replies"), NULL, NULL},
    {"errand", fuzz_errand, 200, SEEDS("errand"), NULL, NULL},
    {"outbox", fuzz_outbox, 50, SEEDS("outbox"), NULL, NULL},
    {"shelf", fuzz_shelf, 100, SEEDS("shelf"), NULL, NULL},
    {"clickhouse", fuzz_clickhouse, 200, SEEDS("clickhouse"), NULL, NULL},
    {"proc", fuzz_proc, 200, SEEDS("proc"), NULL, NULL},
    {"processes", fuzz_processes, 60, SEEDS("processes"), NULL, NULL},
    {"threads", fuzz_threads, 60, SEEDS("threads"), NULL, NULL},
    {"symbols", fuzz_symbols, 300, "binaries/abi7-sm_80.cubin", NULL, NULL},
    {"memory", fuzz_memory, 200, SEEDS("memory"), NULL, NULL},
    {"binary", fuzz_binary, 1200, "binaries/{abi*.cubin,after.cubin,*.fatbin,kernels.ar,kernels.ptx}", NULL, NULL},
    {"lines", fuzz_lines, 300, "binaries/lines*.cubin", NULL, NULL},
    {"reach", fuzz_reach, 200, SEEDS("reach"), "binaries/abi7-sm_80.cubin", NULL},
    {"sass", fuzz_sass, 1000, "{sass/*.txt," SEEDS("sass") "}", NULL, NULL},
};

/* No input is larger than a megabyte, so this much is a size that was believed. */
__attribute__((visibility("default"))) const char *__asan_default_options(void);
const char *__asan_default_options(void) { return "max_allocation_size_mb=1024:handle_abort=1"; }

const struct fuzz_entry *fuzz_choose(const char *argument) {
    static const char flag[] = "--target=";
    for (const struct fuzz_entry *entry = entries; entry < entries + WT_COUNT(entries); entry++) {
        if (!argument)
            puts(entry->name);
        else if (strncmp(argument, flag, strlen(flag)) == 0 && strcmp(argument + strlen(flag), entry->name) == 0)
            return entry;
    }
    if (argument) fprintf(stderr, "fuzz: %s names no target; without arguments, it lists them\n", argument);
    exit(argument ? 2 : 0);
}

static void add_seeds(struct fuzz_seeds *seeds, const char *pattern, fuzz_deriver *derive) {
    char whole[PATH_MAX];
    glob_t found;
    if (!pattern) return;
    FUZZ_CHECK(wt_path(whole, TESTS_FOLDER "/%s", pattern) && glob(whole, GLOB_BRACE, NULL, &found) == 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        struct wt_bytes seed = {0};
        if (derive)
            derive(found.gl_pathv[i], &seed);
        else
            FUZZ_CHECK(wt_read_whole(found.gl_pathv[i], &seed));
        FUZZ_CHECK(seed.count && !seed.failed && WT_PUSH(&seeds->list, seed));
    }
    globfree(&found);
}

void fuzz_seeds_init(struct fuzz_seeds *seeds, const struct fuzz_entry *entry) {
    *seeds = (struct fuzz_seeds){0};
    add_seeds(seeds, entry->seeds, NULL);
    add_seeds(seeds, entry->fixtures, entry->derive);
}

void fuzz_seeds_deinit(struct fuzz_seeds *seeds) {
    for (size_t i = 0; i < seeds->list.count; i++) free(seeds->list.items[i].items);
    free(seeds->list.items);
}
