#include "sources/nvidia/engines/choice.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/map.h"
#include "recorder/session.h"
#include "sources/nvidia/engines/ledger.h"
#include "sources/nvidia/engines/results.h"
#include "sources/nvidia/engines/traced_times.h"

enum { MAX_CANDIDATES = 2048, LEAST_QUIET_LAUNCHES = 8 };
/* A small program has all its kernels measured. After these, only those that count. */
enum { FIRST_CHOSEN = 10 };
/* Below this in all, a kernel is only measured if it is the first. A program begins with many such. */
#define LEAST_NS 40e3
/* Shares of the GPU's time. */
#define NOTICEABLE 0.001
#define WORTH_COVERING 0.005
#define LARGE 0.03
#define UNCOVERED 0.06
#define REVISION_PERIOD_NS (10 * WT_MS)

static struct {
    struct wt_map candidates; /* key -> address */
    uint64_t chosen, revised_ns, seen;
    double total_ns, covered_ns;
} choice;

static struct wt_candidate *find(uint64_t key) {
    const uint64_t address = wt_map_get(&choice.candidates, key);
    return address == WT_ABSENT ? NULL : (struct wt_candidate *)address;
}

static struct wt_candidate *add(uint64_t key, const char *name, uint32_t device) {
    if (choice.candidates.count == MAX_CANDIDATES) {
        wt_results_note("kernels or scopes beyond the first %d were not considered; choose with --kernel or --scope",
                        MAX_CANDIDATES);
        return NULL;
    }
    struct wt_candidate *candidate = calloc(1, sizeof *candidate + strlen(name) + 1);
    if (!candidate || !wt_map_put(&choice.candidates, key, (uintptr_t)candidate)) {
        free(candidate);
        return NULL;
    }
    memcpy(candidate->name, name, strlen(name) + 1);
    candidate->device = device;
    return candidate;
}

static bool is_named(const char *name) {
    const char *list = wt_session_options()->kernel;
    if (!*list) return true;
    for (char word[512]; wt_list_next(&list, word, sizeof word);)
        if (strstr(name, word) || fnmatch(word, name, 0) == 0) return true;
    return false;
}

static struct wt_candidate *count(struct wt_candidate *candidate) {
    if (!candidate) return NULL;
    choice.seen++;
    if (candidate->launches)
        candidate->longest_gap = wt_max(candidate->longest_gap, choice.seen - candidate->last_seen);
    candidate->last_seen = choice.seen;
    choice.total_ns += (double)candidate->duration_ns;
    if (candidate->chosen) choice.covered_ns += (double)candidate->duration_ns;
    return ++candidate->launches > wt_session_options()->skip && !candidate->closed ? candidate : NULL;
}

/* They wait for other processes, and are not even timed. */
static bool communicates(const char *name) { return strstr(name, "nccl") || strstr(name, "nvshmem"); }

struct wt_candidate *wt_choice_see_launch(const struct wt_launch *launch, uint32_t device) {
    const CUlaunchConfig *config = &launch->config;
    const uint64_t identity[] = {(uintptr_t)launch->function,
                                 (uintptr_t)launch->name,
                                 device,
                                 config->gridDimX,
                                 config->gridDimY,
                                 config->gridDimZ,
                                 config->blockDimX,
                                 config->blockDimY,
                                 config->blockDimZ,
                                 config->sharedMemBytes};
    const uint64_t key = wt_hash_bytes(identity, sizeof identity);
    struct wt_candidate *candidate = find(key);
    if (candidate) return count(candidate);
    if (communicates(launch->name)) wt_ledger_forbid_replay("the process communicates with others");
    if (!is_named(launch->name) || !(candidate = add(key, launch->name, device))) return NULL;
    memset(&candidate->shape, 0xff, sizeof candidate->shape);
    candidate->shape.grid_x = config->gridDimX;
    candidate->shape.grid_y = config->gridDimY;
    candidate->shape.grid_z = config->gridDimZ;
    candidate->shape.block_x = config->blockDimX;
    candidate->shape.block_y = config->blockDimY;
    candidate->shape.block_z = config->blockDimZ;
    candidate->shape.dynamic_shared_bytes = config->sharedMemBytes;
    candidate->traced_key = wt_traced_times_key(launch->name, &candidate->shape);
    if (communicates(launch->name)) wt_choice_close(candidate, "it communicates");
    return count(candidate);
}

static bool choose(struct wt_candidate *candidate) {
    if (candidate->chosen) return true;
    if (choice.chosen == wt_session_options()->max_kernels) {
        wt_results_note("more kernels or scopes mattered than were measured; raise --max-kernels");
        return false;
    }
    choice.chosen++;
    choice.covered_ns += (double)candidate->launches * (double)candidate->duration_ns;
    return candidate->chosen = true;
}

