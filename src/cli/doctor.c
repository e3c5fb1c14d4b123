/* `warptape doctor`: says whether `record` would work here, and what to do about whatever is missing. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/arguments.h"
#include "base/files.h"
#include "base/units.h"
#include "cli/commands.h"
#include "cli/injection.h"
#include "cli/terminal.h"
#include "config/options.h"
#include "config/tools.h"
#include "doctor/render.h"
#include "ring/ring.h"
#include "sources/amd/doctor/examine.h"
#include "sources/amd/smi.h"
#include "sources/nvidia/doctor/examine.h"

#define REINSTALL "install warptape again, with pip or `make install`"

struct options {
    const char *config;
    uint64_t timeout_ns;
    enum wt_color_choice color;
    bool json, help;
};

#define FIELD(member) offsetof(struct options, member)

static const struct wt_argument flags[] = {
    {"--config", "FILE", &wt_value_text, FIELD(config), "the options that `record` will be given"},
    {"--timeout", "TIME", &wt_value_duration, FIELD(timeout_ns), "how long each library may take to answer (30s)"},
    {"--color", "WHEN", &wt_value_color, FIELD(color), "auto, always or never; auto honours NO_COLOR"},
    {"--json", "", NULL, FIELD(json), "for programs"},
    {"--help", "", NULL, FIELD(help), "this text"},
};

static void print_help(void) {
    puts("Usage: warptape doctor [options]\n\n"
         "Lists the driver, the GPUs, the CUPTI that would be used and the permissions,\n"
         "with a remedy for each thing that is missing. It creates no CUDA context.\n"
         "The exit status is 0 if `warptape record` would record GPU work, and else 1.\n");
    wt_arguments_help(stdout, flags, WT_COUNT(flags));
    puts("\nExamples:\n"
         "  warptape doctor\n"
         "  srun --gpus 1 warptape doctor --json | jq .cupti.path");
}

static void check_options(struct wt_check *check, struct wt_options *recording, const char *file) {
    struct wt_error *error = wt_options_load(recording, WT_MODE_RECORD, file);
    if (!file) file = getenv(WT_CONFIG_VARIABLE);
    if (error || (error = wt_options_check(recording)))
        wt_check_set_error(check, WT_CHECK_FAILED, "correct it; `warptape record --help` lists the options", error);
    else if (file && *file)
        wt_check_set(check, WT_CHECK_OK, NULL, "from %s and the WARPTAPE_* variables", file);
    else
        wt_check_set(check, WT_CHECK_OK, NULL, "the defaults, and any WARPTAPE_* variables");
}

static void check_profilers(struct wt_check *check) {
    const char *rival = wt_tool_rival(NULL);
    if (rival)
        wt_check_set(check, WT_CHECK_FAILED,
                     "run one profiler at a time; unset CUDA_INJECTION64_PATH if it is left over",
                     "another profiler has the GPU: %s", rival);
    else if (wt_tool_in(WT_NVTX_VARIABLE) == WT_TOOL_FOREIGN)
        wt_check_set(check, WT_CHECK_LIMITED, "unset NVTX_INJECTION64_PATH to record them",
                     "another tool takes the NVTX ranges: %s", getenv(WT_NVTX_VARIABLE));
    else
        wt_check_set(check, WT_CHECK_OK, NULL, "no other one is in the environment");
}

/* Makes a ring as a job would. A chosen directory that `record` would create is tried at its nearest parent. */
static void check_ring(struct wt_checkup *checkup, const struct wt_options *recording) {
    struct wt_check *check = &checkup->checks[WT_CHECK_RING];
    char place[PATH_MAX];
    memcpy(place, recording->ring_dir, sizeof place);
    while (strlen(place) > 1 && access(place, F_OK) != 0 && errno == ENOENT) wt_path_parent(place);
    struct wt_ring ring;
    struct wt_error *error =
        wt_ring_create(&ring, place, recording->ring_bytes, &(struct wt_destination){.stream = wt_random_id()});
    if (error) {
        wt_check_set_error(check, WT_CHECK_FAILED, "set WARPTAPE_RING_DIR to a local, writable directory with room",
                           error);
        return;
    }
    unlink(ring.path);
    wt_ring_close(&ring);
    wt_path_parent(ring.path);
    wt_path(checkup->ring_directory, "%s", *place ? recording->ring_dir : ring.path);
    wt_check_set(check, WT_CHECK_OK, NULL, "%s has room for one of %s", checkup->ring_directory,
                 wt_format_bytes(recording->ring_bytes).text);
}

