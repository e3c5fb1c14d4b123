/* Commands for warptape/listen.h. Listeners and subscribers print a line of JSON for all that they get. */
#include "play.h"

#include <cupti.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <warptape/warptape.h>

enum { MAX_SLOTS = 20 };

static struct slot {
    struct wt_listener *_Atomic listener;
    struct wt_subscriber *_Atomic subscriber;
    struct words inside;
    atomic_bool armed, repeats, quiet, gone;
    _Atomic uint64_t count;
} slots[MAX_SLOTS];

static _Thread_local struct slot *serving;

static struct slot *slot_of(const struct step *step) { return &slots[play_index(step->argument[0], MAX_SLOTS)]; }

static void show(struct wt_error *error) {
    if (error) printf("refused %d %s\n", error->code, error->message);
    wt_error_free(error);
}

static void put(const char *key, uint64_t value) {
    if (value != WT_ABSENT) printf(", \"%s\": %" PRIu64, key, value);
}

static void put_real(const char *key, double value) {
    if (!isnan(value)) printf(", \"%s\": %.12g", key, value);
}

static void put_text(const char *key, const char *text) {
    if (text) printf(", \"%s\": \"%s\"", key, text);
}

static void put_three(const char *key, const uint32_t *values) {
    printf(", \"%s\": [%u, %u, %u]", key, values[0], values[1], values[2]);
}

#define PUT(object, field) put(#field, (uint64_t)(object).field)

static void put_kernel(const struct wt_activity_kernel *kernel) {
    put_text("name", kernel->name);
    put_three("grid", kernel->grid);
    put_three("block", kernel->block);
    put_three("cluster", kernel->cluster);
    PUT(*kernel, registers), PUT(*kernel, threads), PUT(*kernel, static_shared_bytes);
    PUT(*kernel, dynamic_shared_bytes), PUT(*kernel, shared_bytes), PUT(*kernel, local_bytes);
    put_real("occupancy", kernel->occupancy);
}

static const char *put_details(const struct wt_activity *record) {
    const __typeof__(record->as) *as = &record->as;
    switch (record->kind) {
    case WT_ACTIVITY_KERNEL: put_kernel(&as->kernel); return "kernel";
    case WT_ACTIVITY_COPY:
        PUT(as->copy, bytes), PUT(as->copy, direction), PUT(as->copy, from_memory), PUT(as->copy, to_memory);
        PUT(as->copy, from_device), PUT(as->copy, to_device), put_real("gb_per_second", as->copy.gb_per_second);
        return "copy";
    case WT_ACTIVITY_MEMSET: PUT(as->memset, bytes), PUT(as->memset, value), PUT(as->memset, memory); return "memset";
    case WT_ACTIVITY_SYNC: PUT(as->sync, wait), PUT(as->sync, event); return "sync";
    case WT_ACTIVITY_STREAM: PUT(as->stream, destroyed), PUT(as->stream, handle); return "stream";
    case WT_ACTIVITY_CONTEXT: PUT(as->context, destroyed), PUT(as->context, handle); return "context";
    case WT_ACTIVITY_UNIFIED:
        PUT(as->unified, fault), PUT(as->unified, direction), PUT(as->unified, bytes);
        return "unified";
    case WT_ACTIVITY_ALLOCATION:
        PUT(as->allocation, freed), PUT(as->allocation, variable), PUT(as->allocation, memory);
        PUT(as->allocation, address), PUT(as->allocation, bytes);
        return "allocation";
    }
    play_fail("receive", "an unknown kind");
}

/* What both sorts of callback do after printing. */
static void serve(struct slot *slot, uint64_t count) {
    if (slot->gone) play_fail("a callback began", "after its destruction");
    slot->count += count;
    serving = slot;
    if (slot->repeats ? slot->armed : atomic_exchange(&slot->armed, false))
        play_block(&(struct player){0}, slot->inside);
    if (serving && slot->gone) play_fail("a callback ran", "past its destruction");
    serving = NULL;
    errno = EDOM;
}

static void receive(void *user, const struct wt_activity *const *records, size_t count) {
    struct slot *slot = user;
    flockfile(stdout);
    printf("batch%td %zu\n", slot - slots, count);
    for (size_t i = 0; i < count && !slot->quiet; i++) {
        const struct wt_activity record = *records[i];
        printf("record%td {\"size\": %zu", slot - slots, record.size);
        PUT(record, start_ns), PUT(record, end_ns), PUT(record, duration_ns), PUT(record, device), PUT(record, context);
        PUT(record, stream), PUT(record, correlation), PUT(record, graph), PUT(record, graph_node);
        put_text("kind", put_details(&record));
        puts("}");
    }
    funlockfile(stdout);
    serve(slot, count);
}

