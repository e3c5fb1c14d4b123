/* All that reads a tape's rows, of rows.h. A line "flags ..." has the filters, and "get ..." asks the viewer. */
#include <event2/http.h>
#include <event2/keyvalq_struct.h>

#include "analysis/filter_flags.h"
#include "binary/inventory.h"
#include "export/export.h"
#include "gpufl/reading/report.h"
#include "profile/differences.h"
#include "render/comparison.h"
#include "render/gate.h"
#include "render/postmortem.h"
#include "render/report_json.h"
#include "render/summary.h"
#include "rows.h"
#include "standins.h"
#include "targets.h"
#include "view/server.h"
#include "warehouse/rollup.h"

enum { MAX_FLAGS = 32, MAX_PERIODS = 4 };

/* What follows the word on the next line that begins with it. */
static char *find_line(struct wt_cursor *text, const char *word) {
    for (char *line; (line = fuzz_line(text));)
        if (strcmp(fuzz_word(&line), word) == 0) return line;
    return NULL;
}

static struct wt_filter filter_of(struct wt_cursor text) {
    struct options {
        struct wt_filter filter;
        bool help;
    } options = {WT_NO_FILTER, false};
    static const struct wt_argument flags[] = {WT_FILTER_ARGUMENTS(0),
                                               {"--help", "", NULL, offsetof(struct options, help), ""}};
    char *words[MAX_FLAGS + 1] = {"report"};
    int count = 1;
    for (char *line = find_line(&text, "flags"); line && *line && count < MAX_FLAGS;) words[count++] = fuzz_word(&line);
    const char *path;
    return fuzz_ok(wt_arguments_parse(count, words, flags, WT_COUNT(flags), &options, &path)) ? options.filter
                                                                                              : WT_NO_FILTER;
}

/* ---- Reports ---- */

static void report_on(struct wt_tape *tape, const struct wt_filter *filter, const struct wt_page_options *page) {
    struct wt_report *report = NULL;
    if (!fuzz_ok(wt_profiled_report_create(tape, filter, NULL, &report))) return;
    if (report->profile) fuzz_ok(wt_profile_detail(report->profile, 2));
    fuzz_must(wt_render_page(fuzz_out(), report, page));
    fuzz_expect_page();
    wt_render_json(fuzz_out(), report);
    fuzz_expect_json();
    wt_report_destroy(report);
}

static void examine(struct wt_tape *tape, const struct wt_filter *filter, const struct wt_page_options *page) {
    const struct wt_postmortem_query query = {
        .pid = filter->pid, .rank = filter->rank, .launches = 8, .detailed = 4, .now_ns = UINT64_C(1) << 61};
    struct wt_postmortem *postmortem = NULL;
    if (!fuzz_ok(wt_postmortem_create(tape, &query, &postmortem))) return;
    fuzz_must(wt_render_postmortem(fuzz_out(), postmortem, page));
    fuzz_expect_page();
    fuzz_must(wt_render_postmortem_json(fuzz_out(), postmortem));
    fuzz_expect_json();
    wt_postmortem_destroy(postmortem);
}

void fuzz_analyse(const char *path, struct wt_cursor text) {
    const struct wt_filter filter = filter_of(text);
    const struct wt_page_options page = {40 + text.left % 100, text.left % 2 ? SIZE_MAX : 3, false};
    struct wt_tape *tape = NULL;
    if (!fuzz_ok(wt_tape_open(path, &tape))) return;
    report_on(tape, &filter, &page);
    examine(tape, &filter, &page);
    wt_tape_close(tape);
}

static void gate_on(const struct wt_comparison *comparison, const struct wt_page_options *page) {
    struct wt_gate gate = {0};
    FUZZ_CHECK(wt_gate_hold_tape(&gate, "after", comparison->after) &&
               wt_gate_hold_to_baseline(&gate, comparison, 0.1));
    fuzz_must(wt_render_gate(fuzz_out(), &gate, page));
    fuzz_expect_page();
    fuzz_must(wt_render_gate_json(fuzz_out(), &gate, page));
    fuzz_expect_json();
    wt_gate_deinit(&gate);
}