static void check_libraries(struct wt_checkup *checkup) {
    static const struct {
        const char *file, *user;
    } others[] = {
        {"libwarptape-watch.so", "`watch`"},
        {"libwarptape-read.so", "reading from C and Python"},
        {"libwarptape-gpufl.so", "the gpufl layer"},
    };
    struct wt_check *check = &checkup->checks[WT_CHECK_LIBRARIES];
    char folder[PATH_MAX], path[PATH_MAX];
    struct wt_error *error = wt_injection_find_library(folder);
    if (error) {
        wt_check_set_error(check, WT_CHECK_FAILED, REINSTALL, error);
        return;
    }
    wt_path(checkup->library_path, "%s", folder);
    wt_path_parent(folder);
    wt_check_set(check, WT_CHECK_OK, NULL, "in %s", folder);
    for (size_t i = 0; check->state == WT_CHECK_OK && i < WT_COUNT(others); i++)
        if (!wt_path(path, "%s/%s", folder, others[i].file) || access(path, R_OK) != 0)
            wt_check_set(check, WT_CHECK_LIMITED, REINSTALL, "%s, which %s needs, is missing from %s", others[i].file,
                         others[i].user, folder);
}

static void examine(struct wt_checkup *checkup, const struct options *options) {
    static struct wt_options recording;
    wt_checkup_init(checkup);
    checkup->supports_amd = wt_amd_is_built;
    checkup->visible_devices = getenv("CUDA_VISIBLE_DEVICES");
    check_options(&checkup->checks[WT_CHECK_OPTIONS], &recording, options->config);
    check_profilers(&checkup->checks[WT_CHECK_PROFILERS]);
    check_libraries(checkup);
    if (checkup->checks[WT_CHECK_OPTIONS].state == WT_CHECK_OK)
        check_ring(checkup, &recording);
    else
        wt_check_set(&checkup->checks[WT_CHECK_RING], WT_CHECK_SKIPPED, NULL, "its place and size are options");
    wt_checkup_find_python(checkup);
    const struct wt_examination *const isolated[] = {&wt_examine_driver, &wt_examine_cupti, &wt_examine_nvml,
                                                     &wt_examine_amd, &wt_examine_python};
    for (size_t i = 0; i < WT_COUNT(isolated); i++)
        wt_checkup_isolate(checkup, isolated[i], recording.cupti, options->timeout_ns);
    wt_examine_permissions(checkup, "");
}

int wt_command_doctor(int argc, char **argv) {
    static struct wt_checkup checkup;
    struct options options = {.timeout_ns = 30 * WT_SECOND};
    const char *operand;
    struct wt_error *error = wt_arguments_parse(argc, argv, flags, WT_COUNT(flags), &options, &operand);
    if (error) return wt_terminal_fail(error);
    if (options.help) {
        print_help();
        return 0;
    }
    for (int i = 1; i < argc; i++)
        if (argv[i] == operand)
            return wt_terminal_fail(wt_error_new(WT_ERROR_USAGE, "doctor takes only options, not '%s'", operand));
    if (!options.timeout_ns) return wt_terminal_fail(wt_error_new(WT_ERROR_USAGE, "--timeout must be above 0"));
    examine(&checkup, &options);
    signal(SIGPIPE, SIG_IGN);
    if (options.json)
        wt_render_checkup_json(stdout, &checkup);
    else
        error = wt_render_checkup(stdout, &checkup,
                                  &(struct wt_page_options){wt_terminal_width(), 0, wt_terminal_color(options.color)});
    if (error || (error = wt_terminal_finish())) return wt_terminal_fail(error);
    return wt_checkup_passed(&checkup) ? 0 : WT_EXIT_FAILED;
}