static void put_parameters(const struct wt_callback *call) {
    if (strcmp(call->function, "cuMemAlloc_v2") == 0) PUT(*(const cuMemAlloc_v2_params *)call->parameters, bytesize);
    if (strcmp(call->function, "module_loaded") == 0)
        PUT(*(const CUpti_ModuleResourceData *)call->parameters, cubinSize);
    if (strcmp(call->function, "nvtxRangePushA") == 0) put_text("message", *(const char *const *)call->parameters);
    if (strstr(call->function, "RangeEnd"))
        put("range", ((const uint64_t *)call->parameters)[!!strstr(call->function, "Domain")]);
    if (strstr(call->function, "RangeStart") && call->return_value) put("range", *(const uint64_t *)call->return_value);
}

static void on_call(void *user, const struct wt_callback *call) {
    static _Atomic uint64_t entries;
    struct slot *slot = user;
    if (call->site == WT_CALLBACK_ENTRY && *call->scratch) play_fail("scratch", "it is not 0");
    if (call->site == WT_CALLBACK_ENTRY) *call->scratch = ++entries;
    if (call->site == WT_CALLBACK_EXIT && !*call->scratch) play_fail("an exit came", "without its entry");
    if (!slot->quiet) {
        flockfile(stdout);
        printf("call%td {\"size\": %zu", slot - slots, call->size);
        PUT(*call, domain), PUT(*call, id), PUT(*call, site), PUT(*call, correlation), PUT(*call, context);
        PUT(*call, context_id), PUT(*call, stream), PUT(*call, result);
        put_text("function", call->function), put_text("name", call->name), put_text("nvtx_domain", call->nvtx_domain);
        if (call->scratch) put("scratch", *call->scratch);
        put_parameters(call);
        puts("}");
        funlockfile(stdout);
    }
    serve(slot, 1);
}

static uint64_t kinds_of(const char *word) {
    static const char *const names[] = {"kernel", "copy",    "memset",  "sync",
                                        "stream", "context", "unified", "allocation"};
    uint64_t kinds = 0;
    for (size_t i = 0; i < COUNT_OF(names); i++) kinds |= (uint64_t)(strstr(word, names[i]) != NULL) << i;
    return kinds ? kinds : play_number(word);
}

static uint64_t microseconds(const char *word) { return play_number(word) * 1000; }

static void run_listen(struct player *player, const struct step *step) {
    struct slot *slot = slot_of(step);
    struct wt_listener *listener;
    const struct wt_listener_options options = {sizeof options,
                                                receive,
                                                slot,
                                                kinds_of(step->argument[1]),
                                                play_number(step->argument[2]),
                                                microseconds(step->argument[3])};
    slot->gone = false;
    errno = ERANGE;
    struct wt_error *error = wt_listener_create(&options, &listener);
    if (errno != ERANGE) play_fail("errno", "it has changed");
    slot->listener = listener;
    show(error);
}

static void run_kinds(struct player *player, const struct step *step) {
    show(wt_listener_set_kinds(slot_of(step)->listener, kinds_of(step->argument[1])));
}

static void run_buffering(struct player *player, const struct step *step) {
    show(wt_listener_set_buffering(slot_of(step)->listener, play_number(step->argument[1]),
                                   microseconds(step->argument[2])));
}

static void run_deliver(struct player *player, const struct step *step) {
    show(wt_listener_flush(slot_of(step)->listener));
}

static void run_counts(struct player *player, const struct step *step) {
    struct wt_listener_status status = {.size = sizeof status};
    show(wt_listener_get_status(slot_of(step)->listener, &status));
    flockfile(stdout);
    printf("counts%s {\"size\": %zu", step->argument[0], status.size);
    PUT(status, kinds), PUT(status, buffer_bytes), PUT(status, flush_period_ns);
    PUT(status, delivered), PUT(status, untimed), PUT(status, dropped), PUT(status, lost);
    puts("}");
    funlockfile(stdout);
}

static void run_subscribe(struct player *player, const struct step *step) {
    struct slot *slot = slot_of(step);
    struct wt_subscriber *subscriber;
    slot->gone = false;
    show(wt_subscriber_create(&(struct wt_subscriber_options){sizeof(struct wt_subscriber_options), on_call, slot},
                              &subscriber));
    slot->subscriber = subscriber;
}

