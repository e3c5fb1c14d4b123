#include "doctor/render.h"

#include <inttypes.h>
#include <string.h>

#include "render/json.h"
#include "render/sheet.h"

enum { SCHEMA = 1 };

static const struct {
    const char *key, *label;
} names[WT_CHECK_COUNT] = {
    [WT_CHECK_DRIVER] = {"driver", "driver"},
    [WT_CHECK_GPUS] = {"gpus", "GPUs"},
    [WT_CHECK_CUPTI] = {"cupti", "CUPTI"},
    [WT_CHECK_NVML] = {"nvml", "NVML"},
    [WT_CHECK_DEVICE_NODES] = {"device_nodes", "device nodes"},
    [WT_CHECK_COUNTERS] = {"counters", "counters"},
    [WT_CHECK_PROFILERS] = {"profilers", "profilers"},
    [WT_CHECK_OPTIONS] = {"options", "options"},
    [WT_CHECK_RING] = {"ring", "ring"},
    [WT_CHECK_LIBRARIES] = {"libraries", "libraries"},
    [WT_CHECK_PYTHON] = {"python", "Python"},
    [WT_CHECK_AMD] = {"amd", "AMD"},
};

/* In the order of the page, which ends with what matters most. */
static const struct group {
    enum wt_check_state state;
    const char *key, *title, *remark;
} groups[] = {
    {WT_CHECK_OK, "ok", "In order", ""},
    {WT_CHECK_SKIPPED, "skipped", "Not checked", ""},
    {WT_CHECK_LIMITED, "limited", "Limited", "`record` works without these"},
    {WT_CHECK_FAILED, "failed", "Missing", "`record` needs these"},
};

/* Empty if either is absent. */
static struct wt_figure dotted(uint64_t major, uint64_t minor) {
    struct wt_figure figure = {""};
    if (major != WT_ABSENT && minor != WT_ABSENT)
        snprintf(figure.text, sizeof figure.text, "%" PRIu64 ".%" PRIu64, major, minor);
    return figure;
}

static struct wt_figure release(uint64_t cuda) {
    return dotted(cuda == WT_ABSENT ? WT_ABSENT : cuda / 1000, cuda % 1000 / 10);
}

static void show_gpus(struct wt_sheet *sheet, const struct wt_checkup *checkup) {
    for (size_t i = 0; i < checkup->gpu_count; i++) {
        const struct wt_checkup_gpu *gpu = &checkup->gpus[i];
        const struct wt_figure capability = dotted(gpu->compute_major, gpu->compute_minor);
        wt_sheet_item(sheet, "%zu: %s", i, *gpu->name ? gpu->name : "no name");
        if (gpu->memory_bytes != WT_ABSENT) wt_sheet_item(sheet, "%s", wt_format_bytes(gpu->memory_bytes).text);
        if (*capability.text) wt_sheet_item(sheet, "compute capability %s", capability.text);
        if (gpu->is_mig_instance == 1) wt_sheet_item(sheet, "a MIG instance");
        wt_sheet_say_list(sheet, WT_PLAIN, "");
    }
}

static void show_group(struct wt_sheet *sheet, const struct wt_checkup *checkup, const struct group *group) {
    bool begun = false;
    for (size_t i = 0; i < WT_CHECK_COUNT; i++) {
        const struct wt_check *check = &checkup->checks[i];
        if (check->state != group->state) continue;
        if (!begun) wt_sheet_section(sheet, group->title, "%s", group->remark);
        begun = true;
        wt_sheet_say(sheet, *check->remedy ? WT_WARNING : WT_PLAIN, names[i].label, "%s", check->found);
        if (i == WT_CHECK_GPUS) show_gpus(sheet, checkup);
        if (*check->remedy) wt_sheet_say(sheet, WT_ACCENT, "", "Remedy: %s", check->remedy);
    }
}

struct wt_error *wt_render_checkup(FILE *out, const struct wt_checkup *checkup, const struct wt_page_options *options) {
    struct wt_sheet sheet = wt_sheet_begin(out, options);
    fputs("warptape " WT_VERSION "\n", out);
    for (size_t i = 0; i < WT_COUNT(groups); i++) show_group(&sheet, checkup, &groups[i]);
    wt_sheet_section(&sheet, wt_checkup_passed(checkup) ? "Ready to record." : "GPU work cannot be recorded.", "%s",
                     "");
    return wt_sheet_end(&sheet);
}

static void put_text(struct wt_json *json, const char *key, const char *text) {
    wt_json_text(json, key, *text ? text : NULL);
}

static void put_checks(struct wt_json *json, const struct wt_checkup *checkup) {
    wt_json_open(json, "checks", '{');
    for (size_t i = 0; i < WT_CHECK_COUNT; i++) {
        const struct wt_check *check = &checkup->checks[i];
        wt_json_open(json, names[i].key, '{');
        for (size_t group = 0; group < WT_COUNT(groups); group++)
            if (groups[group].state == check->state) wt_json_text(json, "state", groups[group].key);
        put_text(json, "found", check->found);
        put_text(json, "remedy", check->remedy);
        wt_json_close(json, '}');
    }
    wt_json_close(json, '}');
}

static void put_gpus(struct wt_json *json, const struct wt_checkup *checkup) {
    wt_json_open(json, "gpus", '[');
    for (size_t i = 0; i < checkup->gpu_count; i++) {
        const struct wt_checkup_gpu *gpu = &checkup->gpus[i];
        wt_json_open(json, NULL, '{');
        wt_json_integer(json, "device", i);
        put_text(json, "name", gpu->name);
        put_text(json, "uuid", gpu->uuid);
        wt_json_integer(json, "memory_bytes", gpu->memory_bytes);
        put_text(json, "compute_capability", dotted(gpu->compute_major, gpu->compute_minor).text);
        if (gpu->is_mig_instance != WT_ABSENT) wt_json_boolean(json, "mig", gpu->is_mig_instance);
        wt_json_close(json, '}');
    }
    wt_json_close(json, ']');
}

void wt_render_checkup_json(FILE *out, const struct wt_checkup *checkup) {
    struct wt_json json = {.out = out};
    wt_json_open(&json, NULL, '{');
    wt_json_integer(&json, "schema", SCHEMA);
    wt_json_text(&json, "version", WT_VERSION);
    wt_json_boolean(&json, "ready", wt_checkup_passed(checkup));
    put_checks(&json, checkup);
    wt_json_open(&json, "driver", '{');
    put_text(&json, "path", checkup->driver_path);
    put_text(&json, "release", checkup->driver_release);
    put_text(&json, "cuda", release(checkup->driver_cuda).text);
    wt_json_close(&json, '}');
    put_gpus(&json, checkup);
    wt_json_text(&json, "visible_devices", checkup->visible_devices);
    wt_json_open(&json, "cupti", '{');
    put_text(&json, "path", checkup->cupti_path);
    wt_json_integer(&json, "version", checkup->cupti_version);
    put_text(&json, "cuda", release(checkup->cupti_cuda).text);
    wt_json_close(&json, '}');
    wt_json_boolean(&json, "supports_amd", checkup->supports_amd);
    put_text(&json, "ring_directory", checkup->ring_directory);
    put_text(&json, "library", checkup->library_path);
    put_text(&json, "python", checkup->python_path);
    put_text(&json, "package", checkup->package_path);
    wt_json_close(&json, '}');
}
