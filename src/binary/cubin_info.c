/* The records of .nv.info, .nv.info.<kernel> and .nv.compat. */
#include "base/sums.h"
#include "binary/cubin_parts.h"

enum {
    MAX_THREADS = 0x05,
    REQNTID = 0x10,
    FRAME_SIZE = 0x11,
    MIN_STACK_SIZE = 0x12,
    KPARAM_INFO = 0x17,
    CBANK_PARAM_SIZE = 0x19,
    MAXREG_COUNT = 0x1b,
    REGCOUNT = 0x2f,
    CUDA_API_VERSION = 0x37,
    CTA_PER_CLUSTER = 0x3d,
    KPARAM_INFO_V2 = 0x45,
    NUM_BARRIERS = 0x4c,
    ANNOTATIONS = 0x55,
};
enum { COMPAT_SPECIFIC_TARGET = 9, NO_REGISTER_LIMIT = 255, PARAMETER_SIZE_SHIFT = 18 };

enum { ANNOTATION_SPILL = 1, FIRST_TOOLKIT_TO_MARK_SPILLS = 130 };

static const char *const names[UINT8_MAX + 1] = {
    [0x04] = "CTAIDZ_USED",
    [MAX_THREADS] = "MAX_THREADS",
    [0x0a] = "PARAM_CBANK",
    [REQNTID] = "REQNTID",
    [FRAME_SIZE] = "FRAME_SIZE",
    [MIN_STACK_SIZE] = "MIN_STACK_SIZE",
    [KPARAM_INFO] = "KPARAM_INFO",
    [CBANK_PARAM_SIZE] = "CBANK_PARAM_SIZE",
    [MAXREG_COUNT] = "MAXREG_COUNT",
    [0x1c] = "EXIT_INSTR_OFFSETS",
    [0x1e] = "CRS_STACK_SIZE",
    [0x23] = "MAX_STACK_SIZE",
    [0x28] = "COOP_GROUP_INSTR_OFFSETS",
    [0x29] = "COOP_GROUP_MASK_REGIDS",
    [0x2b] = "WMMA_USED",
    [REGCOUNT] = "REGCOUNT",
    [0x31] = "INT_WARP_WIDE_INSTR_OFFSETS",
    [0x34] = "INDIRECT_BRANCH_TARGETS",
    [0x35] = "SW2861232_WAR",
    [0x36] = "SW_WAR",
    [CUDA_API_VERSION] = "CUDA_API_VERSION",
    [0x38] = "NUM_MBARRIERS",
    [0x39] = "MBARRIER_INSTR_OFFSETS",
    [CTA_PER_CLUSTER] = "CTA_PER_CLUSTER",
    [0x3e] = "EXPLICIT_CLUSTER",
    [0x44] = "UNUSED_LOAD_BYTE_OFFSET",
    [KPARAM_INFO_V2] = "KPARAM_INFO_V2",
    [0x4a] = "VRC_CTA_INIT_COUNT",
    [NUM_BARRIERS] = "NUM_BARRIERS",
    [0x50] = "SPARSE_MMA_MASK",
    [0x53] = "GEN_ERRBAR_AT_EXIT",
    [0x54] = "REG_RECONFIG",
    [ANNOTATIONS] = "ANNOTATIONS",
    [0x5f] = "MERCURY_ISA_VERSION",
    [0x66] = "LANGUAGE",
    [0x6b] = "NVSAL_SW_WAR",
};

const char *wt_attribute_name(uint8_t code) { return names[code]; }

bool wt_attribute_next(struct wt_cursor *records, struct wt_attribute *attribute) {
    if (!records->left) return false;
    *attribute = (struct wt_attribute){0};
    attribute->format = wt_cursor_integer(records, 1);
    attribute->code = wt_cursor_integer(records, 1);
    const uint16_t field = wt_cursor_integer(records, 2);
    if (attribute->format == WT_FORMAT_SIZED)
        attribute->payload = wt_cursor_over(wt_cursor_take(records, field), field);
    else
        attribute->value = attribute->format == WT_FORMAT_BYTE ? field & UINT8_MAX : field;
    return !records->failed;
}

/* Annotations are pairs of a kind and an offset. Other kinds may have other sizes, so one of those ends the list. */
bool wt_attribute_take_spill(struct wt_attribute *attribute, uint32_t *offset) {
    if (attribute->code != ANNOTATIONS || !attribute->payload.left) return false;
    struct wt_cursor pair = wt_cursor_slice(attribute->payload, 0, 8);
    if (wt_cursor_integer(&pair, 4) != ANNOTATION_SPILL) return false;
    *offset = wt_cursor_integer(&pair, 4);
    return wt_cursor_take(&attribute->payload, 8);
}

static struct wt_error *check_end(struct wt_cursor records) {
    return records.failed ? wt_cubin_damaged("one of its attributes is cut short") : NULL;
}

