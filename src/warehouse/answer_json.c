#include <string.h>

#include "render/json.h"
#include "warehouse/answer.h"

enum { SCHEMA = 1 };

static void put_cell(struct wt_json *json, const struct wt_answer *answer, const struct wt_answer_column *column,
                     uint64_t cell) {
    if (column->kind <= WT_CELL_KERNEL) {
        const char *text = wt_warehouse_text(answer->warehouse, (uint32_t)cell);
        wt_json_text(json, column->key, *text ? text : NULL);
    } else if (column->kind < WT_CELL_SHARE) {
        wt_json_integer(json, column->key, cell);
    } else if (cell != WT_ABSENT) {
        wt_json_real(json, column->key, (double)cell / WT_MILLION);
    }
}

static void put_list(struct wt_json *json, const struct wt_answer *answer, const struct wt_answer_list *list) {
    wt_json_open(json, list->form->key, '[');
    for (size_t row = 0; row < list->rows.count; row++) {
        wt_json_open(json, NULL, '{');
        for (size_t i = 0; list->form->columns[i].key; i++)
            put_cell(json, answer, &list->form->columns[i], list->rows.items[row].cells[i]);
        wt_json_close(json, '}');
    }
    wt_json_close(json, ']');
    char key[32];
    snprintf(key, sizeof key, "more_%s", list->form->key);
    wt_json_boolean(json, key, list->more);
    if (!list->form->compared) return;
    snprintf(key, sizeof key, "compared_%ss", list->form->compared);
    wt_json_integer(json, key, list->compared);
}

static void put_mode(struct wt_json *json, const struct wt_coverage *coverage, const struct wt_group *mode,
                     bool of_jobs) {
    const uint64_t *of = mode->figures;
    wt_json_integer(json, "processes", of[WT_COVERED_PROCESSES]);
    wt_json_integer(json, "hosts", of[WT_COVERED_HOSTS]);
    wt_json_integer(json, "first_ns", of[WT_COVERED_FIRST_S] * WT_SECOND);
    wt_json_integer(json, "last_ns", of[WT_COVERED_LAST_S] * WT_SECOND + WT_PERIOD_NS);
    wt_json_integer(json, "sampled_ns", of[WT_COVERED_SAMPLED_NS]);
    if (!of_jobs) return;
    wt_json_integer(json, "jobs", of[WT_COVERED_JOBS]);
    wt_json_integer(json, "kernel_runs", of[WT_COVERED_RUNS]);
    wt_json_integer(json, "kernels_timed", of[WT_COVERED_TIMED]);
    wt_json_integer(json, "kernel_ns", of[WT_COVERED_KERNEL_NS]);
    wt_json_integer(json, "graph_ns", of[WT_COVERED_GRAPH_NS]);
    wt_json_integer(json, "untraced_ns", of[WT_COVERED_UNTRACED_NS]);
    wt_json_integer(json, "processes_with_losses", wt_coverage_lossy(coverage, mode));
}

static void put_coverage(struct wt_json *json, const struct wt_answer *answer, const char *key,
                         const struct wt_coverage *coverage) {
    wt_json_open(json, key, '{');
    wt_json_integer(json, "from_ns", coverage->modes.from_ns);
    wt_json_integer(json, "to_ns", coverage->modes.to_ns);
    for (size_t i = 0; i < coverage->modes.groups.count; i++) {
        const struct wt_group *mode = &coverage->modes.groups.items[i];
        const char *name = wt_warehouse_text(answer->warehouse, mode->keys[0]);
        wt_json_open(json, name, '{');
        put_mode(json, coverage, mode, strcmp(name, "monitor") != 0);
        wt_json_close(json, '}');
    }
    wt_json_close(json, '}');
}

void wt_render_answer_json(FILE *out, const struct wt_answer *answer) {
    struct wt_json json = {.out = out};
    wt_json_open(&json, NULL, '{');
    wt_json_integer(&json, "schema", SCHEMA);
    wt_json_text(&json, "question", answer->question->name);
    for (size_t i = 0; i < WT_MAX_LISTS && answer->lists[i].form; i++) put_list(&json, answer, &answer->lists[i]);
    put_coverage(&json, answer, "covers", &answer->coverage);
    if (answer->question->looks_back) put_coverage(&json, answer, "against", &answer->earlier);
    wt_json_boolean(&json, "overflowed", answer->overflowed);
    wt_json_open(&json, "problems", '[');
    for (size_t i = 0; i < answer->warehouse->problems.count; i++)
        wt_json_text(&json, NULL, answer->warehouse->problems.items[i]);
    wt_json_close(&json, ']');
    wt_json_close(&json, '}');
}
