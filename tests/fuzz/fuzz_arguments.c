/* Command lines, and the help that completes them. */
#include "cli/commands.h"
#include "cli/comparing.h"
#include "cli/flags.h"
#include "cli/offers.h"
#include "cli/report_options.h"
#include "standins.h"
#include "targets.h"

enum { MAX_WORDS = 24 };

/* In place of main.c's. No parser prints its errors. */
int wt_command_fail(struct wt_error *error) { fuzz_fail(__FILE__, __LINE__, error->message); }

static void parse_for_a_job(int count, char **words) {
    static const enum wt_mode modes[] = {WT_MODE_RECORD, WT_MODE_WATCH, WT_MODE_RECORD | WT_MODE_PROFILE};
    static struct wt_options options;
    for (size_t i = 0; i < WT_COUNT(modes); i++) {
        struct wt_flags flags;
        if (fuzz_ok(wt_flags_parse(words, modes[i], NULL, &options, &flags)) && !flags.help)
            FUZZ_CHECK(flags.command > words && flags.command <= words + count);
    }
}

static void parse_for_a_report(int count, char **words) {
    struct wt_report_options options;
    if (fuzz_ok(wt_report_options_parse(count, words, &options)) && !options.help)
        FUZZ_CHECK(options.path && options.top && options.top <= INT64_MAX && !(options.html && options.json));
    for (int i = 0; i < count; i++) {
        double share;
        if (wt_value_percent.parse(words[i], &share)) FUZZ_CHECK(share >= 0 && share <= 1e4);
    }
}

/* Each offer goes on from what was typed. bash makes a word of the '=' before it. */
static void complete(struct wt_cursor help, int count, char **words, const char *text) {
    char *offers;
    size_t size;
    FILE *out = open_memstream(&offers, &size);
    FUZZ_CHECK(out);
    wt_offers_print(out, fuzz_string(help), count, words, text);
    FUZZ_CHECK(fclose(out) == 0);
    struct wt_cursor lines = wt_cursor_over(fuzz_keep(offers), size);
    for (const char *offer; strcmp(text, "=") != 0 && (offer = fuzz_line(&lines));)
        FUZZ_CHECK(strncmp(offer, text, strlen(text)) == 0);
}

/* The parts are arguments, one a line, the file "file", and a command's help. */
void fuzz_arguments(struct wt_cursor input) {
    char *words[MAX_WORDS + 1] = {"command"};
    int count = 1;
    for (struct wt_cursor lines = fuzz_part(&input); count < MAX_WORDS && (words[count] = fuzz_line(&lines));) count++;
    fuzz_write_part("file", fuzz_part(&input));
    standins.rooted = true;
    parse_for_a_job(count, words);
    parse_for_a_report(count, words);
    for (int i = 1; i < count; i++) complete(input, i - 1, words + 1, words[i]);
}
