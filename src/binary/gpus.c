#include "binary/gpus.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/map.h"
#include "base/sums.h"

enum { WARP_THREADS = 32, REGISTERS_PER_SM = 65536, MOST_BLOCK_THREADS = 1024 };
enum { FIRST_CC_TO_RESERVE = 80, FIRST_CC_TO_COUNT_RESERVE = 90, RESERVED_SHARED_BYTES = 1024 };

/* What one multiprocessor holds. Barriers limit blocks from sm_90 on. */
static const struct gpu {
    uint32_t cc, threads, blocks, shared_kib, barriers;
    const char *models; /* globs, for a name in capitals without spaces */
} gpus[] = {
    {50, 2048, 32, 64, 0, ""},
    {52, 2048, 32, 96, 0, "M40 M60"},
    {60, 2048, 32, 64, 0, "P100"},
    {61, 2048, 32, 96, 0, "P4 P40 GTX10[5-8]0"},
    {70, 2048, 32, 96, 0, "V100 V100S TITANV"},
    {72, 2048, 32, 96, 0, "XAVIER"},
    {75, 1024, 16, 64, 0, "T4 RTX20[6-8]0 GTX16[56]0"},
    {80, 2048, 32, 164, 0, "A100 A800 A30"},
    {86, 1536, 16, 100, 0, "A2 A10 A10G A16 A40 RTXA[2-6][05]00 RTX30[5-9]0"},
    {87, 1536, 16, 164, 0, "ORIN"},
    {89, 1536, 24, 100, 0, "L4 L20 L40 L40S RTX40[5-9]0"},
    {90, 2048, 32, 228, 64, "H100 H200 H800 H20 GH200"},
    {100, 2048, 32, 228, 64, "B100 B200 GB200"},
    {101, 1536, 24, 228, 24, ""},
    {103, 2048, 32, 228, 64, "B300 GB300"},
    {110, 1536, 24, 228, 24, "THOR"},
    {120, 1536, 24, 100, 24, "RTX50[5-9]0 RTXPRO[2-6][05]00"},
    {121, 1536, 24, 100, 24, "GB10"},
};

static const struct gpu *gpu_of(uint32_t cc) {
    for (size_t i = 0; i < WT_COUNT(gpus); i++)
        if (gpus[i].cc == cc) return &gpus[i];
    return NULL;
}

static bool is_among(const char *models, const char *name) {
    while (*models) {
        char model[24];
        const size_t length = strcspn(models, " ");
        *(char *)mempcpy(model, models, length) = '\0';
        if (fnmatch(model, name, FNM_CASEFOLD) == 0) return true;
        models += length + (models[length] == ' ');
    }
    return false;
}

/* Tries the first word, the first two joined, and so on. */
static uint32_t cc_of_first_words(const char *text) {
    char name[24];
    for (size_t length = 0; *text && length + 1 < sizeof name; text++) {
        if (!isalnum((unsigned char)*text)) continue;
        name[length++] = *text;
        name[length] = '\0';
        for (size_t i = 0; !isalnum((unsigned char)text[1]) && i < WT_COUNT(gpus); i++)
            if (is_among(gpus[i].models, name)) return gpus[i].cc;
    }
    return 0;
}

bool wt_gpu_parse(const char *text, uint32_t *cc) {
    struct wt_arch arch;
    *cc = wt_arch_parse(text, &arch) ? arch.cc : 0;
    for (const char *word = text; !*cc && *word; word++)
        if (word == text || !isalnum((unsigned char)word[-1])) *cc = cc_of_first_words(word);
    return *cc;
}

/* Tegra, for which NVIDIA promises no binary compatibility. */
static bool is_embedded(uint32_t cc) { return cc == 53 || cc == 62 || cc == 72 || cc == 87 || cc == 101 || cc == 110; }

