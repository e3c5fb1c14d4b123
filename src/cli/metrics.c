/* `warptape metrics`: lists and searches the hardware counters that `profile` can collect. */
#include "cli/metrics.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "cli/commands.h"
#include "cli/terminal.h"

enum { DEFAULT_TOP = 30 };

struct options {
    const char *chip, *cupti;
    uint64_t device, top;
    unsigned engine;
    enum wt_color_choice color;
    bool all, json, help;
    WT_ARRAY(char *) words;
};

static bool parse_engine(const char *text, void *field) {
    unsigned *engine = field;
    struct wt_error *error = wt_engines_parse(text, engine);
    const bool is_one = !error && *engine && !(*engine & (*engine - 1));
    wt_error_free(error);
    return is_one && *engine != WT_ENGINE_PC;
}

static const struct wt_value engine_value = {parse_engine, "one of counters, scopes, pm and sass"};

#define FIELD(member) offsetof(struct options, member)

static const struct wt_argument flags[] = {
    {"--engine", "NAME", &engine_value, FIELD(engine), "counters (the default), scopes, pm or sass"},
    {"--chip", "NAME", &wt_value_text, FIELD(chip), "as GH100; then no GPU is needed"},
    {"--device", "N", &wt_value_number, FIELD(device), "the GPU whose chip is taken otherwise (0)"},
    {"--all", "", NULL, FIELD(all), "every match, or with no search every metric"},
    {"--top", "N", &wt_value_count, FIELD(top), "how many matches to show (30); JSON has them all"},
    {"--cupti", "FILE", &wt_value_text, FIELD(cupti), "the libcupti to ask; else WARPTAPE_CUPTI, or the usual one"},
    {"--color", "WHEN", &wt_value_color, FIELD(color), "auto, always or never; auto honours NO_COLOR"},
    {"--json", "", NULL, FIELD(json), "for programs"},
    {"--help", "", NULL, FIELD(help), "this text"},
};

static void print_help(void) {
    puts("Usage: warptape metrics [options] [WORD... | NAME...]\n\n"
         "Lists the counters that `warptape profile` collects by default, or searches all that the\n"
         "chip has for those with every word in their name or description. Whole names, NVIDIA's\n"
         "or ours, are shown with their submetrics and the passes that they need.\n");
    wt_arguments_help(stdout, flags, WT_COUNT(flags));
    puts("\nExamples:\n"
         "  warptape metrics bank conflicts\n"
         "  warptape metrics --chip GH100 l2_hit_percent dram__bytes_read.sum\n"
         "  warptape metrics --engine pm tensor");
}

/* A list may be pasted from --metrics, commas and all. */
static struct wt_error *parse(int argc, char **argv, struct options *options) {
    const char **operands = calloc((size_t)argc, sizeof *operands);
    if (!operands) return wt_error_no_memory();
    struct wt_error *error =
        wt_arguments_parse_several(argc, argv, flags, WT_COUNT(flags), options, operands, (size_t)argc);
    for (const char **rest = operands; !error && *rest; rest++)
        for (char *state, *word = strtok_r((char *)*rest, ", ", &state); word && !error;
             word = strtok_r(NULL, ", ", &state))
            if (!WT_PUSH(&options->words, word)) error = wt_error_no_memory();
    free(operands);
    if (!error && options->chip && options->device != WT_ABSENT)
        return wt_error_new(WT_ERROR_USAGE, "--chip and --device each say which chip is meant; choose one");
    return error;
}

/* Its base is NULL if the chip lacks it. */
static struct wt_listed_metric look_up(const struct wt_glossary *glossary, const char *name) {
    const struct wt_known_metric *known = wt_glossary_set(glossary) ? wt_known_metric_find(name) : NULL;
    if (known) name = known->name;
    return (struct wt_listed_metric){name, known, wt_glossary_find(glossary, name), WT_ABSENT};
}

