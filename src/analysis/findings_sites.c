/* The time that is charged to each rule and place, and how findings are made of it. */
#include <stdarg.h>
#include <stdio.h>

#include "analysis/findings_inquiry.h"

enum {
    MAX_SITES = 1 << 16, /* later charges lose their place */
    NOTABLE_PERCENT = 5,
    MIN_STAKE_NS = 1000000,
};

static uint64_t key_of(const struct wt_site *site) {
    return wt_pair_key(
        wt_pair_key((uint64_t)site->source << 32 | site->rule, (uint64_t)site->subject << 32 | site->family),
        site->origin);
}

static struct wt_site *look_up_site(struct wt_inquiry *inquiry, struct wt_site wanted) {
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
    return &inquiry->sites.items[place];
}

static struct wt_site *find_site(struct wt_inquiry *inquiry, uint32_t source, const struct wt_charge *charge) {
    const uint32_t family = inquiry->families.of_scope[charge->scope];
    const uint32_t hash = charge->subject + 37 * family + 101 * charge->origin + 211 * charge->rule + 401 * source;
    uint32_t *guess = &inquiry->recent_sites[hash % WT_COUNT(inquiry->recent_sites)];
    struct wt_site *site = *guess < inquiry->sites.count ? &inquiry->sites.items[*guess] : NULL;
    if (site && site->subject == charge->subject && site->family == family && site->origin == charge->origin &&
        site->rule == charge->rule && site->source == source)
        return site;
    site = look_up_site(inquiry,
                        (struct wt_site){charge->rule, source, charge->subject, family, .origin = charge->origin});
    if (site) *guess = (uint32_t)(site - inquiry->sites.items);
    return site;
}

void wt_charge(struct wt_inquiry *inquiry, struct wt_subject *subject, const struct wt_charge *charge) {
    struct wt_site *site = find_site(inquiry, (uint32_t)subject->source->index, charge);
    if (!site) {
        inquiry->pass->failed = true;
        return;
    }
    if (site->generation != subject->generation) site->count = site->ns = site->worst.ns = site->second.ns = 0;
    site->generation = subject->generation;
    wt_sum(&site->ns, charge->ns);
    const struct wt_instance instance = {charge->start_ns, charge->ns};
    if (!site->count++ || charge->ns > site->worst.ns) {
        site->second = site->worst;
        site->worst = instance;
        site->gpu = charge->gpu;
    } else if (charge->ns > site->second.ns) {
        site->second = instance;
    }
    site->count += charge->repeats;
    /* Communication's sites only say where it was: how much of it was exposed shows later. */
    if (charge->rule != WT_RULE_EXPOSED_COMMUNICATION) subject->stepping.current.charged_ns[charge->rule] += charge->ns;
}

bool wt_site_counts(const struct wt_inquiry *inquiry, const struct wt_site *site) {
    const struct wt_subject *subject = &inquiry->subjects[site->source];
    return site->count && site->generation == subject->generation && !subject->lossy;
}

bool wt_case_holds(const struct wt_inquiry *inquiry, const struct wt_case *found, const struct wt_site *site) {
    if (site->rule != found->rule || !wt_site_counts(inquiry, site)) return false;
    const bool of_kernels = site->rule >= WT_RULE_SMALL_GRID && site->rule <= WT_RULE_LOCAL_MEMORY;
    return found->subject == WT_ANY_SUBJECT ||
           found->subject == (of_kernels ? inquiry->shapes[site->subject].variant : site->subject);
}

void wt_case_gather(const struct wt_inquiry *inquiry, struct wt_case *found) {
    found->one_process = true;
    for (size_t i = 0; i < inquiry->sites.count; i++) {
        const struct wt_site *site = &inquiry->sites.items[i];
        if (!wt_case_holds(inquiry, found, site)) continue;
        found->count += site->count;
        wt_sum(&found->ns, site->ns);
        found->one_process &= !found->worst || found->worst->source == site->source;
        if (!found->worst || site->worst.ns > found->worst->worst.ns) found->worst = site;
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