static void compare(struct wt_tape *const tapes[2], const struct wt_filter *filter) {
    static const char *const names[] = {"before", "after"};
    static const struct wt_page_options page = {80, SIZE_MAX, false};
    const struct wt_digest_query query = {*filter, false, NULL};
    struct wt_comparison comparison = {0};
    struct wt_profile_differences profiles = {0};
    if (fuzz_ok(wt_comparison_init(&comparison, tapes, names, &query, WT_DEFAULT_TOLERANCE)) &&
        fuzz_ok(wt_profile_differences_init(&profiles, tapes, names, filter, WT_DEFAULT_TOLERANCE))) {
        fuzz_must(wt_render_comparison(fuzz_out(), &comparison, &profiles, names, &page));
        fuzz_expect_page();
        wt_render_comparison_json(fuzz_out(), &comparison, &profiles, names);
        fuzz_expect_json();
        gate_on(&comparison, &page);
    }
    wt_profile_differences_deinit(&profiles);
    wt_comparison_deinit(&comparison);
}

static void summarize(const char *path, uint32_t run) {
    fuzz_ok(wt_render_summary(fuzz_out(), path, run));
    fuzz_expect_page();
    fuzz_ok(wt_render_verdict(fuzz_out(), path, run));
    fuzz_expect_page();
    fuzz_ok(wt_render_profile_summary(fuzz_out(), path, run, &(struct wt_page_options){80, 3, false}));
    fuzz_expect_page();
}

/* A second part is another tape, to compare the first with. Without one, that is its own baseline. */
void fuzz_report(struct wt_cursor input) {
    const struct wt_cursor text = fuzz_part(&input);
    const struct wt_filter filter = filter_of(text);
    fuzz_rows_write(text, "before");
    fuzz_rows_write(input, "after");
    fuzz_analyse("before", text);
    struct wt_tape *tapes[2] = {0};
    if (fuzz_ok(wt_tape_open("before", &tapes[0])) &&
        fuzz_ok(wt_tape_open(input.left ? "after" : "before", &tapes[1]))) {
        compare(tapes, &filter);
        summarize("before", wt_tape_stream(tapes[0], 0)->run);
    }
    wt_tape_close(tapes[0]);
    wt_tape_close(tapes[1]);
}

/* ---- Other formats ---- */

static void pull_tables(void) {
    struct wt_reader *reader = NULL;
    if (!fuzz_ok(wt_reader_open("tape", NULL, &reader))) return;
    const char *table;
    for (size_t i = 0; (table = wt_reader_table(reader, i)); i++) {
        const struct wt_table_options options = {sizeof options, NULL, i % 2 ? WT_TABLE_CATEGORICAL : 0, 16};
        struct ArrowArrayStream stream;
        if (!fuzz_ok(wt_reader_arrow(reader, table, &options, &stream))) continue;
        for (struct ArrowArray batch; stream.get_next(&stream, &batch) == 0 && batch.release;) batch.release(&batch);
        stream.release(&stream);
    }
    wt_reader_close(reader);
}

static void roll_up(void) {
    struct wt_stored_streams streams = {0};
    struct wt_rollup rollup = {0};
    fuzz_must(wt_stored_list_streams("tape", &streams));
    for (size_t i = 0; i < streams.count; i++) {
        struct wt_survey survey;
        const bool taken = fuzz_ok(wt_survey_take(&survey, "tape", &streams.items[i], NULL));
        for (size_t n = 0; taken && n < wt_min(survey.stale.count, MAX_PERIODS); n++) {
            if (!fuzz_ok(wt_rollup_make(&survey, NULL, survey.stale.items[n], &rollup))) continue;
            fwrite(rollup.line.items, 1, rollup.line.count, fuzz_out());
            fuzz_expect_json();
        }
        wt_survey_deinit(&survey);
    }
    free(rollup.line.items);
    free(streams.items);
}

