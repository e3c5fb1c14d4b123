/* Commands for NVTX. In the default domain, plain and wide text go through the short forms of the calls. */
#include "play.h"

#include <inttypes.h>
#include <locale.h>
#include <nvtx3/nvToolsExt.h>
#include <nvtx3/nvToolsExtPayload.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MAX_TEXT = 256, MAX_RANGES = 8, MAX_DOMAINS = 4, NOISE_WORDS = 12 };

struct event {
    nvtxEventAttributes_t attributes;
    wchar_t wide[MAX_TEXT];
    enum { SHORT_ASCII, SHORT_WIDE, EXTENDED, IN_DOMAIN } form;
};

static struct {
    nvtxRangeId_t id;
    nvtxDomainHandle_t domain;
} ranges[MAX_RANGES];

static void widen(const char *text, wchar_t wide[MAX_TEXT]) {
    locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL), before = uselocale(utf8);
    if (!utf8 || mbstowcs(wide, text, MAX_TEXT) >= MAX_TEXT) play_fail("cannot widen", text);
    uselocale(before);
    freelocale(utf8);
}

static void describe(const struct player *player, const char *text, struct event *event) {
    nvtxEventAttributes_t *attributes = &event->attributes;
    *attributes = (nvtxEventAttributes_t){.version = NVTX_VERSION, .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE};
    if (player->text == TEXT_ASCII) {
        attributes->messageType = NVTX_MESSAGE_TYPE_ASCII;
        attributes->message.ascii = text;
        event->form = SHORT_ASCII;
    } else if (player->text == TEXT_WIDE) {
        widen(text, event->wide);
        attributes->messageType = NVTX_MESSAGE_TYPE_UNICODE;
        attributes->message.unicode = event->wide;
        event->form = SHORT_WIDE;
    } else {
        /* NVTX must copy a registered string, so this one does not last. */
        char passing[MAX_TEXT];
        snprintf(passing, sizeof passing, "%s", text);
        attributes->messageType = NVTX_MESSAGE_TYPE_REGISTERED;
        attributes->message.registered = nvtxDomainRegisterStringA(player->domain, passing);
        explicit_bzero(passing, sizeof passing);
        event->form = EXTENDED;
    }
    if (player->domain) event->form = IN_DOMAIN;
}

static void push(const struct player *player, const char *text) {
    struct event event;
    describe(player, text, &event);
    switch (event.form) {
    case SHORT_ASCII: nvtxRangePushA(text); break;
    case SHORT_WIDE: nvtxRangePushW(event.wide); break;
    case EXTENDED: nvtxRangePushEx(&event.attributes); break;
    case IN_DOMAIN: nvtxDomainRangePushEx(player->domain, &event.attributes); break;
    }
}

static void mark(const struct player *player, const char *text) {
    struct event event;
    describe(player, text, &event);
    switch (event.form) {
    case SHORT_ASCII: nvtxMarkA(text); break;
    case SHORT_WIDE: nvtxMarkW(event.wide); break;
    case EXTENDED: nvtxMarkEx(&event.attributes); break;
    case IN_DOMAIN: nvtxDomainMarkEx(player->domain, &event.attributes); break;
    }
}

static nvtxRangeId_t start(const struct player *player, const char *text) {
    struct event event;
    describe(player, text, &event);
    switch (event.form) {
    case SHORT_ASCII: return nvtxRangeStartA(text);
    case SHORT_WIDE: return nvtxRangeStartW(event.wide);
    case EXTENDED: return nvtxRangeStartEx(&event.attributes);
    default: return nvtxDomainRangeStartEx(player->domain, &event.attributes);
    }
}

static void run_push(struct player *player, const struct step *step) { push(player, step->argument[0]); }

static void run_push_new(struct player *player, const struct step *step) {
    static _Atomic uint64_t count;
    char text[MAX_TEXT];
    snprintf(text, sizeof text, "%s%" PRIu64, step->argument[0], ++count);
    push(player, text);
}

static void run_mark(struct player *player, const struct step *step) { mark(player, step->argument[0]); }

