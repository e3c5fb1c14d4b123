/* The time that is charged to each rule and place, and how findings are made of it. */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "analysis/findings_inquiry.h"

enum {
    MAX_SITES = 1 << 16, /* later charges lose their place */
    NOTABLE_PERCENT = 5,
    MIN_STAKE_NS = 1000000,
    MAX_PATH_NAMES = 16,
};

static bool same_place(const struct wt_site *a, const struct wt_site *b) {
    return memcmp(a, b, offsetof(struct wt_site, generation)) == 0;
}

static uint64_t key_of(const struct wt_site *site) {
    return wt_pair_key(
        wt_pair_key((uint64_t)site->source << 32 | site->rule, (uint64_t)site->subject << 32 | site->family),
        site->origin);
}

static struct wt_site *find_site(struct wt_inquiry *inquiry, struct wt_site wanted) {
    if (inquiry->sites.count && same_place(&inquiry->sites.items[inquiry->last_site], &wanted))
        return &inquiry->sites.items[inquiry->last_site];
    uint64_t place = wt_map_get(&inquiry->site_places, key_of(&wanted));
    if (place == WT_ABSENT && inquiry->sites.count >= MAX_SITES) {
        wanted.family = wanted.origin = 0;
        place = wt_map_get(&inquiry->site_places, key_of(&wanted));
    }
    if (place == WT_ABSENT) {
        place = inquiry->sites.count;
        if (!WT_PUSH(&inquiry->sites, wanted) || !wt_map_put(&inquiry->site_places, key_of(&wanted), place))
            return NULL;
    }
    return &inquiry->sites.items[inquiry->last_site = place];
}

void wt_charge(struct wt_inquiry *inquiry, struct wt_subject *subject, const struct wt_charge *charge) {
    struct wt_site *site =
        find_site(inquiry, (struct wt_site){charge->rule, (uint32_t)subject->source->index, charge->subject,
                                            inquiry->families.of_scope[charge->scope], .origin = charge->origin});
    if (!site) {
        inquiry->pass->failed = true;
        return;
    }
    if (site->generation != subject->generation) site->count = site->ns = site->worst_ns = 0;
    site->generation = subject->generation;
    wt_sum(&site->ns, charge->ns);
    if (!site->count++ || charge->ns > site->worst_ns) {
        site->worst_ns = charge->ns;
        site->worst_start_ns = charge->start_ns;
        site->gpu = charge->gpu;
    }
    /* Communication's sites only say where it was: how much of it was exposed shows later. */
    if (charge->rule != WT_RULE_EXPOSED_COMMUNICATION) subject->stepping.current.charged_ns[charge->rule] += charge->ns;
}

bool wt_site_counts(const struct wt_inquiry *inquiry, const struct wt_site *site) {
    return site->generation == inquiry->subjects[site->source].generation;
}

static bool belongs(const struct wt_inquiry *inquiry, const struct wt_case *found, const struct wt_site *site) {
    if (site->rule != found->rule || site->count < found->min_repeats || !wt_site_counts(inquiry, site)) return false;
    const bool of_kernels = site->rule >= WT_RULE_SMALL_GRID && site->rule <= WT_RULE_LOCAL_MEMORY;
    return found->subject == WT_ANY_SUBJECT ||
           found->subject == (of_kernels ? inquiry->shapes[site->subject].variant : site->subject);
}

void wt_case_gather(const struct wt_inquiry *inquiry, struct wt_case *found) {
    found->one_process = true;
    for (size_t i = 0; i < inquiry->sites.count; i++) {
        const struct wt_site *site = &inquiry->sites.items[i];
        if (!belongs(inquiry, found, site)) continue;
        found->count += site->count;
        wt_sum(&found->ns, site->ns);
        found->one_process &= !found->worst || found->worst->source == site->source;
        if (!found->worst || site->worst_ns > found->worst->worst_ns) found->worst = site;
        if (!found->costliest || site->ns > found->costliest->ns) found->costliest = site;
    }
}

bool wt_matters(const struct wt_inquiry *inquiry, uint64_t ns) {
    return ns >= MIN_STAKE_NS && ns >= inquiry->pass->report->findings.examined_ns / 100 * NOTABLE_PERCENT;
}

