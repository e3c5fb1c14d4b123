/* Commands for warptape/record.h. Only play_api has them, as it alone is linked with the library. */
#include "play.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <warptape/warptape.h>

enum { MAX_SLOTS = 8, MAX_SETTINGS = 16 };

static _Atomic uint64_t slots[MAX_SLOTS];
static _Thread_local uint64_t task;
static _Thread_local uint32_t origin;

static const char *text_or_none(const char *word) { return strcmp(word, "-") == 0 ? NULL : word; }

static void show(struct wt_error *error) {
    if (error) printf("refused %d %s\n", error->code, error->message);
    wt_error_free(error);
}

static void print_recording(const char *word, const struct wt_recording *recording) {
    printf("%s {\"path\": \"%s\", \"start_ns\": %llu, \"end_ns\": %llu, \"joined\": %d}\n", word, recording->path,
           (unsigned long long)recording->start_ns, (unsigned long long)recording->end_ns, recording->joined);
}

static void run_begin(struct player *player, const struct step *step) {
    const char *settings[MAX_SETTINGS + 1] = {0};
    struct wt_start_options options = {sizeof options, text_or_none(step->argument[0]), settings, 0};
    size_t count = 0;
    for (char **word = step->block.begin; word < step->block.end && count < MAX_SETTINGS; word++)
        if (strcmp(*word, "untraced") == 0)
            options.flags = WT_START_UNTRACED;
        else
            settings[count++] = *word;
    show(wt_start(&options));
}

static void run_begin_sized(struct player *player, const struct step *step) {
    struct {
        struct wt_start_options known;
        uint64_t later;
    } options = {{play_number(step->argument[0]), "sized", NULL, 0}, play_number(step->argument[1])};
    show(wt_start(&options.known));
}

static void run_stop(struct player *player, const struct step *step) {
    struct wt_recording recording = {.size = sizeof recording};
    struct wt_error *error = wt_stop(&recording);
    if (!error) print_recording("stopped", &recording);
    show(error);
}

static void stop_quietly(void) { show(wt_stop(NULL)); }
static void run_stop_at_exit(struct player *player, const struct step *step) { atexit(stop_quietly); }

static void run_status(struct player *player, const struct step *step) {
    struct wt_recording recording = {.size = sizeof recording};
    if (wt_is_recording(&recording)) print_recording("recording", &recording);
    printf("status %d %d\n", wt_is_recording(NULL), wt_is_tracing());
}

static void run_check(struct player *player, const struct step *step) { show(wt_gpu_check()); }
static void run_flush(struct player *player, const struct step *step) { show(wt_flush()); }
static void run_untrace(struct player *player, const struct step *step) { wt_trace_end(); }

static void run_trace(struct player *player, const struct step *step) {
    show(wt_trace_begin(play_number(step->argument[0]) * 1000000, play_number(step->argument[1])));
}

static void run_await_untraced(struct player *player, const struct step *step) {
    while (wt_is_tracing()) usleep(1000);
}

static _Atomic uint64_t *slot_of(const char *word) { return &slots[play_index(word, MAX_SLOTS)]; }

static void run_scope(struct player *player, const struct step *step) {
    const uint64_t scope = wt_scope_begin(step->argument[0], NULL);
    play_block(player, step->block);
    wt_scope_end(scope);
}

static void run_open(struct player *player, const struct step *step) {
    *slot_of(step->argument[0]) = wt_scope_begin(step->argument[1], text_or_none(step->argument[2]));
}

static void run_span(struct player *player, const struct step *step) {
    *slot_of(step->argument[0]) = wt_span_begin(step->argument[1], text_or_none(step->argument[2]));
}

static void run_close(struct player *player, const struct step *step) { wt_scope_end(*slot_of(step->argument[0])); }
static void run_end_span(struct player *player, const struct step *step) { wt_span_end(*slot_of(step->argument[0])); }
static void run_switch(struct player *player, const struct step *step) { wt_span_switch(*slot_of(step->argument[0])); }
static uint64_t current_task(void) { return task; }