static struct wt_error *refuse(const struct wt_glossary *glossary, const char *word, const char *what) {
    char nearest[WT_GLOSSARY_NAME_BYTES], engine[WT_ENGINES_TEXT_BYTES];
    wt_glossary_passes(glossary, word, nearest);
    wt_engines_format(glossary->engine, engine);
    const bool helps = *nearest && strcmp(nearest, word) != 0;
    return wt_error_new(WT_ERROR_UNAVAILABLE, "the %s engine has no metric %s '%s' on %s; %s%s", engine, what, word,
                        glossary->chip, helps ? "the nearest name is " : "try another --engine", helps ? nearest : "");
}

static bool add_defaults(struct wt_metric_listing *listing) {
    for (const struct wt_known_metric *known = wt_known_metrics; known->key; known++) {
        const struct wt_listed_metric metric = look_up(&listing->glossary, known->key);
        if (known->sets & wt_glossary_set(&listing->glossary) && metric.base && !WT_PUSH(&listing->metrics, metric))
            return false;
    }
    return true;
}

static struct wt_error *list_defaults(struct wt_metric_listing *listing) {
    char unused[WT_GLOSSARY_NAME_BYTES];
    listing->kind = WT_LISTED_DEFAULTS;
    listing->passes = wt_glossary_passes(&listing->glossary, "", unused);
    return add_defaults(listing) ? NULL : wt_error_no_memory();
}

/* A name without a submetric cannot be collected, and is scheduled with the usual one. */
static void complete(const struct wt_listed_metric *metric, char name[WT_GLOSSARY_NAME_BYTES]) {
    const char *type = metric->base->type;
    const char *ending = !type || strcmp(metric->name, metric->base->name) != 0 ? ""
                         : strcmp(type, "counter") == 0                         ? ".sum"
                         : strcmp(type, "ratio") == 0                           ? ".ratio"
                                                                                : ".avg.pct_of_peak_sustained_elapsed";
    snprintf(name, WT_GLOSSARY_NAME_BYTES, "%s%s", metric->name, ending);
}

static struct wt_error *add_named(struct wt_metric_listing *listing, const char *word, struct wt_bytes *list) {
    const struct wt_glossary *glossary = &listing->glossary;
    char name[WT_GLOSSARY_NAME_BYTES] = "default", unused[WT_GLOSSARY_NAME_BYTES];
    if (strcmp(word, name) == 0) {
        if (!add_defaults(listing)) return wt_error_no_memory();
    } else {
        struct wt_listed_metric metric = look_up(glossary, word);
        complete(&metric, name);
        metric.passes = wt_glossary_passes(glossary, name, unused);
        if (metric.passes == WT_ABSENT && strcmp(metric.name, metric.base->name) != 0)
            return refuse(glossary, word, "called");
        if (!WT_PUSH(&listing->metrics, metric)) return wt_error_no_memory();
    }
    wt_bytes_append(list, name, strlen(name));
    wt_bytes_append(list, ",", 1);
    return list->failed ? wt_error_no_memory() : NULL;
}

static struct wt_error *list_named(struct wt_metric_listing *listing, const struct options *options) {
    struct wt_bytes list = {0};
    struct wt_error *error = NULL;
    char unused[WT_GLOSSARY_NAME_BYTES];
    listing->kind = WT_LISTED_BY_NAME;
    for (size_t i = 0; !error && i < options->words.count; i++)
        error = add_named(listing, options->words.items[i], &list);
    if (!error && list.count) {
        list.items[list.count - 1] = '\0';
        listing->passes = listing->metrics.count == 1
                              ? listing->metrics.items->passes
                              : wt_glossary_passes(&listing->glossary, (char *)list.items, unused);
    }
    free(list.items);
    return error;
}

enum match { IN_NAMES, IN_DESCRIPTION, NOWHERE };

static enum match match_word(const struct wt_listed_metric *metric, const char *word) {
    if (strcasestr(metric->name, word) || (metric->known && strcasestr(metric->known->key, word))) return IN_NAMES;
    return metric->base->description && strcasestr(metric->base->description, word) ? IN_DESCRIPTION : NOWHERE;
}