uint64_t wt_case_stake(const struct wt_inquiry *inquiry, const struct wt_case *found) {
    return found->ns - wt_min(found->ns, inquiry->taken_ns[found->rule]);
}

unsigned wt_percent(uint64_t part, uint64_t whole) {
    return (unsigned)wt_min(wt_or_zero(wt_ratio(part, whole, 100)), 100);
}

WT_PRINTF(2, 0) static const char *format_text(struct wt_inquiry *inquiry, const char *format, va_list arguments) {
    char *text;
    return wt_pass_keep(inquiry->pass, vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

struct wt_report_finding *wt_finding_add(struct wt_inquiry *inquiry, uint64_t at_stake_ns, const char *format, ...) {
    struct wt_report_findings *findings = &inquiry->pass->report->findings;
    va_list arguments;
    va_start(arguments, format);
    const struct wt_report_finding finding = {
        .message = format_text(inquiry, format, arguments),
        .at_stake_ns = at_stake_ns,
        .bytes = WT_ABSENT,
        .variant = WT_ABSENT,
        .place.line = WT_ABSENT,
        .device = WT_ABSENT,
        .start_ns = WT_ABSENT,
        .duration_ns = WT_ABSENT,
    };
    va_end(arguments);
    if (WT_PUSH(&findings->list, finding)) return &findings->list.items[findings->list.count - 1];
    inquiry->pass->failed = true;
    return NULL;
}

void wt_finding_note(struct wt_inquiry *inquiry, struct wt_report_finding *finding, const char *format, ...) {
    if (finding->evidence_count == WT_MAX_EVIDENCE) return;
    va_list arguments;
    va_start(arguments, format);
    finding->evidence[finding->evidence_count++] = format_text(inquiry, format, arguments);
    va_end(arguments);
}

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

/* The innermost scope that holds nearly all of it, or else the outermost that holds the most. */
static void place_in_scope(struct wt_inquiry *inquiry, struct wt_report_finding *finding, const struct wt_case *found) {
    const struct wt_family *families = inquiry->families.list.items;
    uint64_t *sums = calloc(inquiry->families.list.count, sizeof *sums);
    if (!sums) {
        inquiry->pass->failed = true;
        return;
    }
    for (size_t i = 0; i < inquiry->sites.count; i++)
        if (belongs(inquiry, found, &inquiry->sites.items[i]))
            wt_sum(&sums[inquiry->sites.items[i].family], inquiry->sites.items[i].ns);
    uint32_t best = 0;
    for (uint32_t i = (uint32_t)inquiry->families.list.count - 1; i; i--) {
        wt_sum(&sums[families[i].parent], sums[i]);
        if (wt_percent(sums[i], found->ns) >= 75) {
            best = i;
            break;
        }
        if (!families[i].parent && wt_percent(sums[i], found->ns) >= 33 && (!best || sums[i] > sums[best])) best = i;
    }
    finding->scope = wt_family_path(inquiry, best);
    if (best && wt_percent(sums[best], found->ns) < 90)
        wt_finding_note(inquiry, finding, "%u%% of it is in that scope.", wt_percent(sums[best], found->ns));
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
        if (!site->origin || !belongs(inquiry, found, site)) continue;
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

void wt_finding_place(struct wt_inquiry *inquiry, struct wt_report_finding *finding, const struct wt_case *found) {
    const struct wt_pass *pass = inquiry->pass;
    struct wt_origin_parts parts = {0};
    if (!found->worst) return;
    place_in_scope(inquiry, finding, found);
    const unsigned share = wt_percent(find_commonest(inquiry, found, LINE, &parts), found->ns);
    if (share >= 33) finding->place = wt_pass_place(pass, &parts);
    if (share >= 33 && share < 90) wt_finding_note(inquiry, finding, "%u%% of it is at that line.", share);
    if (wt_percent(find_commonest(inquiry, found, OPERATOR, &parts), found->ns) > 50)
        finding->operator_name = wt_optional_text(pass->dictionary, parts.operator_name);
    if (wt_percent(find_commonest(inquiry, found, MODULE, &parts), found->ns) > 50)
        finding->module = wt_optional_text(pass->dictionary, parts.module);
    if (found->one_process) finding->process = inquiry->subjects[found->worst->source].source->process;
    finding->start_ns = found->worst->worst_start_ns;
    finding->duration_ns = found->worst->worst_ns;
}
