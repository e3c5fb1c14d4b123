#include "writer/triggers_steps.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/sums.h"

/* A repeating range that lasts this long, and holds this many of another, is an epoch: it does not hide its steps. */
#define LONG_LIVED_NS (10 * WT_SECOND)
enum { STEPS_PER_EPOCH = 10, REPEATS = 2, MAX_REMEMBERED = 4096 };

void wt_steps_deinit(struct wt_steps *steps) {
    wt_map_deinit(&steps->families);
    wt_map_deinit(&steps->naming_rules);
    wt_map_deinit(&steps->history);
    wt_map_deinit(&steps->open_work);
}

static bool is_digit(char c) { return c >= '0' && c <= '9'; }

static uint64_t parent_of(const struct wt_steps *steps, uint64_t scope) {
    const struct wt_scope *node = wt_dictionary_scope(steps->dictionary, scope);
    return node ? node->parent : 0;
}

static uint64_t hash_name(const struct wt_steps *steps, uint64_t hash, uint64_t name) {
    for (const char *c = wt_dictionary_string(steps->dictionary, name); *c; c++)
        if (!is_digit(*c)) hash = wt_hash_integer(hash + (unsigned char)*c);
    return wt_hash_integer(hash + 256) >> 1; /* never WT_ABSENT */
}

static uint64_t family_of(struct wt_steps *steps, uint64_t scope) {
    uint64_t family = wt_map_get(&steps->families, scope);
    if (family != WT_ABSENT) return family;
    family = 0;
    const struct wt_scope *node;
    for (uint64_t at = scope; (node = wt_dictionary_scope(steps->dictionary, at)); at = node->parent)
        family = hash_name(steps, family, node->name);
    wt_map_put(&steps->families, scope, family);
    return family;
}

char *wt_steps_path(const struct wt_dictionary *dictionary, uint64_t scope, char *buffer, size_t capacity) {
    if (scope & WT_STEP_OF_MARK) {
        const uint64_t name = scope & ~WT_STEP_OF_MARK;
        snprintf(buffer, capacity, "%s", name ? wt_dictionary_string(dictionary, name) : "step");
        return buffer;
    }
    char *const end = buffer + capacity - 1, *start = end;
    *end = '\0';
    for (const struct wt_scope *node; (node = wt_dictionary_scope(dictionary, scope)); scope = node->parent) {
        const char *name = wt_dictionary_string(dictionary, node->name);
        const size_t length = strnlen(name, capacity - 1);
        if (start != end && length >= (size_t)(start - buffer)) break;
        if (start != end) *--start = '/';
        start = memcpy(start - length, name, length);
    }
    return start;
}

void wt_steps_drop_numbers(char *path) {
    char *out = path;
    for (const char *in = path; *in; in++) {
        if (!is_digit(*in))
            *out++ = *in;
        else
            while (out > path && strchr(" _-#:=.", out[-1])) out--;
    }
    *out = '\0';
}

static bool ends_in(const char *path, const char *pattern) {
    for (const char *at = path; at; at = strchr(at, '/')) {
        at += *at == '/';
        if (strcmp(pattern, at) == 0 || fnmatch(pattern, at, FNM_PATHNAME) == 0) return true;
    }
    return false;
}

/* The step rules whose name fits the path, or with NULL those without a name. */
static uint64_t match_rules(const struct wt_rules *rules, const char *path) {
    uint64_t bits = 0;
    for (size_t i = 0; i < rules->count; i++) {
        const struct wt_rule *rule = &rules->items[i];
        if (rule->metric == WT_METRIC_STEP && (path ? *rule->name && ends_in(path, rule->name) : !*rule->name))
            bits |= UINT64_C(1) << i;
    }
    return bits;
}

