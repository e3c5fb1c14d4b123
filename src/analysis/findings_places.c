/* Where a finding is: the scope, line, operator and module that hold most of its time. */
#include <string.h>

#include "analysis/findings_inquiry.h"

enum { MAX_PATH_NAMES = 16, NEARLY_ALL_PERCENT = 90, MOST_PERCENT = 75, MUCH_PERCENT = 33, SOME_PERCENT = 15 };

const char *wt_family_path(struct wt_inquiry *inquiry, uint32_t family) {
    const char *names[MAX_PATH_NAMES];
    size_t count = 0;
    for (; family && count < MAX_PATH_NAMES; family = inquiry->families.list.items[family].parent)
        names[count++] = wt_family_title(inquiry->pass, &inquiry->families.list.items[family]);
    if (!count) return NULL;
    struct wt_bytes path = {0};
    while (count--) {
        wt_bytes_append(&path, names[count], strlen(names[count]));
        wt_bytes_append(&path, count ? "/" : "", 1);
    }
    if (!path.failed) return wt_pass_keep(inquiry->pass, (char *)path.items);
    free(path.items);
    return wt_pass_keep(inquiry->pass, NULL);
}

/* The innermost scope that holds most of the time, or else the outermost that holds the most, or 0. */
static uint32_t choose_scope(const struct wt_families *families, const uint64_t *sums, uint64_t ns) {
    uint32_t best = 0;
    for (uint32_t i = (uint32_t)families->list.count - 1; i; i--) {
        const unsigned share = wt_percent(sums[i], ns);
        if (share >= MOST_PERCENT) return i;
        if (!families->list.items[i].parent && share >= MUCH_PERCENT && (!best || sums[i] > sums[best])) best = i;
    }
    return best;
}

static uint32_t largest_part(const struct wt_families *families, const uint64_t *sums, uint32_t parent) {
    uint32_t best = 0;
    for (uint32_t i = parent + 1; i < families->list.count; i++)
        if (families->list.items[i].parent == parent && sums[i] > (best ? sums[best] : 0)) best = i;
    return best;
}

/* "step" says little, so this names the two scopes inside it that hold the most. It spoils their sums. */
static void note_parts(struct wt_inquiry *inquiry, struct wt_report_finding *finding, uint64_t *sums, uint32_t scope,
                       uint64_t ns) {
    const struct wt_families *families = &inquiry->families;
    const char *names[2];
    unsigned shares[2];
    size_t count = 0;
    for (; count < WT_COUNT(names); count++) {
        const uint32_t part = largest_part(families, sums, scope);
        if (!part || (shares[count] = wt_percent(sums[part], ns)) < SOME_PERCENT) break;
        names[count] = wt_family_title(inquiry->pass, &families->list.items[part]);
        sums[part] = 0;
    }
    if (count == 2)
        wt_finding_note(inquiry, finding, "%u%% of it is in \"%s\", and %u%% in \"%s\".", shares[0], names[0],
                        shares[1], names[1]);
    else if (count)
        wt_finding_note(inquiry, finding, "%u%% of it is in \"%s\".", shares[0], names[0]);
    else if (scope && wt_percent(sums[scope], ns) < NEARLY_ALL_PERCENT)
        wt_finding_note(inquiry, finding, "%u%% of it is in \"%s\".", wt_percent(sums[scope], ns),
                        wt_family_title(inquiry->pass, &families->list.items[scope]));
}

static void place_in_scope(struct wt_inquiry *inquiry, struct wt_report_finding *finding, const struct wt_case *found) {
    const struct wt_families *families = &inquiry->families;
    uint64_t *sums = calloc(families->list.count, sizeof *sums); /* each with all inside it */
    if (!sums) {
        inquiry->pass->failed = true;
        return;
    }
    for (size_t i = 0; i < inquiry->sites.count; i++)
        if (wt_case_holds(inquiry, found, &inquiry->sites.items[i]))
            wt_sum(&sums[inquiry->sites.items[i].family], inquiry->sites.items[i].ns);
    for (size_t i = families->list.count - 1; i; i--) wt_sum(&sums[families->list.items[i].parent], sums[i]);
    const uint32_t scope = choose_scope(families, sums, found->ns);
    finding->scope = wt_family_path(inquiry, scope);
    note_parts(inquiry, finding, sums, scope, found->ns);
    free(sums);
}