struct wt_candidate *wt_choice_see_scope(const char *name, uint32_t device) {
    const char *pattern = wt_session_options()->counter_scope;
    if (*pattern && strcmp(pattern, name) != 0 && fnmatch(pattern, name, 0) != 0) return NULL;
    const uint64_t key = wt_hash_bytes(name, strlen(name)) + device;
    struct wt_candidate *candidate = find(key);
    if (!candidate && (candidate = add(key, name, device))) candidate->is_scope = true;
    return count(candidate) && choose(candidate) ? candidate : NULL;
}

bool wt_choice_has_gone_quiet(const struct wt_candidate *candidate) {
    return choice.seen - candidate->last_seen > 2 * candidate->longest_gap + LEAST_QUIET_LAUNCHES;
}

void wt_choice_set_duration(struct wt_candidate *candidate, uint64_t duration_ns) {
    if (candidate->duration_ns) return;
    candidate->duration_ns = wt_max(duration_ns, 1);
    choice.total_ns += (double)candidate->launches * (double)candidate->duration_ns;
}

/* A first launch can be untypical, and timing it from the host is rough. */
static void revise(void) {
    if (wt_monotonic_ns() - choice.revised_ns < REVISION_PERIOD_NS) return;
    choice.revised_ns = wt_monotonic_ns();
    choice.total_ns = choice.covered_ns = 0;
    uint64_t key, address;
    for (size_t at = 0; wt_map_next(&choice.candidates, &at, &key, &address);) {
        struct wt_candidate *candidate = (struct wt_candidate *)address;
        const uint64_t traced_ns = candidate->duration_ns ? wt_traced_times_mean(candidate->traced_key) : 0;
        if (traced_ns) candidate->duration_ns = traced_ns;
        const double own_ns = (double)candidate->launches * (double)candidate->duration_ns;
        choice.total_ns += own_ns;
        if (candidate->chosen) choice.covered_ns += own_ns;
    }
}

bool wt_choice_matters(struct wt_candidate *candidate) {
    revise();
    const double own_ns = (double)candidate->launches * (double)candidate->duration_ns;
    const double enough = choice.chosen < FIRST_CHOSEN                            ? NOTICEABLE
                          : choice.covered_ns < (1 - UNCOVERED) * choice.total_ns ? WORTH_COVERING
                                                                                  : LARGE;
    const bool counts = own_ns >= enough * choice.total_ns && (own_ns >= LEAST_NS || !choice.chosen);
    return (counts || candidate->chosen || *wt_session_options()->kernel) && choose(candidate);
}

void wt_choice_conclude(struct wt_candidate *candidate, struct wt_measurement *measurement) {
    const uint64_t name = wt_results_string(candidate->name);
    candidate->shape.name = name;
    measurement->duration_ns = wt_max(wt_wall_ns(), measurement->start_ns) - measurement->start_ns;
    measurement->shape = candidate->is_scope ? 0 : wt_parcel_shape(wt_results_parcel(), &candidate->shape);
    measurement->range = candidate->is_scope ? name : 0;
    measurement->reason = measurement->method == WT_METHOD_REPLAY ? 0 : wt_results_string(candidate->obstacle);
    if (measurement->method == WT_METHOD_NONE) measurement->thread = measurement->correlation = WT_ABSENT;
    wt_results_add(WT_KIND_MEASUREMENT, measurement);
    wt_results_send();
    candidate->measured++;
    candidate->closed = measurement->method == WT_METHOD_NONE || candidate->measured == wt_session_options()->count;
}

void wt_choice_close(struct wt_candidate *candidate, const char *obstacle) {
    struct wt_measurement measurement = wt_results_measurement(candidate->device, WT_METHOD_NONE);
    if (obstacle) candidate->obstacle = obstacle;
    wt_choice_conclude(candidate, &measurement);
}

void wt_choice_end(void) {
    uint64_t key, address;
    for (size_t at = 0; wt_map_next(&choice.candidates, &at, &key, &address);) {
        struct wt_candidate *candidate = (struct wt_candidate *)address;
        if (candidate->chosen && !candidate->measured) {
            if (candidate->obstacle)
                wt_results_note("some kernels were launched too seldom to be measured without replay, which is not "
                                "safe for them: %s",
                                candidate->obstacle);
            wt_choice_close(candidate, NULL);
        }
        free(candidate);
    }
    wt_map_deinit(&choice.candidates);
    choice.chosen = 0;
    choice.total_ns = choice.covered_ns = 0;
}