static uint64_t rules_naming(struct wt_steps *steps, uint64_t scope) {
    uint64_t bits = wt_map_get(&steps->naming_rules, scope);
    if (bits != WT_ABSENT) return bits;
    char buffer[WT_STEP_PATH_BYTES], *path = wt_steps_path(steps->dictionary, scope, buffer, sizeof buffer);
    bits = match_rules(steps->rules, path);
    wt_steps_drop_numbers(path);
    bits |= match_rules(steps->rules, path);
    wt_map_put(&steps->naming_rules, scope, bits);
    return bits;
}

/* Names that never repeat, such as those of requests, go first. */
static void prune_history(struct wt_steps *steps) {
    struct wt_map kept = {0};
    uint64_t family, history;
    for (size_t at = 0; kept.count < MAX_REMEMBERED / 2 && wt_map_next(&steps->history, &at, &family, &history);)
        if (history / 2 >= REPEATS) wt_map_put(&kept, family, history);
    wt_map_deinit(&steps->history);
    steps->history = kept;
}

/* Returns how many of the family have now closed. */
static uint64_t count_closing(struct wt_steps *steps, uint64_t family, uint64_t duration_ns) {
    if (steps->history.count >= MAX_REMEMBERED) prune_history(steps);
    const uint64_t closed = wt_or_zero(wt_map_get(&steps->history, family)) / 2 + 1;
    wt_map_put(&steps->history, family, closed * 2 + (duration_ns > LONG_LIVED_NS));
    return closed;
}

static bool is_outermost(struct wt_steps *steps, uint64_t scope, uint64_t closed) {
    while ((scope = parent_of(steps, scope))) {
        const uint64_t history = wt_or_zero(wt_map_get(&steps->history, family_of(steps, scope)));
        const bool is_epoch = history % 2 && closed / STEPS_PER_EPOCH >= history / 2;
        if (history / 2 >= REPEATS && !is_epoch) return false;
    }
    return true;
}

static uint64_t work_key(struct wt_steps *steps, uint64_t thread, uint64_t scope) {
    return family_of(steps, scope) ^ wt_hash_integer(thread);
}

static void add_work(struct wt_steps *steps, uint64_t thread, uint64_t scope, uint64_t work) {
    if (!scope || !work) return;
    if (steps->open_work.count >= MAX_REMEMBERED) wt_map_clear(&steps->open_work);
    const uint64_t key = work_key(steps, thread, scope);
    wt_map_put(&steps->open_work, key, wt_or_zero(wt_map_get(&steps->open_work, key)) + work);
}

static void take_range(struct wt_steps *steps, const struct wt_range *range) {
    const uint64_t work = wt_or_zero(wt_map_take(&steps->open_work, work_key(steps, range->thread, range->scope)));
    add_work(steps, range->thread, parent_of(steps, range->scope), work);
    if (range->style == WT_RANGE_START_END || range->duration_ns == WT_ABSENT) return;
    const uint64_t family = family_of(steps, range->scope), end_ns = range->start_ns + range->duration_ns;
    /* Spans overlap, and so are steps only to a rule that names them. */
    const uint64_t closed = range->style == WT_RANGE_SPAN ? 0 : count_closing(steps, family, range->duration_ns);
    struct wt_step step = {
        .measurement = {WT_METRIC_STEP, family, work, range->start_ns, end_ns, (double)range->duration_ns},
        .rules = rules_naming(steps, range->scope),
        .scope = range->scope,
    };
    if (closed >= REPEATS && !steps->mark_ns && !wt_scope_is_of_a_library(steps->dictionary, range->scope) &&
        is_outermost(steps, range->scope, closed)) {
        step.rules |= match_rules(steps->rules, NULL);
        if (range->duration_ns <= LONG_LIVED_NS) steps->ranges_rule_until_ns = end_ns + LONG_LIVED_NS;
    }
    if (step.rules) steps->visit(steps->context, &step);
}