/* NAME, DOMAIN:ID or preset:NUMBER, with a minus before it to remove it. */
static void run_select(struct player *player, const struct step *step) {
    struct wt_subscriber *subscriber = slot_of(step)->subscriber;
    const bool selected = *step->argument[1] != '-';
    const char *word = step->argument[1] + !selected, *colon = strchr(word, ':');
    if (!colon)
        show(wt_subscriber_select_name(subscriber, word, selected));
    else if (*word == 'p')
        show(wt_subscriber_select_preset(subscriber, (enum wt_callback_preset)play_number(colon + 1), selected));
    else
        show(wt_subscriber_select(subscriber, (enum wt_callback_domain)(*word - '0'), (uint32_t)play_number(colon + 1),
                                  selected));
}

static void run_on(struct player *player, const struct step *step) {
    show(wt_subscriber_enable(slot_of(step)->subscriber));
}
static void run_off(struct player *player, const struct step *step) {
    wt_subscriber_disable(slot_of(step)->subscriber);
}

static void run_destroy(struct player *player, const struct step *step) {
    struct slot *slot = slot_of(step);
    wt_listener_destroy(slot->listener);
    slot->listener = NULL;
    wt_subscriber_destroy(slot->subscriber);
    slot->subscriber = NULL;
    if (serving == slot) serving = NULL;
    slot->gone = true;
}

static void run_once(struct player *player, const struct step *step) {
    slot_of(step)->inside = step->block;
    slot_of(step)->armed = true;
}

static void run_always(struct player *player, const struct step *step) {
    slot_of(step)->repeats = true;
    run_once(player, step);
}

static void run_quiet(struct player *player, const struct step *step) { slot_of(step)->quiet = true; }

static void run_await(struct player *player, const struct step *step) {
    while (slot_of(step)->count < play_number(step->argument[1])) usleep(500);
    slot_of(step)->count = 0;
}

static void run_find(struct player *player, const struct step *step) {
    enum wt_callback_domain domain;
    uint32_t id;
    struct wt_error *error = wt_callback_find(step->argument[0], &domain, &id);
    if (!error) printf("found %d:%u\n", domain, id);
    show(error);
}

static void run_misuse(struct player *player, const struct step *step) {
    struct wt_listener *listener;
    struct wt_subscriber *subscriber;
    struct {
        struct wt_subscriber_options known;
        uint64_t later;
    } newer = {{sizeof newer, on_call, NULL}, 1};
    show(wt_listener_create(NULL, &listener));
    show(wt_listener_create(&(struct wt_listener_options){.size = sizeof(struct wt_listener_options)}, &listener));
    show(wt_listener_create(&(struct wt_listener_options){.receive = receive}, &listener));
    show(wt_listener_flush(NULL));
    show(wt_subscriber_create(&newer.known, &subscriber));
    show(wt_subscriber_create(&newer.known, NULL));
    show(wt_callback_find(NULL, NULL, NULL));
}

const struct command listen_commands[] = {
    {"listen", 4, PLAIN, run_listen},       /* SLOT KINDS BYTES MICROSECONDS; KINDS as kernel,copy or a number */
    {"kinds", 2, PLAIN, run_kinds},         /* SLOT KINDS */
    {"buffering", 3, PLAIN, run_buffering}, /* SLOT BYTES MICROSECONDS */
    {"deliver", 1, PLAIN, run_deliver},     /* SLOT: flushes */
    {"counts", 1, PLAIN, run_counts},       /* SLOT: prints its status */
    {"subscribe", 1, PLAIN, run_subscribe}, /* SLOT */
    {"select", 2, PLAIN, run_select},       /* SLOT WHAT */
    {"on", 1, PLAIN, run_on},               /* SLOT */
    {"off", 1, PLAIN, run_off},             /* SLOT */
    {"destroy", 1, PLAIN, run_destroy},     /* SLOT */
    {"once", 1, TAKES_BLOCK, run_once},     /* SLOT: its next callback plays the block */
    {"always", 1, TAKES_BLOCK, run_always}, /* SLOT: each does */
    {"quiet", 1, PLAIN, run_quiet},         /* SLOT: it prints only the sizes of batches */
    {"await", 2, PLAIN, run_await},         /* SLOT COUNT: until it has had that many since the last `await` */
    {"find", 1, PLAIN, run_find},           /* NAME */
    {"misuse", 0, PLAIN, run_misuse},       /* prints the refusals of NULLs and wrong sizes */
    {0},
};
