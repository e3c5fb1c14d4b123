/* The questions of `warptape fleet`, from rollups on a shelf and from ClickHouse's replies. */
#include <inttypes.h>
#include <zstd.h>

#include "rows.h"
#include "standins.h"
#include "tape/layout.h"
#include "targets.h"
#include "warehouse/answer.h"

#define STREAM "00000001-0000000000000001"
enum { MAX_ROLLUPS = 8, PERIODS = 4 };

/* The period is the third and fourth of all, and is compared with the first two. */
static void ask(struct wt_warehouse *warehouse, const struct wt_question *question, bool by_command) {
    struct wt_answer answer = {.question = question,
                               .warehouse = warehouse,
                               .query = {2 * WT_PERIOD_NS, PERIODS * WT_PERIOD_NS,
                                         question->looks_back * (2 * WT_PERIOD_NS), NULL, 3, 0.1, by_command}};
    if (fuzz_ok(wt_answer_find(&answer))) {
        fuzz_must(wt_render_answer(fuzz_out(), &answer, &(struct wt_page_options){80, 3, false}));
        fuzz_expect_page();
        wt_render_answer_json(fuzz_out(), &answer);
        fuzz_expect_json();
    }
    wt_answer_deinit(&answer);
}

static void shelve(const char *line, unsigned number) {
    const size_t room = ZSTD_compressBound(strlen(line));
    void *packed = fuzz_keep(malloc(room));
    fuzz_write(fuzz_format("data/rollups/0/%" PRIu64 "-" WT_STREAM_FORMAT, number % PERIODS * WT_PERIOD_NS / WT_SECOND,
                           1U, (uint64_t)number / PERIODS + 1),
               packed, ZSTD_compress(packed, room, line, strlen(line), 1));
}

/* The parts are rollups, one on each line; a run's rows; and the fields of that run's survey. */
void fuzz_shelf(struct wt_cursor input) {
    struct wt_cursor rollups = fuzz_part(&input);
    const char *line;
    for (unsigned i = 0; i < MAX_ROLLUPS && (line = fuzz_line(&rollups)); i++) shelve(line, i);
    fuzz_rows_write(fuzz_part(&input), "data/runs/stored");
    struct wt_bytes survey = {0};
    fuzz_assemble(fuzz_string(input), 0, &survey);
    wt_bytes_integer(&survey, wt_checksum(survey.items, survey.count), 4);
    fuzz_write("data/rollups/surveys/stored@" STREAM, fuzz_keep(survey.items), survey.count);

    struct wt_warehouse warehouse = {0};
    if (fuzz_ok(wt_warehouse_of_directory(&warehouse, "data", 0, PERIODS * WT_PERIOD_NS)))
        for (size_t i = 0; i < WT_QUESTIONS; i++) ask(&warehouse, &wt_questions[i], input.left % 2);
    wt_warehouse_deinit(&warehouse);
}

/* The first line names a question, or else the tables are looked after. The parts are replies. */
void fuzz_clickhouse(struct wt_cursor input) {
    const char *name = fuzz_line(&input);
    struct wt_warehouse warehouse = {0};
    standins.replies = input;
    fuzz_must(wt_warehouse_of_clickhouse(&warehouse, "http://user:secret@one,two/?cluster=all"));
    for (size_t i = 0; name && i < WT_QUESTIONS; i++)
        if (strcmp(name, wt_questions[i].name) == 0) ask(&warehouse, &wt_questions[i], false);
    fuzz_ok(wt_clickhouse_check_tables(&warehouse.clickhouse, &(bool){false}));
    fuzz_ok(wt_clickhouse_expire(&warehouse.clickhouse, 20000 * WT_DAY_NS));
    wt_warehouse_deinit(&warehouse);
}