bool wt_gpu_takes(uint32_t cc, const struct wt_image *image) {
    const struct wt_arch arch = image->arch;
    if ((image->kind != WT_IMAGE_CUBIN && image->kind != WT_IMAGE_PTX) || arch.cc > cc) return false;
    if (arch.cc == cc || (image->kind == WT_IMAGE_PTX && !arch.suffix)) return true;
    return arch.suffix != 'a' && arch.cc / 10 == cc / 10 && !is_embedded(cc) && !is_embedded(arch.cc);
}

/* A kernel's best way to run, as the index of the image that gives it. */
struct ways {
    const struct wt_inventory *inventory;
    uint32_t cc;
    struct wt_map image_of_symbol;
    WT_ARRAY(struct wt_kernel_name) kernels;
};

static enum wt_support support_by(const struct ways *ways, size_t index) {
    const struct wt_image *image = ways->inventory->images.items[index].image;
    if (!wt_gpu_takes(ways->cc, image)) return WT_SUPPORT_NONE;
    return image->kind == WT_IMAGE_CUBIN ? WT_SUPPORT_NATIVE : WT_SUPPORT_JIT;
}

static bool offer(struct ways *ways, struct wt_kernel_name kernel, size_t image) {
    const uint64_t best = wt_map_get(&ways->image_of_symbol, (uintptr_t)kernel.symbol);
    /* Linked cubins come first. What they lack, the linker dropped as unused. */
    if (best == WT_ABSENT && ways->inventory->images.items[image].image->linked) return true;
    if (best == WT_ABSENT && !WT_PUSH(&ways->kernels, kernel)) return false;
    if (best != WT_ABSENT && support_by(ways, best) <= support_by(ways, image)) return true;
    return wt_map_put(&ways->image_of_symbol, (uintptr_t)kernel.symbol, image);
}

static bool offer_image(struct ways *ways, size_t index) {
    const struct wt_listed_image *listed = &ways->inventory->images.items[index];
    for (size_t i = 0; i < listed->kernels.count; i++) {
        const struct wt_listed_kernel *kernel = &listed->kernels.items[i];
        if (!offer(ways, (struct wt_kernel_name){kernel->name, kernel->symbol}, index)) return false;
    }
    for (size_t i = 0; i < listed->entries.count; i++)
        if (!offer(ways, listed->entries.items[i], index)) return false;
    return true;
}

static struct wt_error *count_ways(struct wt_compatibility *compatibility, const struct wt_inventory *inventory) {
    struct ways ways = {.inventory = inventory, .cc = compatibility->cc};
    bool fits = true;
    for (size_t i = 0; fits && i < inventory->images.count; i++) fits = offer_image(&ways, i);
    for (size_t i = 0; fits && i < ways.kernels.count; i++) {
        const size_t image = wt_map_get(&ways.image_of_symbol, (uintptr_t)ways.kernels.items[i].symbol);
        const enum wt_support support = support_by(&ways, image);
        compatibility->kernels[support]++;
        if (support == WT_SUPPORT_JIT)
            wt_keep_max(&compatibility->ptx_version, inventory->images.items[image].image->ptx_version);
        if (support == WT_SUPPORT_NONE) fits = WT_PUSH(&compatibility->missing, ways.kernels.items[i]);
    }
    wt_map_deinit(&ways.image_of_symbol);
    free(ways.kernels.items);
    if (!fits) return wt_error_no_memory();
    if (ways.kernels.count) return NULL;
    return wt_error_new(WT_ERROR_NOT_FOUND,
                        "%s has no kernel in a cubin or in PTX; ask about the program that links it",
                        inventory->binary->path);
}

struct wt_error *wt_compatibility_init(struct wt_compatibility *compatibility, const struct wt_inventory *inventory,
                                       uint32_t cc) {
    *compatibility = (struct wt_compatibility){.cc = cc, .ptx_version = WT_ABSENT};
    if (!inventory->query.arches && !inventory->query.kinds) return count_ways(compatibility, inventory);
    /* The driver chooses among all images, whichever are shown. */
    const struct wt_inventory_query query = {.name = inventory->query.name, .entries = true};
    struct wt_error *error = wt_inventory_init(&compatibility->unfiltered, inventory->binary, &query);
    if (!error) error = wt_inventory_check(&compatibility->unfiltered);
    return error ? error : count_ways(compatibility, &compatibility->unfiltered);
}