static void run_counter(struct player *player, const struct step *step) {
    struct event event;
    nvtxEventAttributes_t *attributes = &event.attributes;
    const char *value = step->argument[1];
    describe(player, step->argument[0], &event);
    if (strchr(value, '.')) {
        attributes->payloadType = NVTX_PAYLOAD_TYPE_DOUBLE;
        attributes->payload.dValue = strtod(value, NULL);
    } else {
        attributes->payloadType = NVTX_PAYLOAD_TYPE_INT64;
        attributes->payload.llValue = (int64_t)play_number(value);
    }
    if (player->domain)
        nvtxDomainMarkEx(player->domain, attributes);
    else
        nvtxMarkEx(attributes);
}

static void run_pop(struct player *player, const struct step *step) {
    if (player->domain)
        nvtxDomainRangePop(player->domain);
    else
        nvtxRangePop();
}

static void run_start(struct player *player, const struct step *step) {
    size_t slot = play_index(step->argument[0], MAX_RANGES);
    ranges[slot].id = start(player, step->argument[1]);
    ranges[slot].domain = player->domain;
}

static void run_end(struct player *player, const struct step *step) {
    size_t slot = play_index(step->argument[0], MAX_RANGES);
    if (ranges[slot].domain)
        nvtxDomainRangeEnd(ranges[slot].domain, ranges[slot].id);
    else
        nvtxRangeEnd(ranges[slot].id);
}

static void run_payload(struct player *player, const struct step *step) {
    const nvtxPayloadData_t payload = {NVTX_TYPE_PAYLOAD_SCHEMA_RAW, 1, ""};
    switch (play_choice(step->argument[0], (const char *[]){"push", "pop", "start", "end", NULL})) {
    case 0: nvtxRangePushPayload(player->domain, &payload, 1); break;
    case 1: nvtxRangePopPayload(player->domain, &payload, 1); break;
    case 2: ranges[0].id = nvtxRangeStartPayload(ranges[0].domain = player->domain, &payload, 1); break;
    default: nvtxRangeEndPayload(ranges[0].domain, ranges[0].id, &payload, 1); break;
    }
}

static void run_noise(struct player *player, const struct step *step) {
    uint64_t words[NOISE_WORDS];
    char text[16 * NOISE_WORDS + 1];
    if (getrandom(words, sizeof words, 0) != sizeof words) play_fail("noise", "no randomness");
    for (size_t i = 0; i < NOISE_WORDS; i++) snprintf(text + 16 * i, 17, "%016" PRIx64, words[i]);
    mark(player, text);
}

static void run_domain(struct player *player, const struct step *step) {
    static struct {
        const char *name;
        nvtxDomainHandle_t handle;
    } domains[MAX_DOMAINS] = {{"default", NULL}};
    const char *name = step->argument[0];
    size_t i = 0;
    while (i < MAX_DOMAINS && domains[i].name && strcmp(domains[i].name, name) != 0) i++;
    if (i == MAX_DOMAINS) play_fail("too many domains", name);
    if (!domains[i].name) {
        domains[i].name = name;
        domains[i].handle = nvtxDomainCreateA(name);
    }
    player->domain = domains[i].handle;
}

static void run_text(struct player *player, const struct step *step) {
    player->text = play_choice(step->argument[0], (const char *[]){"ascii", "wide", "registered", NULL});
}

static void run_name_thread(struct player *player, const struct step *step) {
    nvtxNameOsThreadA((uint32_t)syscall(SYS_gettid), step->argument[0]);
}

const struct command nvtx_commands[] = {
    {"push", 1, PLAIN, run_push},               /* NAME */
    {"push_new", 1, PLAIN, run_push_new},       /* PREFIX: the name ends in a number that counts from 1 */
    {"pop", 0, PLAIN, run_pop},                 /* in the chosen domain */
    {"start", 2, PLAIN, run_start},             /* SLOT NAME */
    {"end", 1, PLAIN, run_end},                 /* SLOT, from any thread */
    {"mark", 1, PLAIN, run_mark},               /* NAME */
    {"counter", 2, PLAIN, run_counter},         /* NAME VALUE: a mark with a payload, a double if it has a point */
    {"payload", 1, PLAIN, run_payload},         /* push, pop, start or end: with an extended payload, and slot 0 */
    {"noise", 0, PLAIN, run_noise},             /* a mark with a random name, which takes 100 bytes on a tape */
    {"domain", 1, PLAIN, run_domain},           /* NAME, or default */
    {"text", 1, PLAIN, run_text},               /* ascii, wide or registered: how names are passed */
    {"name_thread", 1, PLAIN, run_name_thread}, /* NAME */
    {0},
};
