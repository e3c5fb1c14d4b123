/* The targets, and the inputs that each starts from. */
#ifndef WT_TESTS_FUZZ_TARGETS_H
#define WT_TESTS_FUZZ_TARGETS_H

#include "harness.h"

fuzz_target fuzz_segment, fuzz_report, fuzz_export, fuzz_view, fuzz_ring, fuzz_pulse, fuzz_control, fuzz_json,
    fuzz_kineto, fuzz_gpufl, fuzz_config, fuzz_gpufl_options, fuzz_budgets, fuzz_values, fuzz_names, fuzz_collector,
    fuzz_replies, fuzz_shelf, fuzz_clickhouse, fuzz_proc, fuzz_symbols, fuzz_memory, fuzz_binary, fuzz_lines, fuzz_sass,
    fuzz_connections, fuzz_client, fuzz_errand, fuzz_outbox, fuzz_processes, fuzz_threads, fuzz_arguments, fuzz_reach;

/* Appends the input that stands for a fixture. */
typedef void fuzz_deriver(const char *path, struct wt_bytes *out);
fuzz_deriver fuzz_derive_segment;

struct fuzz_entry {
    const char *name;
    fuzz_target *target;
    unsigned rounds;   /* mutations in a brief run */
    const char *seeds; /* a glob in tests/, of inputs as they are */
    const char *fixtures;
    fuzz_deriver *derive;
};

/* Takes "--target=NAME". Without one it prints all names, and exits. */
const struct fuzz_entry *fuzz_choose(const char *argument);

struct fuzz_seeds {
    WT_ARRAY(struct wt_bytes) list;
};

void fuzz_seeds_init(struct fuzz_seeds *seeds, const struct fuzz_entry *entry);
void fuzz_seeds_deinit(struct fuzz_seeds *seeds);

#endif