static void list_cubins(void) {
    struct wt_binary *binary = NULL;
    struct wt_inventory inventory;
    if (!fuzz_ok(wt_binary_open("tape", &binary))) return;
    fuzz_ok(wt_inventory_init(&inventory, binary, &(struct wt_inventory_query){.attributes = true}));
    wt_inventory_deinit(&inventory);
    wt_binary_close(binary);
}

void fuzz_export(struct wt_cursor input) {
    static const char *const outputs[] = {"out.pftrace", "out.json", "out.csv", "out.folded", "out.ndjson"};
    const struct wt_cursor text = fuzz_part(&input);
    const struct wt_filter filter = filter_of(text);
    struct wt_tape *tape = NULL;
    fuzz_rows_write(text, "tape");
    if (!fuzz_ok(wt_tape_open("tape", &tape))) return;
    for (size_t i = 0; i < WT_COUNT(outputs); i++)
        fuzz_ok(wt_export(tape, &filter,
                          &(struct wt_export_options){sizeof(struct wt_export_options), .output = outputs[i]}, NULL));
    fuzz_ok(wt_gpufl_report_write(tape, &WT_NO_FILTER, 5, fuzz_out()));
    fuzz_expect_page();
    wt_tape_close(tape);
    pull_tables();
    roll_up();
    list_cubins();
}

/* ---- The viewer ---- */

static const char *parameter(void *query, const char *name) { return evhttp_find_header(query, name); }

/* HOST PATH QUERY, where a path that begins with '~' has the token in that place. */
static void ask(const struct wt_server *server, char *line) {
    const char *host = fuzz_word(&line), *path = fuzz_word(&line);
    struct evkeyvalq query;
    struct wt_http_response response = {0};
    if (evhttp_parse_query_str(line, &query) != 0) return;
    if (*path == '~') path = fuzz_format("/%s%s", server->token, path + 1);
    standins.handler(standins.handler_context, &(struct wt_http_request){true, path, host, parameter, &query},
                     &response);
    FUZZ_CHECK(response.body && response.status < HTTP_INTERNAL);
    for (size_t i = 0; i < WT_MAX_HEADERS && response.headers[i][0]; i++) {
        if (strcmp(response.headers[i][1], "application/json") != 0) continue;
        fwrite(response.body, 1, response.size, fuzz_out());
        fuzz_expect_json();
    }
    free(response.body);
    evhttp_clear_headers(&query);
}

static void ask_all(const struct wt_server *server, struct wt_cursor text) {
    ask(server, fuzz_format("localhost ~/state"));
    ask(server, fuzz_format("localhost ~/picture cells=16"));
    for (char *line; (line = find_line(&text, "get"));) ask(server, line);
}

void fuzz_view(struct wt_cursor input) {
    const struct wt_cursor text = fuzz_part(&input);
    const struct wt_filter filter = filter_of(text);
    /* The small ones make a short tape as coarse as a long one is. */
    const struct wt_view_limits limits = text.left % 2 ? (struct wt_view_limits){16, 8, 32} : WT_VIEW_LIMITS;
    struct wt_tape *tape = NULL;
    struct wt_view *view = NULL;
    struct wt_server server = {0};
    fuzz_rows_write(text, "tape");
    if (fuzz_ok(wt_tape_open("tape", &tape)) && fuzz_ok(wt_view_open(tape, &filter, "tape", limits, &view))) {
        fuzz_must(wt_server_start(&server, view, 0));
        ask_all(&server, text);
        if (fuzz_ok(wt_view_build_index(view)) && fuzz_ok(wt_view_build_report(view)))
            fuzz_ok(wt_view_write_html(view, fuzz_out()));
        ask_all(&server, text);
    }
    wt_server_stop(&server);
    wt_view_close(view);
    wt_tape_close(tape);
}
