/* What people write: configurations, budgets, values of flags, and names. */
#include "analysis/demangle.h"
#include "analysis/match.h"
#include "base/dates.h"
#include "base/spelling.h"
#include "binary/arch.h"
#include "binary/gpus.h"
#include "cli/address.h"
#include "cli/budgets.h"
#include "config/engines.h"
#include "config/options.h"
#include "config/rules.h"
#include "fleet/store.h"
#include "gpufl/options.h"
#include "render/gate.h"
#include "render/short_name.h"
#include "render/text.h"
#include "sources/host/command_line.h"
#include "targets.h"
#include "warehouse/clickhouse.h"
#include "writer/triggers_steps.h"

enum { MAX_WORDS = 16 };

/* The parts are a file, a server's configuration, and settings. */
void fuzz_config(struct wt_cursor input) {
    static struct wt_options options, before;
    fuzz_write_part("file", fuzz_part(&input));
    const struct wt_cursor text = fuzz_part(&input);
    for (enum wt_mode mode = WT_MODE_RECORD; mode <= WT_MODE_WATCH; mode++) {
        fuzz_must(wt_options_load(&before, mode, NULL));
        options = before;
        fuzz_ok(wt_options_read_remote(&options, &(struct wt_remote_config){"remote", fuzz_string(text), ""}));
        /* A server sets no path and no address. */
        for (const struct wt_option *option = wt_option_table; option->name; option++)
            if (option->type == WT_OPTION_PATH)
                FUZZ_CHECK(strcmp((char *)&options + option->offset, (char *)&before + option->offset) == 0);
        FUZZ_CHECK(!*options.push && !*options.config_url);

        fuzz_ok(wt_options_read_file(&options, "file"));
        struct wt_cursor settings = input;
        for (const char *line; (line = fuzz_line(&settings));) fuzz_ok(wt_options_apply(&options, line));
        fuzz_ok(wt_options_check(&options));
    }
}

/* The parts are a file, a server's configuration, and arguments. */
void fuzz_gpufl_options(struct wt_cursor input) {
    static struct wt_gpufl_options options;
    fuzz_write_part("file", fuzz_part(&input));
    const char *remote = fuzz_string(fuzz_part(&input)), *arguments[MAX_WORDS + 2] = {0};
    size_t count = 0;
    while (count < MAX_WORDS && (arguments[count] = fuzz_line(&input))) count++;
    arguments[count] = "config_file=file"; /* last, so that no input names another */
    options = (struct wt_gpufl_options){0};
    fuzz_ok(wt_gpufl_options_load(&options, arguments, remote));
    wt_gpufl_options_deinit(&options);
}

static void hold_to(const struct wt_budgets *budgets) {
    static const struct wt_page_options page = {80, SIZE_MAX, false};
    const struct wt_digest_query query = {.filter = WT_NO_FILTER};
    struct wt_tape *tape;
    struct wt_gate gate = {0};
    fuzz_must(wt_tape_open(TESTS_FOLDER "/recorded/findings-healthy", &tape));
    fuzz_ok(wt_gate_hold_to_budgets(&gate, tape, &query, budgets->list.items, wt_min(budgets->list.count, 8)));
    fuzz_ok(wt_gate_hold_to_counters(&gate, tape, &query.filter, budgets->counters.items,
                                     wt_min(budgets->counters.count, 2)));
    fuzz_must(wt_render_gate(fuzz_out(), &gate, &page));
    fuzz_expect_page();
    fuzz_must(wt_render_gate_json(fuzz_out(), &gate, &page));
    fuzz_expect_json();
    fuzz_must(wt_render_gate_markdown(fuzz_out(), &gate, &page));
    fuzz_must(wt_render_gate_junit(fuzz_out(), &gate, &page));
    wt_gate_deinit(&gate);
    wt_tape_close(tape);
}

void fuzz_budgets(struct wt_cursor input) {
    struct wt_budgets budgets = {0};
    fuzz_write_part("file", input);
    if (fuzz_ok(wt_budgets_read(&budgets, "file"))) hold_to(&budgets);
    wt_budgets_deinit(&budgets);
}