static void run_task(struct player *player, const struct step *step) {
    wt_span_follow(current_task);
    task = *slot_of(step->argument[0]);
}

static void run_lend(struct player *player, const struct step *step) {
    *slot_of(step->argument[0]) = (uint64_t)syscall(SYS_gettid);
}

static void run_borrow(struct player *player, const struct step *step) {
    wt_scope_borrow((uint32_t)*slot_of(step->argument[0]));
}

static uint32_t current_origin(void) { return origin; }

static void run_from(struct player *player, const struct step *step) {
    static const char *const roles[] = {"none", "line", "module", "operator", "backward", NULL};
    const uint32_t outer = origin;
    wt_origin_follow(current_origin);
    origin = wt_origin_add(outer, play_choice(step->argument[0], roles), step->argument[1],
                           text_or_none(step->argument[2]), (uint32_t)play_number(step->argument[3]));
    play_block(player, step->block);
    origin = outer;
}

static void run_note(struct player *player, const struct step *step) { wt_mark(step->argument[0]); }
static void run_step(struct player *player, const struct step *step) { wt_step_end(text_or_none(step->argument[0])); }

static void run_set(struct player *player, const struct step *step) {
    wt_counter_set(step->argument[0], strtod(step->argument[1], NULL));
}

static void run_label(struct player *player, const struct step *step) {
    wt_label_set(step->argument[0], step->argument[1]);
}

static void run_warn(struct player *player, const struct step *step) {
    wt_note_add(step->argument[0], step->argument[1]);
}

/* A refusal prints `refused CODE MESSAGE`. A text of "-" is NULL. Slots start at 0. */
const struct command api_commands[] = {
    {"begin", 1, TAKES_BLOCK, run_begin},         /* OUTPUT: the block holds settings, and perhaps `untraced` */
    {"begin_sized", 2, PLAIN, run_begin_sized},   /* SIZE VALUE: of the options, and of a field behind them */
    {"stop", 0, PLAIN, run_stop},                 /* prints `stopped JSON` */
    {"stop_at_exit", 0, PLAIN, run_stop_at_exit}, /* as the destructor of a global would */
    {"status", 0, PLAIN, run_status},             /* prints `recording JSON` if so, and `status RECORDING TRACING` */
    {"check", 0, PLAIN, run_check},               /* wt_gpu_check */
    {"flush", 0, PLAIN, run_flush},               /* wt_flush */
    {"trace", 2, PLAIN, run_trace},               /* MILLISECONDS LAUNCHES */
    {"untrace", 0, PLAIN, run_untrace},           /* wt_trace_end */
    {"await_untraced", 0, PLAIN, run_await_untraced}, /* until the window has reached its bound */
    {"scope", 1, TAKES_BLOCK, run_scope},             /* NAME */
    {"open", 3, PLAIN, run_open},                     /* SLOT NAME TAG: a scope */
    {"close", 1, PLAIN, run_close},                   /* SLOT */
    {"span", 3, PLAIN, run_span},                     /* SLOT NAME TAG */
    {"end_span", 1, PLAIN, run_end_span},             /* SLOT */
    {"switch", 1, PLAIN, run_switch},                 /* SLOT */
    {"task", 1, PLAIN, run_task},                     /* SLOT: switches unseen, as a scheduler does */
    {"lend", 1, PLAIN, run_lend},                     /* SLOT: gets this thread's id */
    {"borrow", 1, PLAIN, run_borrow},                 /* SLOT */
    {"from", 4, TAKES_BLOCK, run_from},               /* ROLE NAME PLACE LINE: one more link of the origin */
    {"note", 1, PLAIN, run_note},                     /* NAME: wt_mark */
    {"step", 1, PLAIN, run_step},                     /* NAME */
    {"set", 2, PLAIN, run_set},                       /* NAME VALUE: a counter */
    {"label", 2, PLAIN, run_label},                   /* KEY VALUE */
    {"warn", 2, PLAIN, run_warn},                     /* TOPIC MESSAGE: wt_note_add */
    {0},
};
