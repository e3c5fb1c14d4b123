#include "cli/budgets.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/units.h"
#include "config/lines.h"

#define COUNTER "counter"
#define ONE(measure) (1U << WT_MEASURE_##measure)

static const struct {
    const char *word;
    unsigned measures;
    const char *names;
} subjects[] = {
    [WT_OF_RUN] = {"run", ~0U,
                   "time, kernel-time, communication-time, kernels, launches, synchronizations, copied and memory"},
    [WT_OF_KERNEL] = {"kernel", ONE(KERNEL_TIME) | ONE(COMMUNICATION_TIME) | ONE(KERNELS),
                      "kernel-time, communication-time and kernels"},
    [WT_OF_SCOPE] = {"scope", ~(ONE(TIME) | ONE(MEMORY)),
                     "kernel-time, communication-time, kernels, launches, synchronizations and copied"},
};

static const struct {
    bool (*parse)(const char *text, uint64_t *value);
    const char *example;
} units[] = {
    [WT_UNIT_NS] = {wt_parse_duration, "a duration such as 2s or 45ms/step"},
    [WT_UNIT_COUNT] = {wt_parse_integer, "a whole number such as 6000 or 600/step"},
    [WT_UNIT_BYTES] = {wt_parse_bytes, "a size such as 4GiB or 10MiB/step"},
};

static struct wt_error *read_section(struct wt_budgets *budgets, char *line, const char *place) {
    char *close = strrchr(line, ']');
    const char *rest = close ? wt_lines_unquote(wt_lines_trim(close + 1), false) : NULL;
    if (rest && !*rest) *close = '\0';
    char *inside = wt_lines_trim(line + 1);
    const size_t length = strcspn(inside, " \t");
    char *pattern = wt_lines_trim(inside + length);
    /* Only between quotes, since a name may hold what otherwise starts a comment. */
    if (*pattern == '"' || *pattern == '\'') pattern = wt_lines_unquote(pattern, true);
    for (size_t subject = 0; rest && !*rest && pattern && subject < WT_COUNT(subjects); subject++) {
        if (strlen(subjects[subject].word) != length || strncasecmp(inside, subjects[subject].word, length) != 0 ||
            !*pattern != (subject == WT_OF_RUN))
            continue;
        budgets->subject = (enum wt_subject)subject;
        if (!WT_PUSH(&budgets->patterns, NULL)) return wt_error_no_memory();
        return (budgets->patterns.items[budgets->patterns.count - 1] = strdup(pattern)) ? NULL : wt_error_no_memory();
    }
    return wt_error_new(WT_ERROR_USAGE, "%s: expected [run], [kernel NAME] or [scope NAME]", place);
}

static int measure_named(char *name) {
    for (char *at = name; *at; at++) *at = (char)(*at == '-' ? '_' : tolower((unsigned char)*at));
    int measure = 0;
    while (measure < WT_MEASURE_COUNT && strcmp(name, wt_measures[measure].key) != 0) measure++;
    return measure;
}

static struct wt_error *read_limit(struct wt_budget *budget, char *value, const char *place) {
    const enum wt_unit unit = wt_measures[budget->measure].unit;
    char *slash = value ? strchr(value, '/') : NULL;
    if (slash) *slash = '\0';
    budget->per_step = slash;
    if (!value || (slash && strcasecmp(wt_lines_trim(slash + 1), "step") != 0) ||
        !units[unit].parse(wt_lines_trim(value), &budget->limit))
        return wt_error_new(WT_ERROR_USAGE, "%s: %s needs %s", place, wt_measures[budget->measure].label,
                            units[unit].example);
    if (slash && budget->measure == WT_MEASURE_MEMORY)
        return wt_error_new(WT_ERROR_USAGE, "%s: memory is the run's peak, and takes no /step", place);
    return NULL;
}

/* What follows the word: "load_efficiency_percent >= 90". */
static struct wt_error *read_counter(struct wt_budgets *budgets, char *text, const char *place) {
    char *sign = text + strcspn(text, "<>="), *end = NULL;
    struct wt_counter_budget budget = {.at_least = *sign == '>', .limit = NAN};
    const char *value =
        *sign && *sign != '=' && sign[1] == '=' ? wt_lines_unquote(wt_lines_trim(sign + 2), false) : NULL;
    if (value && *value) budget.limit = strtod(value, &end);
    *sign = '\0';
    const char *name = wt_lines_trim(text);
    if (end && *end == '%') end++;
    if (!end || end == value || *value == '%' || *end || !isfinite(budget.limit) || !*name ||
        name[strcspn(name, " \t")] || strlen(name) >= sizeof budget.counter)
        return wt_error_new(WT_ERROR_USAGE, "%s: expected `counter NAME <= NUMBER` or `counter NAME >= NUMBER`", place);
    if (budgets->subject != WT_OF_KERNEL)
        return wt_error_new(WT_ERROR_USAGE, "%s: a counter's budget belongs under [kernel NAME]", place);
    budget.pattern = budgets->patterns.items[budgets->patterns.count - 1];
    snprintf(budget.counter, sizeof budget.counter, "%s", name);
    return WT_PUSH(&budgets->counters, budget) ? NULL : wt_error_no_memory();
}

static struct wt_error *read_line(void *context, char *line, const char *place) {
    struct wt_budgets *budgets = context;
    if (*line == '[') return read_section(budgets, line, place);
    if (strncasecmp(line, COUNTER, strlen(COUNTER)) == 0 && isblank((unsigned char)line[strlen(COUNTER)]))
        return read_counter(budgets, line + strlen(COUNTER), place);
    char *equals = strchr(line, '=');
    if (!equals) return wt_error_new(WT_ERROR_USAGE, "%s: expected `measure = limit`, found '%.60s'", place, line);
    *equals = '\0';
    char *name = wt_lines_trim(line);
    const int measure = measure_named(name);
    if (measure == WT_MEASURE_COUNT || !(subjects[budgets->subject].measures >> measure & 1))
        return wt_error_new(WT_ERROR_USAGE, "%s: a %s has no budget '%.60s'; it has %s", place,
                            subjects[budgets->subject].word, name, subjects[budgets->subject].names);
    struct wt_budget budget = {.subject = budgets->subject, .measure = (enum wt_measure)measure};
    if (budget.subject != WT_OF_RUN) budget.pattern = budgets->patterns.items[budgets->patterns.count - 1];
    struct wt_error *error = read_limit(&budget, wt_lines_unquote(wt_lines_trim(equals + 1), false), place);
    return error || WT_PUSH(&budgets->list, budget) ? error : wt_error_no_memory();
}

struct wt_error *wt_budgets_read(struct wt_budgets *budgets, const char *path) {
    struct wt_error *error = wt_lines_read(path, "file of budgets", read_line, budgets);
    if (error || budgets->list.count || budgets->counters.count) return error;
    return wt_error_new(WT_ERROR_USAGE, "%s has no budget; write one such as `launches = 600/step`", path);
}

void wt_budgets_deinit(struct wt_budgets *budgets) {
    for (size_t i = 0; i < budgets->patterns.count; i++) free(budgets->patterns.items[i]);
    free(budgets->patterns.items);
    free(budgets->list.items);
    free(budgets->counters.items);
}