struct wt_error *wt_cubin_read_module_info(const struct wt_cubin *cubin, struct wt_cursor records,
                                           struct wt_cubin_kernel *const *kernel_of_symbol) {
    for (struct wt_attribute attribute; wt_attribute_next(&records, &attribute);) {
        const uint64_t symbol = wt_cursor_integer(&attribute.payload, 4);
        const uint64_t value = wt_cursor_integer(&attribute.payload, 4);
        if (attribute.payload.failed || symbol >= cubin->symbols.count || !kernel_of_symbol[symbol]) continue;
        struct wt_resources *resources = &kernel_of_symbol[symbol]->resources;
        if (attribute.code == REGCOUNT) resources->registers = value;
        if (attribute.code == FRAME_SIZE) resources->frame_bytes = value;
        if (attribute.code == MIN_STACK_SIZE) resources->stack_bytes = value == UINT32_MAX ? WT_ABSENT : value;
    }
    return check_end(records);
}

static void read_dimensions(struct wt_cursor *payload, uint32_t dimensions[3]) {
    for (int i = 0; i < 3; i++) dimensions[i] = wt_cursor_integer(payload, 4);
}

static bool add_parameter(struct wt_cubin *cubin, struct wt_attribute *attribute) {
    struct wt_parameter parameter;
    wt_cursor_take(&attribute->payload, 4);
    parameter.ordinal = wt_cursor_integer(&attribute->payload, 2);
    parameter.offset = wt_cursor_integer(&attribute->payload, 2);
    const uint32_t packed = wt_cursor_integer(&attribute->payload, 4);
    parameter.bytes = attribute->code == KPARAM_INFO ? packed >> PARAMETER_SIZE_SHIFT : packed & UINT16_MAX;
    return WT_PUSH(&cubin->parameters, parameter);
}

static int by_ordinal(const void *a, const void *b) {
    return wt_ascending(((const struct wt_parameter *)a)->ordinal, ((const struct wt_parameter *)b)->ordinal);
}

struct wt_error *wt_cubin_read_kernel_info(struct wt_cubin *cubin, struct wt_cursor records,
                                           struct wt_cubin_kernel *kernel) {
    struct wt_resources *resources = &kernel->resources;
    kernel->attributes = records;
    kernel->first_parameter = cubin->parameters.count;
    for (struct wt_attribute attribute; wt_attribute_next(&records, &attribute);) {
        switch (attribute.code) {
        case MAX_THREADS: read_dimensions(&attribute.payload, resources->max_threads); break;
        case REQNTID: read_dimensions(&attribute.payload, resources->required_threads); break;
        case CTA_PER_CLUSTER: read_dimensions(&attribute.payload, resources->cluster); break;
        case CBANK_PARAM_SIZE: resources->parameter_bytes = attribute.value; break;
        case NUM_BARRIERS: resources->barriers = attribute.value; break;
        case ANNOTATIONS:
            for (uint32_t offset; wt_attribute_take_spill(&attribute, &offset);) wt_sum(&resources->spills, 1);
            break;
        case MAXREG_COUNT:
            if (attribute.value < NO_REGISTER_LIMIT) resources->register_limit = attribute.value;
            break;
        case CUDA_API_VERSION:
            if (cubin->facts.toolkit == WT_ABSENT) cubin->facts.toolkit = wt_cursor_integer(&attribute.payload, 4);
            break;
        case KPARAM_INFO:
        case KPARAM_INFO_V2:
            if (!add_parameter(cubin, &attribute)) return wt_error_no_memory();
            break;
        default: break;
        }
        if (attribute.payload.failed) return check_end(attribute.payload);
    }
    if (wt_or_zero(cubin->facts.toolkit) >= FIRST_TOOLKIT_TO_MARK_SPILLS) wt_sum(&resources->spills, 0);
    kernel->parameter_count = cubin->parameters.count - kernel->first_parameter;
    if (kernel->parameter_count)
        qsort(cubin->parameters.items + kernel->first_parameter, kernel->parameter_count, sizeof(struct wt_parameter),
              by_ordinal);
    return check_end(records);
}

struct wt_error *wt_cubin_read_compatibility(struct wt_cubin *cubin, struct wt_cursor records) {
    for (struct wt_attribute attribute; wt_attribute_next(&records, &attribute);)
        if (attribute.code == COMPAT_SPECIFIC_TARGET && attribute.value == 1) cubin->facts.arch.suffix = 'a';
    return check_end(records);
}

bool wt_attribute_take(struct wt_attribute *attribute, uint64_t *value) {
    if (attribute->format == WT_FORMAT_BYTE || attribute->format == WT_FORMAT_HALF) {
        attribute->format = WT_FORMAT_FLAG;
        *value = attribute->value;
        return true;
    }
    if (!attribute->payload.left) return false;
    *value = wt_cursor_integer(&attribute->payload, wt_min(attribute->payload.left, 4));
    return true;
}
