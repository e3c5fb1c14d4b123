#include <string.h>

#include "cli/metrics.h"
#include "render/json.h"
#include "render/sheet.h"

enum { SCHEMA = 1 };

static bool is_default(const struct wt_metric_listing *listing, const struct wt_listed_metric *metric) {
    return metric->known && metric->known->sets & wt_glossary_set(&listing->glossary);
}

static size_t submetrics_of(const struct wt_metric_listing *listing, const struct wt_listed_metric *metric,
                            const char *const **submetrics) {
    const bool wanted = listing->kind == WT_LISTED_BY_NAME && metric->passes != WT_ABSENT;
    return wanted ? wt_glossary_submetrics(&listing->glossary, metric->base, submetrics) : 0;
}

/* Names are never shortened or wrapped, so that they can be copied. */
static void show_name(struct wt_sheet *sheet, const struct wt_listed_metric *metric) {
    fputs("  ", sheet->out);
    if (metric->known) {
        wt_sheet_put(sheet, WT_ACCENT, metric->known->key, strlen(metric->known->key));
        fputs(" = ", sheet->out);
    }
    wt_sheet_put(sheet, WT_BOLD, metric->name, strlen(metric->name));
    fputc('\n', sheet->out);
}

static void show_briefly(struct wt_sheet *sheet, const struct wt_listed_metric *metric) {
    show_name(sheet, metric);
    if (metric->base->description) wt_sheet_say_under(sheet, 4, metric->base->description);
}

static void show_fully(struct wt_sheet *sheet, const struct wt_metric_listing *listing,
                       const struct wt_listed_metric *metric) {
    const struct wt_base_metric *base = metric->base;
    const struct {
        const char *label, *text;
    } facts[] = {
        {"description", base->description}, {"type", base->type}, {"unit", base->unit}, {"part", base->hardware}};
    show_name(sheet, metric);
    for (size_t i = 0; i < WT_COUNT(facts); i++)
        if (facts[i].text) wt_sheet_say(sheet, WT_PLAIN, facts[i].label, "%s", facts[i].text);
    if (metric->passes != WT_ABSENT) wt_sheet_say(sheet, WT_PLAIN, "passes", "%s", wt_show_count(metric->passes).text);
    const char *const *submetrics = NULL;
    const size_t count = submetrics_of(listing, metric, &submetrics);
    for (size_t i = 0; i < count; i++) wt_sheet_item(sheet, "%s", submetrics[i]);
    wt_sheet_say_list(sheet, WT_DIM, "submetrics");
    fputc('\n', sheet->out);
}

static void show_advice(struct wt_sheet *sheet, const struct wt_metric_listing *listing) {
    const enum wt_engine engine = listing->glossary.engine;
    if (listing->passes != WT_ABSENT && listing->metrics.count > 1)
        wt_sheet_say(sheet, WT_PLAIN, NULL, "Together they need %s.", wt_format_counted(listing->passes, "pass").text);
    if (engine == WT_ENGINE_PM && listing->passes != WT_ABSENT && listing->passes > 1)
        wt_sheet_say(sheet, WT_WARNING, NULL, "The pm engine can sample only what fits into one pass.");
    if (engine == WT_ENGINE_SASS)
        wt_sheet_say(sheet, WT_DIM, NULL,
                     "The sass engine counts executions, threads, sectors, wavefronts and divergent branches by "
                     "instruction. For a kernel's total of another, give its name and .sum to --metrics.");
    else if (listing->kind == WT_LISTED_DEFAULTS)
        wt_sheet_say(sheet, WT_DIM, NULL, "`warptape metrics WORD...` searches all %s, and --all lists them.",
                     wt_show_count(listing->glossary.metrics.count).text);
    else
        wt_sheet_say(sheet, WT_DIM, NULL, "%s takes a key, or a name with a submetric%s.",
                     engine == WT_ENGINE_PM ? "--pm-metrics" : "--metrics",
                     listing->kind == WT_LISTED_MATCHES ? ", which `warptape metrics NAME` lists" : "");
}

struct wt_error *wt_metric_listing_show(FILE *out, const struct wt_metric_listing *listing,
                                        const struct wt_page_options *options) {
    struct wt_sheet sheet = wt_sheet_begin(out, options);
    char engine[WT_ENGINES_TEXT_BYTES];
    wt_engines_format(listing->glossary.engine, engine);
    fprintf(out, "%s of the %s engine on %s\n\n", listing->kind == WT_LISTED_DEFAULTS ? "Default metrics" : "Metrics",
            engine, listing->glossary.chip);
    const size_t count = listing->metrics.count;
    const size_t shown = listing->kind == WT_LISTED_MATCHES ? wt_min(count, options->top) : count;
    bool spaced = false;
    for (const struct wt_listed_metric *metric = listing->metrics.items; metric < listing->metrics.items + shown;
         metric++) {
        if ((spaced = metric->passes != WT_ABSENT))
            show_fully(&sheet, listing, metric);
        else
            show_briefly(&sheet, metric);
    }
    wt_sheet_more(&sheet, count - shown, "metric");
    if (!spaced) fputc('\n', out);
    show_advice(&sheet, listing);
    return wt_sheet_end(&sheet);
}

static void put_metric(struct wt_json *json, const struct wt_metric_listing *listing,
                       const struct wt_listed_metric *metric) {
    wt_json_open(json, NULL, '{');
    wt_json_text(json, "name", metric->name);
    wt_json_text(json, "key", metric->known ? metric->known->key : NULL);
    wt_json_text(json, "base", metric->base->name);
    wt_json_text(json, "description", metric->base->description);
    wt_json_text(json, "type", metric->base->type);
    wt_json_text(json, "unit", metric->base->unit);
    wt_json_text(json, "part", metric->base->hardware);
    if (wt_glossary_set(&listing->glossary)) wt_json_boolean(json, "default", is_default(listing, metric));
    wt_json_integer(json, "passes", metric->passes);
    const char *const *submetrics = NULL;
    const size_t count = submetrics_of(listing, metric, &submetrics);
    if (count) wt_json_open(json, "submetrics", '[');
    for (size_t i = 0; i < count; i++) wt_json_text(json, NULL, submetrics[i]);
    if (count) wt_json_close(json, ']');
    wt_json_close(json, '}');
}

void wt_metric_listing_json(FILE *out, const struct wt_metric_listing *listing) {
    struct wt_json json = {.out = out};
    char engine[WT_ENGINES_TEXT_BYTES];
    wt_engines_format(listing->glossary.engine, engine);
    wt_json_open(&json, NULL, '{');
    wt_json_integer(&json, "schema", SCHEMA);
    wt_json_text(&json, "chip", listing->glossary.chip);
    wt_json_text(&json, "engine", engine);
    wt_json_integer(&json, "passes", listing->passes);
    wt_json_open(&json, "metrics", '[');
    for (size_t i = 0; i < listing->metrics.count; i++) put_metric(&json, listing, &listing->metrics.items[i]);
    wt_json_close(&json, ']');
    wt_json_close(&json, '}');
}
