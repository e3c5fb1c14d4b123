/* The post-mortem's page, from the verdict down to the list of processes, and the launcher's short form of it. */
#include "render/postmortem.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "render/postmortem_words.h"
#include "tape/layout.h"

enum {
    MAX_WIDTH = 160,
    COMMAND_BYTES = 240,
    FINDINGS_LISTED = 4,
    GROUPS_LISTED = 8,
    GROUPS_SHOWN = 3,
};

static void put_verdict(struct wt_sheet *sheet, const struct wt_postmortem *postmortem) {
    struct wt_headline headline;
    if (wt_headline_of(postmortem, &headline)) {
        const char *title = headline.title;
        wt_sheet_put(sheet, wt_verdict_is_trouble(postmortem->verdict) ? WT_WARNING : WT_BOLD, title, strlen(title));
        fputc('\n', sheet->out);
        wt_sheet_say(sheet, WT_BOLD, NULL, "%s", headline.text);
        if (*headline.advice) wt_sheet_say(sheet, WT_ACCENT, NULL, "%s", headline.advice);
    } else {
        sheet->failed = true;
    }
    wt_headline_deinit(&headline);
}

static void put_job(struct wt_sheet *sheet, const struct wt_postmortem *postmortem) {
    const size_t launchers = postmortem->launchers.count;
    const struct wt_last_owner *owner =
        launchers ? postmortem->launchers.items[0] : &postmortem->processes.items[0]->owner;
    wt_sheet_section(sheet, "Job", "%s", "");
    if (owner->command) {
        const size_t length = strnlen(owner->command, sheet->top == SIZE_MAX ? INT32_MAX : COMMAND_BYTES);
        wt_sheet_say(sheet, WT_PLAIN, "Command", "%.*s%s", (int)length, owner->command,
                     owner->command[length] ? WT_ELLIPSIS : "");
    }
    wt_sheet_item(sheet, WT_RUN_FORMAT, owner->stream->run);
    if (owner->start_ns) wt_sheet_item(sheet, "started %s", wt_show_date(owner->start_ns).text);
    if (launchers) wt_sheet_item(sheet, "%s", wt_say_ending(owner).text);
    if (launchers > 1)
        wt_sheet_item(sheet, "with %s at the same time", wt_format_counted(launchers - 1, "other run").text);
    wt_sheet_say_list(sheet, WT_PLAIN, "Run");
}

static void put_findings(struct wt_sheet *sheet, const struct wt_postmortem *postmortem) {
    const struct wt_ranks *ranks = &postmortem->ranks;
    if (!ranks->findings.count) {
        if (ranks->communicators && postmortem->hung && postmortem->processes.count > 1)
            wt_sheet_say(sheet, WT_PLAIN, "NCCL", "no rank is missing or mismatched, in %s",
                         wt_format_counted(ranks->communicators, "communicator").text);
        return;
    }
    const size_t listed = wt_min(ranks->findings.count, wt_max(sheet->top, FINDINGS_LISTED));
    for (size_t i = 0; i < listed; i++) {
        const struct wt_rank_finding *finding = &ranks->findings.items[i];
        wt_sheet_say(sheet, WT_WARNING, i ? "" : "NCCL", "%s (communicator %016" PRIx64 ")",
                     wt_say_finding(postmortem, finding).text, finding->communicator);
    }
    wt_sheet_more(sheet, ranks->findings.count - listed, "finding");
}

