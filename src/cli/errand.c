/* `warptape errand TASK`, which a job or its launcher starts to talk to a server. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/detach.h"
#include "fleet/errands.h"

static const struct {
    const char *name;
    wt_errand_task *run;
    bool outlasts_the_job;
} tasks[] = {
    {"config", wt_errand_config, false},
    {"gpufl-config", wt_errand_gpufl_config, false},
    {"gpufl-upload", wt_errand_gpufl_upload, false},
    {"gpufl-trace", wt_errand_gpufl_trace, false},
    {"gpufl-follow", wt_errand_gpufl_follow, true},
};

int wt_command_errand(int argc, char **argv) {
    struct wt_bytes request = {0}, answer = {0};
    size_t task = 0;
    while (argc == 2 && task < WT_COUNT(tasks) && strcmp(argv[1], tasks[task].name) != 0) task++;
    const bool asked = argc == 2 && task < WT_COUNT(tasks) && wt_errand_receive(&request);
    if (asked) {
        wt_detach_descriptors(STDOUT_FILENO);
        wt_detach_signals();
        if (!tasks[task].outlasts_the_job) signal(SIGTERM, SIG_DFL);
        wt_errand_reply(tasks[task].run(&request, &answer), &answer);
    }
    free(request.items);
    free(answer.items);
    return asked ? 0 : wt_command_fail(wt_error_new(WT_ERROR_USAGE, "`errand` is started by warptape itself"));
}
