/* profiled_scenes DIR: writes the tapes DIR/before and DIR/after, for the commands that show profiles.
 *
 * Their cubins are real, and their figures are made up. */
#include <string.h>

#include "config/metrics.h"
#include "stored_files.h"

#define BOTH(before, after) (scene->is_after ? (after) : (before))

struct scene {
    struct fixture *f;
    bool is_after;
    uint64_t now_ns, number, file, function; /* the last three are of the latest launch */
};

static uint64_t bits_of(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static uint64_t metric_name(const struct scene *scene, const char *key) {
    return string(scene->f, wt_known_metric_find(key) ? wt_known_metric_find(key)->name : key);
}

static void launch(struct scene *scene, uint64_t file, const char *symbol, uint64_t ms) {
    add_launch(scene->f, symbol, 0, scene->now_ns, ms * WT_MS);
    scene->now_ns += ms * WT_MS;
    scene->number++;
    scene->file = file;
    scene->function = string(scene->f, symbol);
}

static void value(const struct scene *scene, const char *key, double number) {
    ADD(scene->f, METRIC, wt_metric_value, scene->now_ns, scene->number, metric_name(scene, key), bits_of(number));
}

static void sample(const struct scene *scene, uint64_t offset, const char *reason, uint64_t samples) {
    ADD(scene->f, PC_SAMPLE, wt_pc_sample, scene->now_ns, 0, 0, scene->file, scene->function, offset,
        string(scene->f, reason), samples, samples);
}

/* The latest launch, which takes 100 ms. Its first `instructions` run 1,000 times, and the one at 0x50 takes `waste`
 * times the ideal sectors. */
static void measure(struct scene *scene, uint64_t instructions, uint64_t waste) {
    for (uint64_t offset = 0; offset < 16 * instructions; offset += 16) {
        const uint64_t ideal = offset == 0x50 ? 400000000 : 0;
        ADD(scene->f, INSTRUCTION, wt_instruction_counts, scene->now_ns, scene->number, scene->file, scene->function,
            offset, 1000, 16000, 16000, .global_sectors = waste * ideal, .ideal_global_sectors = ideal);
    }
    const char *symbol = strdupa(wt_dictionary_string(&scene->f->builder.dictionary, scene->function));
    ADD(scene->f, MEASUREMENT, wt_measurement, scene->now_ns, 100 * WT_MS, scene->number, 0, scene->f->correlation, 1,
        0, shape(scene->f, symbol), 0, WT_METHOD_REPLAY, .passes = 16);
    scene->now_ns += 100 * WT_MS;
}

/* Uncoalesced before, and mended after. Of its sources, only the header is stored, with markup in line 2. */
static void run_first(struct scene *scene) {
    static const struct {
        const char *key;
        double values[2];
    } counters[] = {
        {"duration_ns", {4e7, 4e7}},
        {"sm_clock_hz", {1e9, 1e9}},
        {"sm_throughput_percent", {10, 10.9}},
        {"memory_throughput_percent", {90, 90}},
        {"dram_throughput_percent", {20, 90}},
        {"dram_read_bytes", {3e10, 3e10}},
        {"dram_written_bytes", {1e10, 1e10}},
        {"dram_peak_bytes_per_s", {4e12, 4e12}},
        {"fp32_add", {0, 0}},
        {"fp32_mul", {0, 0}},
        {"fp32_fma", {2e10, 2e10}},
        {"fp32_peak_fma_per_cycle", {32768, 32768}},
        {"load_requests", {1000, 1000}},
        {"load_sectors", {32000, 4000}},
        {"load_efficiency_percent", {12.5, 100}},
    };
    struct wt_bytes header = read_sample("lines.h");
    memcpy(memmem(header.items, header.count, "return p[i] * 2.0f;", 19), "</script><img>\x1b[2J;", 19);
    add_file(scene->f, header, "/tmp/lines/lines.h");
    launch(scene, add_file(scene->f, read_sample("lines.cubin"), NULL), "first", 40);
    for (size_t i = 0; i < WT_COUNT(counters); i++) value(scene, counters[i].key, counters[i].values[scene->is_after]);
    sample(scene, 0x70, "long_scoreboard", BOTH(900, 500));
    sample(scene, 0x10, "wait", BOTH(100, 500));
    measure(scene, 12, BOTH(8, 1));
}

static void run_builds(struct scene *scene) {
    const uint64_t file = add_file(scene->f, read_sample(BOTH("before.cubin", "after.cubin")), NULL);
    launch(scene, file, "sum", 4);
    /* A fault that only counters show, which the second lacks. */
    if (!scene->is_after) {
        value(scene, "sm_throughput_percent", 10);
        value(scene, "occupancy_percent", 10);
    }
    measure(scene, 8, 1);
    /* Too few samples to tell 70% from 40%. */
    launch(scene, file, "_Z6steadyPi", 3);
    sample(scene, 0, "wait", BOTH(7, 4));
    sample(scene, 0, "drain", BOTH(3, 6));
    launch(scene, file, BOTH("_Z6hungryPf", "_Z6hungryPfi"), 2);
    sample(scene, 0, "wait", 5);
    launch(scene, file, BOTH("_Z7removedPi", "_Z5addedPi"), 1);
    sample(scene, 0, "wait", 5);
}

/* Both have GPM's figures, and the first has PM samples too. */
static void sample_over_time(const struct scene *scene) {
    for (uint64_t i = 0; i < 4; i++) {
        const uint64_t time_ns = T0 + i * 10 * WT_MS;
        ADD(scene->f, GPU_SAMPLE, wt_gpu_sample, time_ns, .sm_activity_percent = 11, .dram_activity_percent = 12);
        if (scene->is_after) continue;
        ADD(scene->f, PM_SAMPLE, wt_pm_sample, time_ns, WT_MS, 0, metric_name(scene, "sm_active_percent"),
            bits_of(70.5 + (double)i));
        ADD(scene->f, PM_SAMPLE, wt_pm_sample, time_ns, WT_MS, 0, metric_name(scene, "lts__t_requests.sum"),
            bits_of(5));
    }
}

int main(int argc, char **argv) {
    static struct fixture fixtures[2];
    for (int side = 0; argc == 2 && side < 2; side++) {
        struct fixture *f = &fixtures[side];
        struct scene scene = {.f = f, .is_after = side, .now_ns = T0};
        if (!wt_path(f->directory, "%s/%s", argv[1], side ? "after" : "before") || !wt_make_directories(f->directory))
            return 1;
        begin_stream(f, 1, 100);
        add_label(f, "engines", "pc,counters,sass");
        add_label(f, "cache", "warm");
        add_label(f, "capture", "kernels,calls");
        add_device(f, 0, "GPU-1");
        run_first(&scene);
        run_builds(&scene);
        sample_over_time(&scene);
        end_stream(f, scene.now_ns, WT_ENDING_EXIT);
    }
    return argc != 2;
}