void wt_compatibility_deinit(struct wt_compatibility *compatibility) {
    free(compatibility->missing.items);
    wt_inventory_deinit(&compatibility->unfiltered);
}

const char *wt_compatibility_verdict(const struct wt_compatibility *compatibility) {
    const size_t *kernels = compatibility->kernels;
    if (!kernels[WT_SUPPORT_NONE]) return kernels[WT_SUPPORT_JIT] ? "jit" : "native";
    return kernels[WT_SUPPORT_NATIVE] || kernels[WT_SUPPORT_JIT] ? "partly" : "none";
}

static uint64_t threads_in(const uint32_t dimensions[3]) {
    return wt_product(wt_product(dimensions[0], dimensions[1]), dimensions[2]);
}

/* The occupancy's own sum adds the reserve. */
static uint64_t own_shared_bytes(const struct wt_listed_kernel *kernel) {
    const bool counts_reserve = kernel->arch.cc >= FIRST_CC_TO_COUNT_RESERVE && !kernel->relocatable;
    return kernel->resources.shared_bytes -
           wt_min(kernel->resources.shared_bytes, counts_reserve ? RESERVED_SHARED_BYTES : 0);
}

static struct wt_device device_of(const struct gpu *gpu, uint64_t barriers) {
    return (struct wt_device){.compute_major = gpu->cc / 10,
                              .compute_minor = gpu->cc % 10,
                              .sm_count = 1,
                              .warp_size = WARP_THREADS,
                              .threads_per_sm = gpu->threads,
                              .blocks_per_sm = gpu->barriers && barriers ? wt_min(gpu->blocks, gpu->barriers / barriers)
                                                                         : gpu->blocks,
                              .registers_per_sm = REGISTERS_PER_SM,
                              .shared_bytes_per_sm = gpu->shared_kib * WT_KIB,
                              .reserved_shared_bytes = gpu->cc >= FIRST_CC_TO_RESERVE ? RESERVED_SHARED_BYTES : 0};
}

struct wt_planned_occupancy wt_planned_occupancy_of(const struct wt_listed_kernel *kernel,
                                                    const struct wt_launch_plan *plan) {
    const struct wt_resources *resources = &kernel->resources;
    const uint64_t required = threads_in(resources->required_threads), bound = threads_in(resources->max_threads);
    const uint64_t threads = plan->block_threads ? plan->block_threads : required ? required : bound;
    const struct gpu *gpu = gpu_of(plan->cc ? plan->cc : kernel->arch.cc);
    if (!threads || !gpu || !wt_gpu_takes(gpu->cc, kernel->image) || resources->registers == WT_ABSENT)
        return (struct wt_planned_occupancy){0};
    struct wt_planned_occupancy planned = {.block_threads = threads, .cc = gpu->cc};
    if (threads > MOST_BLOCK_THREADS || (required && threads != required) || (bound && threads > bound)) {
        planned.obstacle = "block size";
        return planned;
    }
    struct wt_shape shape = {.grid_x = 1,
                             .grid_y = 1,
                             .grid_z = 1,
                             .block_x = threads,
                             .block_y = 1,
                             .block_z = 1,
                             .registers = resources->registers,
                             .static_shared_bytes = own_shared_bytes(kernel),
                             .dynamic_shared_bytes = plan->dynamic_shared_bytes,
                             .carveout_bytes = WT_ABSENT};
    const struct wt_device device = device_of(gpu, resources->barriers);
    planned.occupancy = wt_occupancy_of(&shape, &device);
    planned.by_barriers = planned.occupancy.limiter == WT_LIMITER_BLOCKS && device.blocks_per_sm < gpu->blocks;
    if (planned.occupancy.known) return planned;
    shape.registers = 0;
    planned.obstacle = wt_occupancy_of(&shape, &device).known ? "registers" : "shared memory";
    return planned;
}