static int compare_numbers(const void *left, const void *right) {
    return wt_ascending(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* "ranks 0-2, 4-999", or their pids if some have no rank. */
static struct wt_clause say_members(struct wt_sheet *sheet, const struct wt_postmortem *postmortem,
                                    const struct wt_last_process *leader) {
    WT_ARRAY(uint64_t) numbers = {0};
    bool ranked = true;
    for (size_t i = 0; i < postmortem->processes.count; i++)
        ranked &= postmortem->processes.items[i]->group != leader->group ||
                  postmortem->processes.items[i]->owner.rank != WT_ABSENT;
    for (size_t i = 0; i < postmortem->processes.count; i++) {
        const struct wt_last_process *process = postmortem->processes.items[i];
        if (process->group == leader->group)
            sheet->failed |= !WT_PUSH(&numbers, ranked ? process->owner.rank : process->owner.pid);
    }
    WT_SORT(&numbers, compare_numbers);
    struct wt_clause text = wt_clause("%s%s", ranked ? "rank" : "pid", numbers.count > 1 ? "s" : "");
    for (size_t first = 0, last; first < numbers.count; first = last + 1) {
        for (last = first; last + 1 < numbers.count && numbers.items[last + 1] - numbers.items[last] <= 1;) last++;
        if (strlen(text.text) > WT_SHEET_LABEL_WIDTH) {
            text = wt_clause("%s," WT_ELLIPSIS, text.text);
            break;
        }
        text = wt_clause("%s%s%s", text.text, first ? "," : " ", wt_show_id(numbers.items[first]).text);
        if (numbers.items[last] != numbers.items[first])
            text = wt_clause("%s-%" PRIu64, text.text, numbers.items[last]);
    }
    free(numbers.items);
    return text;
}

static void put_groups(struct wt_sheet *sheet, const struct wt_postmortem *postmortem) {
    static const struct wt_heading headings[] = {
        {"count", WT_NUMBERS, 0}, {"who", WT_WORDS, 0}, {"verdict", WT_WORDS, 1}, {"state", WT_WORDS, 0}};
    if (postmortem->processes.count < 2) return;
    wt_sheet_section(sheet, "Processes", "%s, grouped by how they stand",
                     wt_show_count(postmortem->processes.count).text);
    size_t groups = 0;
    for (size_t i = 0; i < postmortem->processes.count; i++) {
        const struct wt_last_process *process = postmortem->processes.items[i];
        if (!process->leads || groups++ >= wt_max(sheet->top, GROUPS_LISTED)) continue;
        const struct wt_clause where =
            postmortem->hung ? wt_say_whereabouts(postmortem->dictionary, process) : (struct wt_clause){""};
        wt_sheet_figure(sheet, wt_show_count(process->alike));
        wt_sheet_cell(sheet, WT_PLAIN, "%s", say_members(sheet, postmortem, process).text);
        wt_sheet_cell(sheet, wt_verdict_is_trouble(process->verdict) ? WT_WARNING : WT_PLAIN, "%s",
                      wt_verdict_words[process->verdict].key);
        wt_sheet_cell(sheet, WT_PLAIN, "%s", *where.text ? where.text : wt_say_ending(&process->owner).text);
    }
    wt_sheet_table(sheet, headings, WT_COUNT(headings));
    wt_sheet_more(sheet, groups - wt_min(groups, wt_max(sheet->top, GROUPS_LISTED)), "group");
}

static void put_processes(struct wt_sheet *sheet, const struct wt_postmortem *postmortem) {
    static const struct wt_depth everything = {SIZE_MAX, SIZE_MAX, SIZE_MAX, SIZE_MAX, SIZE_MAX, true, true, false},
                                 full = {3, 64, 3, 8, 6, true, true, true}, brief = {1, 3, 1, 4, 0, false, false, true};
    const bool all = sheet->top == SIZE_MAX;
    size_t shown = 0;
    for (size_t i = 0; i < postmortem->processes.count && !sheet->failed && !ferror(sheet->out); i++) {
        const struct wt_last_process *process = postmortem->processes.items[i];
        /* Beside the first, only those that were caught up in a hang, or have a trouble of the GPU's of their own. */
        const bool telling =
            process->leads && shown < GROUPS_SHOWN && (postmortem->hung || process->verdict < WT_VERDICT_HANG);
        if (!process->detailed || !(all || !i || telling)) continue;
        wt_section_process(sheet, postmortem, process, all ? &everything : i ? &brief : &full);
        shown++;
    }
    if (shown == postmortem->processes.count) return;
    fputc('\n', sheet->out);
    wt_sheet_say(sheet, WT_DIM, NULL, "--rank N or --pid N shows another process in full.");
}

struct wt_error *wt_render_postmortem(FILE *out, const struct wt_postmortem *postmortem,
                                      const struct wt_page_options *options) {
    struct wt_sheet sheet = wt_sheet_begin(out, options);
    sheet.width = wt_min(sheet.width, MAX_WIDTH);
    if (sheet.top != SIZE_MAX) sheet.top = 0;
    put_verdict(&sheet, postmortem);
    put_job(&sheet, postmortem);
    put_findings(&sheet, postmortem);
    put_groups(&sheet, postmortem);
    put_processes(&sheet, postmortem);
    return wt_sheet_end(&sheet);
}

static struct wt_error *print_verdict(FILE *out, const char *path, const struct wt_postmortem *postmortem) {
    struct wt_headline headline;
    const bool told = wt_headline_of(postmortem, &headline);
    char *text = told ? wt_text_clean(headline.text) : NULL, *clean_path = wt_text_clean(path);
    const bool ready = text && clean_path;
    if (ready) {
        fprintf(out, "warptape: %s: %s\n", headline.title, text);
        if (*headline.advice) fprintf(out, "warptape: %s\n", headline.advice);
        fputs("warptape: for the evidence: warptape last ", out);
        wt_print_quoted(out, clean_path);
        fputc('\n', out);
    }
    free(text);
    free(clean_path);
    wt_headline_deinit(&headline);
    return ready ? NULL : wt_error_no_memory();
}

struct wt_error *wt_render_verdict(FILE *out, const char *path, uint32_t run) {
    char id[16];
    snprintf(id, sizeof id, WT_RUN_FORMAT, run);
    const struct wt_postmortem_query query = {.run = id,
                                              .pid = WT_ABSENT,
                                              .rank = WT_ABSENT,
                                              .launches = 8,
                                              .detailed = 1,
                                              .only_trouble = true,
                                              .now_ns = wt_wall_ns()};
    struct wt_tape *tape = NULL;
    struct wt_postmortem *postmortem = NULL;
    struct wt_error *error = wt_tape_open_run(path, run, &tape);
    if (!error) error = wt_postmortem_create(tape, &query, &postmortem);
    if (!error && wt_verdict_is_trouble(postmortem->verdict)) error = print_verdict(out, path, postmortem);
    wt_postmortem_destroy(postmortem);
    wt_tape_close(tape);
    return error;
}