static void take_replay(struct wt_steps *steps, const struct wt_operation *launch) {
    struct wt_last_replay *last = &steps->replays[launch->graph % WT_STEP_GRAPHS];
    if (last->graph == launch->graph && !steps->mark_ns && last->start_ns >= steps->ranges_rule_until_ns &&
        last->start_ns <= launch->start_ns) {
        const struct wt_step step = {
            .measurement = {WT_METRIC_STEP, launch->graph, steps->work - last->work, last->start_ns, launch->start_ns,
                            (double)(launch->start_ns - last->start_ns)},
            .rules = match_rules(steps->rules, NULL),
            .graph = launch->graph,
        };
        steps->visit(steps->context, &step);
    }
    *last = (struct wt_last_replay){launch->graph, launch->start_ns, steps->work};
}

static void take_operation(struct wt_steps *steps, const struct wt_operation *operation) {
    if (operation->category < WT_CATEGORY_LAUNCH || operation->category > WT_CATEGORY_MEMSET) return;
    if (operation->captured || operation->result) return;
    if (operation->category == WT_CATEGORY_GRAPH_LAUNCH && wt_or_zero(operation->graph)) take_replay(steps, operation);
    const uint64_t work = wt_max(wt_or_zero(operation->kernels), 1);
    steps->work += work;
    add_work(steps, operation->thread, operation->scope, work);
}

static void take_mark(struct wt_steps *steps, const struct wt_mark *mark) {
    if (strcmp(wt_dictionary_string(steps->dictionary, mark->domain), WT_STEP_DOMAIN) != 0) return;
    if (steps->mark_ns && steps->mark_ns <= mark->time_ns) {
        const uint64_t scope = WT_STEP_OF_MARK | mark->name;
        const struct wt_step step = {
            .measurement = {WT_METRIC_STEP, hash_name(steps, WT_STEP_OF_MARK, mark->name),
                            steps->work - steps->mark_work, steps->mark_ns, mark->time_ns,
                            (double)(mark->time_ns - steps->mark_ns)},
            .rules = match_rules(steps->rules, NULL) | rules_naming(steps, scope),
            .scope = scope,
        };
        steps->visit(steps->context, &step);
    }
    steps->mark_ns = mark->time_ns;
    steps->mark_work = steps->work;
}

/* The rows that are still to be taken. */
struct instants {
    const struct wt_operation *operations;
    const struct wt_mark *marks;
    size_t operation_count, mark_count;
};

static void take_until(struct wt_steps *steps, struct instants *rows, uint64_t time_ns) {
    for (;;) {
        const uint64_t operation_ns = rows->operation_count ? rows->operations->start_ns : UINT64_MAX;
        const uint64_t mark_ns = rows->mark_count ? rows->marks->time_ns : UINT64_MAX;
        if (wt_min(operation_ns, mark_ns) >= time_ns) return;
        if (mark_ns <= operation_ns) {
            take_mark(steps, rows->marks++);
            rows->mark_count--;
        } else {
            take_operation(steps, rows->operations++);
            rows->operation_count--;
        }
    }
}

void wt_steps_find(struct wt_steps *steps, const struct wt_builder *builder) {
    steps->dictionary = &builder->dictionary;
    wt_map_clear(&steps->families);
    wt_map_clear(&steps->naming_rules);
    struct instants instants = {
        .operations = (const void *)builder->rows[WT_KIND_OPERATION].items,
        .marks = (const void *)builder->rows[WT_KIND_MARK].items,
        .operation_count = builder->rows[WT_KIND_OPERATION].count / sizeof(struct wt_operation),
        .mark_count = builder->rows[WT_KIND_MARK].count / sizeof(struct wt_mark),
    };
    const struct wt_range *ranges = (const void *)builder->rows[WT_KIND_RANGE].items;
    /* Each kind is in the ring's order, so merging them by time restores the order within every thread. */
    for (size_t i = 0; i < builder->rows[WT_KIND_RANGE].count / sizeof *ranges; i++) {
        take_until(steps, &instants, ranges[i].start_ns + wt_or_zero(ranges[i].duration_ns));
        take_range(steps, &ranges[i]);
    }
    take_until(steps, &instants, UINT64_MAX);
}