static bool add_if(struct wt_metric_listing *listing, struct wt_listed_metric metric, const struct options *options,
                   enum match wanted) {
    enum match worst = metric.base ? IN_NAMES : NOWHERE;
    for (size_t i = 0; worst != NOWHERE && i < options->words.count; i++) {
        const enum match match = match_word(&metric, options->words.items[i]);
        if (match > worst) worst = match;
    }
    return worst != wanted || WT_PUSH(&listing->metrics, metric);
}

/* Those that match by name come first, and among them ours. */
static struct wt_error *list_matches(struct wt_metric_listing *listing, const struct options *options) {
    const struct wt_glossary *glossary = &listing->glossary;
    bool whole = true;
    listing->kind = WT_LISTED_MATCHES;
    for (enum match wanted = IN_NAMES; wanted < NOWHERE; wanted++) {
        for (const struct wt_known_metric *known = wt_known_metrics; known->key; known++)
            whole &= !wt_glossary_set(glossary) || add_if(listing, look_up(glossary, known->key), options, wanted);
        for (const struct wt_base_metric *base = glossary->metrics.items;
             base < glossary->metrics.items + glossary->metrics.count; base++)
            whole &= add_if(listing, (struct wt_listed_metric){base->name, NULL, base, WT_ABSENT}, options, wanted);
    }
    if (!whole) return wt_error_no_memory();
    if (listing->metrics.count) return NULL;
    if (options->words.count == 1) return refuse(glossary, options->words.items[0], "with");
    return wt_error_new(WT_ERROR_UNAVAILABLE, "no metric of %s has all of these words; leave one out", glossary->chip);
}

static bool is_name(const struct wt_glossary *glossary, const char *word) {
    return strcmp(word, "default") == 0 ? wt_glossary_set(glossary) != 0 : look_up(glossary, word).base != NULL;
}

static struct wt_error *list(struct wt_metric_listing *listing, const struct options *options) {
    const char *other = NULL;
    bool meant_as_names = false;
    for (size_t i = 0; i < options->words.count; i++) {
        const char *word = options->words.items[i];
        if (is_name(&listing->glossary, word))
            /* A key such as `instructions` is also a word that one would search for. */
            meant_as_names |= strchr(word, '_') || strcmp(word, "default") == 0;
        else if (!other)
            other = word;
    }
    if (!options->words.count && !options->all && wt_glossary_set(&listing->glossary)) return list_defaults(listing);
    if (options->all || !options->words.count || (other && !meant_as_names)) return list_matches(listing, options);
    return other ? refuse(&listing->glossary, other, "called") : list_named(listing, options);
}

static struct wt_error *run(const struct options *options) {
    struct wt_metric_listing listing = {.passes = WT_ABSENT};
    const char *cupti = options->cupti ? options->cupti : getenv("WARPTAPE_CUPTI");
    struct wt_error *error = wt_glossary_init(&listing.glossary, cupti ? cupti : "", options->chip,
                                              options->device == WT_ABSENT ? 0 : options->device, options->engine);
    if (!error) error = list(&listing, options);
    signal(SIGPIPE, SIG_IGN);
    const struct wt_page_options page = wt_terminal_page(options->all ? SIZE_MAX : options->top, options->color);
    if (!error && options->json) wt_metric_listing_json(stdout, &listing);
    if (!error && !options->json) error = wt_metric_listing_show(stdout, &listing, &page);
    free(listing.metrics.items);
    wt_glossary_deinit(&listing.glossary);
    return error ? error : wt_terminal_finish();
}

int wt_command_metrics(int argc, char **argv) {
    struct options options = {.device = WT_ABSENT, .top = DEFAULT_TOP, .engine = WT_ENGINE_COUNTERS};
    struct wt_error *error = parse(argc, argv, &options);
    if (!error && options.help) print_help();
    if (!error && !options.help) error = run(&options);
    free(options.words.items);
    return error ? wt_terminal_fail(error) : 0;
}