enum aspect { LINE, OPERATOR, MODULE };

/* The origin whose line, operator or module has the most time. Returns that time. */
static uint64_t find_commonest(struct wt_inquiry *inquiry, const struct wt_case *found, enum aspect aspect,
                               struct wt_origin_parts *commonest) {
    struct wt_map sums = {0};
    uint64_t most_ns = 0;
    for (size_t i = 0; i < inquiry->sites.count; i++) {
        const struct wt_site *site = &inquiry->sites.items[i];
        if (!site->origin || !wt_case_holds(inquiry, found, site)) continue;
        const struct wt_origin_parts parts = wt_origin_resolve(inquiry->pass->dictionary, site->origin);
        const uint64_t keys[] = {parts.file ? wt_pair_key(parts.file, parts.line) : 0, parts.operator_name,
                                 parts.module};
        if (!keys[aspect]) continue;
        uint64_t ns = wt_map_get(&sums, keys[aspect]);
        wt_sum(&ns, site->ns);
        inquiry->pass->failed |= !wt_map_put(&sums, keys[aspect], ns);
        if (ns <= most_ns) continue;
        most_ns = ns;
        *commonest = parts;
    }
    wt_map_deinit(&sums);
    return most_ns;
}

void wt_finding_set_origin(struct wt_inquiry *inquiry, struct wt_report_finding *finding, uint64_t origin) {
    const struct wt_origin_parts parts = wt_origin_resolve(inquiry->pass->dictionary, origin);
    finding->place = wt_pass_place(inquiry->pass, &parts);
    finding->operator_name = wt_optional_text(inquiry->pass->dictionary, parts.operator_name);
    finding->module = wt_optional_text(inquiry->pass->dictionary, parts.module);
}

void wt_finding_set_kernel(struct wt_inquiry *inquiry, struct wt_report_finding *finding, uint32_t id) {
    const struct wt_variant *variant = &inquiry->variants.items[id];
    finding->kernel = wt_pass_readable(inquiry->pass, variant->name);
    if (variant->kernel && variant->kernel->variants > 1) finding->variant = variant->number;
}

void wt_finding_place(struct wt_inquiry *inquiry, struct wt_report_finding *finding, const struct wt_case *found) {
    const struct wt_pass *pass = inquiry->pass;
    struct wt_origin_parts parts = {0};
    if (!found->worst) return;
    place_in_scope(inquiry, finding, found);
    const unsigned share = wt_percent(find_commonest(inquiry, found, LINE, &parts), found->ns);
    if (share >= MUCH_PERCENT) finding->place = wt_pass_place(pass, &parts);
    if (share >= MUCH_PERCENT && share < NEARLY_ALL_PERCENT)
        wt_finding_note(inquiry, finding, "The source line accounts for %u%% of it.", share);
    if (wt_percent(find_commonest(inquiry, found, OPERATOR, &parts), found->ns) > 50)
        finding->operator_name = wt_optional_text(pass->dictionary, parts.operator_name);
    if (wt_percent(find_commonest(inquiry, found, MODULE, &parts), found->ns) > 50)
        finding->module = wt_optional_text(pass->dictionary, parts.module);
    if (found->one_process) finding->process = inquiry->subjects[found->worst->source].source->process;
    finding->start_ns = found->worst->worst.start_ns;
    finding->duration_ns = found->worst->worst.ns;
    const uint64_t taken_ns = inquiry->taken_ns[found->rule];
    if (wt_percent(taken_ns, found->ns))
        wt_finding_note(inquiry, finding, "What another finding counts is left out of the time at stake.");
}