static void parse_quantities(const char *text) {
    uint64_t value;
    if (wt_parse_bytes(text, &value)) FUZZ_CHECK(value <= INT64_MAX && *wt_format_bytes(value).text);
    if (wt_parse_duration(text, &value)) FUZZ_CHECK(value <= INT64_MAX && *wt_format_duration(value).text);
    if (wt_parse_integer(text, &value)) FUZZ_CHECK(value == strtoull(text, NULL, 10) && *wt_format_count(value).text);
    wt_parse_utc(text, &value);
}

static void parse_addresses(const char *text) {
    char host[WT_HOST_BYTES], run[WT_RUN_NAME_BYTES];
    struct wt_clickhouse clickhouse = {0};
    wt_address_split(text, host, &(uint64_t){0});
    fuzz_ok(wt_options_check_url(text, "--push"));
    /* The database goes into SQL as it is. */
    if (fuzz_ok(wt_clickhouse_parse(text, &clickhouse))) FUZZ_CHECK(!strpbrk(clickhouse.database, "'`\\ ;"));
    wt_clickhouse_deinit(&clickhouse);
    fuzz_ok(wt_clickhouse_check_not_meant(text));
    /* What `ps` shows from then on. */
    char *shown = fuzz_format("%s", text);
    const char *kept;
    FUZZ_CHECK(wt_value_clickhouse.parse(shown, &kept) && strcmp(kept, text) == 0 && !strstr(shown, "password="));
    wt_argument_echo(text);
    wt_stored_stream_parse(text, &(struct wt_stored_stream){0});
    wt_stored_run_name(text, 1, 1, run);
    FUZZ_CHECK(wt_is_plain_name(run));
}

/* Each line goes to every parser of a single value, and all are one command line. */
void fuzz_values(struct wt_cursor input) {
    struct wt_command_line command = {0};
    for (const char *text; (text = fuzz_line(&input));) {
        struct wt_rules rules = {0};
        struct wt_arch arch = {0};
        parse_quantities(text);
        parse_addresses(text);
        fuzz_ok(wt_rules_parse(text, "--rule", &rules));
        fuzz_ok(wt_engines_parse(text, &(unsigned){0}));
        if (wt_arch_parse(text, &arch)) wt_arch_name(arch);
        wt_gpu_parse(text, &(uint32_t){0});
        wt_arch_list_has(text, arch, &(bool){false});
        wt_spelling_offer(&(struct wt_spelling){.wanted = text}, "utilization");
        wt_command_line_add(&command, text);
    }
    free(command.text.items);
}

/* Each line is a symbol, and a pattern for the one before. */
void fuzz_names(struct wt_cursor input) {
    const size_t width = 8 + input.left % 64;
    const char *names[MAX_WORDS], *symbol;
    char *shortened[MAX_WORDS];
    size_t count = 0;
    for (; count < MAX_WORDS && (symbol = fuzz_line(&input)); count++) {
        const char *name = names[count] = fuzz_keep(wt_text_clean(fuzz_keep(wt_demangle(symbol))));
        const char *other = names[count ? count - 1 : 0];
        FUZZ_CHECK((shortened[count] = wt_short_name(name, width)) && wt_text_width(shortened[count]) <= width);
        fuzz_keep(wt_short_name_unlike(name, other, width));
        char *fitted = fuzz_keep(malloc(strlen(name) + 3));
        wt_text_fit(name, width, fitted);
        FUZZ_CHECK(wt_text_width(fitted) <= width);
        wt_match_kernel(symbol, other, other);
        wt_match_module(symbol, other);
        wt_match_operator(symbol, other);
        wt_match_line(symbol, other, 1);
        char *step = fuzz_format("%s", name);
        wt_steps_drop_numbers(step);
        FUZZ_CHECK(!strpbrk(step, "0123456789"));
        wt_name_suggests_step(name);
        wt_kernel_communicates(name);
        wt_kernel_is_tuned(name);
    }
    FUZZ_CHECK(wt_short_names_tell_apart(names, shortened, count, width));
    FILE *out = fuzz_out();
    while (count) fprintf(out, "%s\n", (char *)fuzz_keep(shortened[--count]));
    fuzz_expect_page();
}
