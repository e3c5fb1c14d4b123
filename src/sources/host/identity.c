#include "sources/host/identity.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/files.h"
#include "sources/host/command_line.h"

enum { COMMAND_BYTES = 16384 };

static const struct {
    const char *key, *variables[7];
} from_launchers[] = {
    {"rank", {"RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID", "JOB_COMPLETION_INDEX"}},
    {"local_rank", {"LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "SLURM_LOCALID"}},
    {"world_size", {"WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_NTASKS"}},
    {"restart", {"TORCHELASTIC_RESTART_COUNT", "SLURM_RESTART_COUNT"}},
    {"timing", {"WARPTAPE_TIMING"}},
    {"pass", {"WARPTAPE_PASS"}},
    {"launch_blocking", {"CUDA_LAUNCH_BLOCKING"}},
};

static const char *first_set(const char *const *variables) {
    for (; *variables; variables++) {
        const char *value = getenv(*variables);
        if (value && *value) return value;
    }
    return "";
}

const char *wt_identity_job(const char *chosen) {
    static const char *const variables[] = {"SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "TORCHELASTIC_RUN_ID", NULL};
    return *chosen ? chosen : first_set(variables);
}

static void describe_own_command(struct wt_command_line *line) {
    char *words = malloc(COMMAND_BYTES);
    const ssize_t size = words ? wt_read_file("/proc/self/cmdline", words, COMMAND_BYTES) : 0;
    for (ssize_t at = 0; at < size; at += (ssize_t)strlen(words + at) + 1) wt_command_line_add(line, words + at);
    free(words);
}

void wt_identity_labels(const char *job, char *const *command,
                        void (*label)(void *context, const char *key, const char *value), void *context) {
    char text[HOST_NAME_MAX + 1] = "";
    label(context, "role", command ? "launcher" : "process");
    label(context, "version", WT_VERSION);
    if (gethostname(text, sizeof text - 1) == 0) label(context, "host", text);
    const struct {
        const char *key;
        uint64_t value;
    } numbers[] = {{"pid", (uint64_t)getpid()}, {"parent_pid", (uint64_t)getppid()}, {"start_ns", wt_wall_ns()}};
    for (size_t i = 0; i < WT_COUNT(numbers); i++) {
        snprintf(text, sizeof text, "%" PRIu64, numbers[i].value);
        label(context, numbers[i].key, text);
    }
    if (*wt_identity_job(job)) label(context, "job", wt_identity_job(job));
    for (size_t i = 0; i < WT_COUNT(from_launchers); i++) {
        const char *value = first_set(from_launchers[i].variables);
        if (*value) label(context, from_launchers[i].key, value);
    }

    struct wt_command_line line = {0};
    if (!command) describe_own_command(&line);
    for (; command && *command && line.text.count < COMMAND_BYTES; command++) wt_command_line_add(&line, *command);
    wt_bytes_append(&line.text, "", 1);
    if (!line.text.failed && line.text.count > 1) label(context, "command", (const char *)line.text.items);
    free(line.text.items);
}
