/* GPU work by operator, module and line. Rows are only added up by their origin, which is resolved at the end. */
#include <string.h>

#include "analysis/modules.h"
#include "analysis/origins.h"

struct tally {
    uint64_t kernels, gpu_ns, sync_ns, copy_ns;
    bool worked, synchronized, copied;
};

struct attribution {
    struct tally *tallies; /* by frame; NULL if the tape has no origins */
    struct wt_map operator_places;
    struct wt_intern line_numbers;
    struct wt_module_tree modules;
};

static bool begin(struct wt_pass *pass, void *state) {
    struct attribution *all = state;
    if (!wt_has_frames(pass->dictionary, true)) return true;
    all->tallies = calloc(wt_dictionary_count(pass->dictionary, WT_KIND_FRAME) + 1, sizeof *all->tallies);
    return all->tallies;
}

static void take_calls(struct tally *tallies, const struct wt_source *source, const struct wt_call *rows,
                       size_t count) {
    for (const struct wt_call *row = rows; row < rows + count; row++) {
        if (row->duration_ns == WT_ABSENT) continue;
        struct tally *tally = &tallies[row->origin];
        if (row->category == WT_CATEGORY_SYNC) {
            tally->synchronized = true;
            wt_sum(&tally->sync_ns, wt_own_time(source, row->start_ns, row->duration_ns));
        } else if (row->category == WT_CATEGORY_COPY) {
            tally->copied = true;
            wt_sum(&tally->copy_ns, wt_own_time(source, row->start_ns, row->duration_ns));
        }
    }
}

static bool take(struct wt_pass *pass, void *state, const struct wt_batch *batch) {
    struct attribution *all = state;
    if (!all->tallies) return true;
    if (batch->kind == WT_KIND_CALL) {
        take_calls(all->tallies, &pass->sources[batch->stream], batch->rows, batch->count);
        return true;
    }
    const size_t width = wt_schema_of(batch->kind)->width, origin = wt_origin_column(batch->kind);
    const uint64_t *row = batch->rows;
    for (size_t i = 0; i < batch->count; i++, row += width) {
        struct tally *tally = &all->tallies[row[origin]];
        tally->worked = true;
        tally->kernels += batch->kind == WT_KIND_KERNEL;
        wt_sum(&tally->gpu_ns, ((const struct wt_work *)row)->duration_ns);
    }
    return true;
}

/* These two give the remainder for an origin that has no such part, and NULL when out of memory. */
static struct wt_report_load *load_of_operator(struct wt_pass *pass, struct attribution *all,
                                               const struct wt_origin_parts *parts) {
    struct wt_report_origins *origins = &pass->report->origins;
    const uint64_t name = parts->operator_name ? parts->operator_name : parts->backward;
    if (!name) return &origins->without_operator;
    if (wt_map_get(&all->operator_places, name) == WT_ABSENT &&
        !(wt_map_put(&all->operator_places, name, origins->operators.count) &&
          WT_PUSH(&origins->operators, (struct wt_report_operator){.name = wt_name_text(pass->dictionary, name)})))
        return NULL;
    return &origins->operators.items[wt_map_get(&all->operator_places, name)].load;
}

static struct wt_report_load *load_of_line(struct wt_pass *pass, struct attribution *all,
                                           const struct wt_origin_parts *parts, const struct tally *tally) {
    struct wt_report_origins *origins = &pass->report->origins;
    if (!parts->file && !parts->function) return &origins->without_line;
    const uint64_t key[] = {parts->file, parts->function, parts->line};
    const size_t number = wt_intern_add(&all->line_numbers, key, sizeof key);
    const struct wt_report_line fresh = {wt_pass_place(pass, parts), .sync_ns = WT_ABSENT, .copy_ns = WT_ABSENT};
    if (!number || (number > origins->lines.count && !WT_PUSH(&origins->lines, fresh))) return NULL;
    struct wt_report_line *line = &origins->lines.items[number - 1];
    if (tally->synchronized) wt_sum(&line->sync_ns, tally->sync_ns);
    if (tally->copied) wt_sum(&line->copy_ns, tally->copy_ns);
    return &line->load;
}

static bool attribute(struct wt_pass *pass, struct attribution *all, uint64_t origin) {
    const struct tally *tally = &all->tallies[origin];
    if (!tally->worked && !tally->synchronized && !tally->copied) return true;
    pass->report->origins.present |= origin != 0;
    const struct wt_origin_parts parts = wt_origin_resolve(pass->dictionary, origin);
    const struct wt_report_load load = {tally->kernels, tally->gpu_ns, parts.backward ? tally->kernels : 0,
                                        parts.backward ? tally->gpu_ns : 0};
    struct wt_report_load *sum = load_of_line(pass, all, &parts, tally);
    if (!sum) return false;
    wt_load_add(sum, &load);
    if (!tally->worked) return true;
    if (!(sum = load_of_operator(pass, all, &parts))) return false;
    wt_load_add(sum, &load);
    if (parts.module)
        return wt_modules_add(pass, &all->modules, wt_name_text(pass->dictionary, parts.module),
                              wt_optional_text(pass->dictionary, parts.module_class), &load);
    wt_load_add(&pass->report->origins.without_module, &load);
    return true;
}

/* A module that only holds others launches nothing itself, but some link may still tell its class. */
static bool add_classes(struct wt_pass *pass, struct attribution *all) {
    for (size_t id = 1; id <= wt_dictionary_count(pass->dictionary, WT_KIND_FRAME); id++) {
        const struct wt_frame *link = wt_dictionary_frame(pass->dictionary, id);
        if (link->role == WT_ORIGIN_MODULE && link->symbol &&
            !wt_modules_add(pass, &all->modules, wt_name_text(pass->dictionary, link->symbol),
                            wt_optional_text(pass->dictionary, link->module), NULL))
            return false;
    }
    return true;
}

static int compare_operators(const void *left, const void *right) {
    const struct wt_report_operator *a = left, *b = right;
    const int order = wt_descending(a->load.gpu_ns, b->load.gpu_ns);
    return order ? order : strcmp(a->name, b->name);
}

static int compare_lines(const void *left, const void *right) {
    const struct wt_report_line *a = left, *b = right;
    int order = wt_descending(a->load.gpu_ns, b->load.gpu_ns);
    if (!order) order = wt_compare_texts(a->place.file, b->place.file);
    if (!order) order = wt_ascending(a->place.line, b->place.line);
    return order ? order : wt_compare_texts(a->place.function, b->place.function);
}

static bool finish(struct wt_pass *pass, void *state) {
    struct attribution *all = state;
    if (!all->tallies) return true;
    for (size_t origin = 0; origin <= wt_dictionary_count(pass->dictionary, WT_KIND_FRAME); origin++)
        if (!attribute(pass, all, origin)) return false;
    WT_SORT(&pass->report->origins.operators, compare_operators);
    WT_SORT(&pass->report->origins.lines, compare_lines);
    return add_classes(pass, all) && wt_modules_list(pass, &all->modules);
}

static void deinit(void *state) {
    struct attribution *all = state;
    free(all->tallies);
    wt_map_deinit(&all->operator_places);
    wt_intern_deinit(&all->line_numbers);
    wt_modules_deinit(&all->modules);
}

const struct wt_part wt_part_attribution = {
    .kinds = WT_WORK_KINDS | WT_KIND_BIT(WT_KIND_CALL),
    .state_bytes = sizeof(struct attribution),
    .begin = begin,
    .take = take,
    .finish = finish,
    .deinit = deinit,
};
