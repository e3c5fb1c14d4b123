/* NVTX's entry points. Each library that was built with NVTX calls them once, perhaps before CUDA starts.
 *
 * Names go into the ring with each event, so nothing is kept per range. A domain's or a registered string's handle is
 * the address of our copy of its text.
 */
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>
#include <nvtx3/nvToolsExtPayload.h>

#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#include "config/tools.h"
#include "recorder/emit.h"
#include "recorder/ranges.h"
#include "sources/nvidia/listen/subscribers.h"

/* NVTX has no call that frees a registered string, and a program may register a new one for each step. */
#define MAX_KEPT_BYTES (32 * WT_MIB)
enum { NODE_BYTES = 64 };

struct text {
    char bytes[1024];
};

/* UTF-8, whatever the program's locale. */
static const char *narrow(const wchar_t *wide, struct text *text) {
    size_t length = 0;
    for (; wide && *wide && length + 4 < sizeof text->bytes; wide++) {
        const uint32_t code = (uint32_t)*wide > 0x10ffff ? 0xfffd : (uint32_t)*wide;
        const unsigned extra = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
        text->bytes[length++] = (char)(extra ? (0xff80U >> extra & 0xff) | code >> (6 * extra) : code);
        for (unsigned i = extra; i-- > 0;) text->bytes[length++] = (char)(0x80 | (code >> (6 * i) & 0x3f));
    }
    text->bytes[length] = '\0';
    return text->bytes;
}

static const char *message_of(const nvtxEventAttributes_t *event, struct text *text) {
    if (!event || event->size < offsetof(nvtxEventAttributes_t, message) + sizeof event->message) return NULL;
    switch (event->messageType) {
    case NVTX_MESSAGE_TYPE_ASCII: return event->message.ascii;
    case NVTX_MESSAGE_TYPE_UNICODE: return narrow(event->message.unicode, text);
    case NVTX_MESSAGE_TYPE_REGISTERED: return (const char *)event->message.registered;
    default: return NULL;
    }
}

static const double *payload_of(const nvtxEventAttributes_t *event, double *number) {
    if (!event || event->size < offsetof(nvtxEventAttributes_t, payload) + sizeof event->payload) return NULL;
    switch (event->payloadType) {
    case NVTX_PAYLOAD_TYPE_UNSIGNED_INT64: *number = (double)event->payload.ullValue; break;
    case NVTX_PAYLOAD_TYPE_INT64: *number = (double)event->payload.llValue; break;
    case NVTX_PAYLOAD_TYPE_DOUBLE: *number = event->payload.dValue; break;
    case NVTX_PAYLOAD_TYPE_UNSIGNED_INT32: *number = event->payload.uiValue; break;
    case NVTX_PAYLOAD_TYPE_INT32: *number = event->payload.iValue; break;
    case NVTX_PAYLOAD_TYPE_FLOAT: *number = event->payload.fValue; break;
    default: return NULL;
    }
    return number;
}

static pthread_mutex_t kept_lock = PTHREAD_MUTEX_INITIALIZER;

static void lock_kept(void) { pthread_mutex_lock(&kept_lock); }
static void unlock_kept(void) { pthread_mutex_unlock(&kept_lock); }
static int compare_text(const void *a, const void *b) { return strcmp(a, b); }

/* One copy of each text for the life of the process, so equal names give equal handles. NULL when out of memory.
 * Beyond the limit, a new text gives `instead`, unless that is NULL. */
static void *keep(const char *text, const char *instead) {
    static void *kept;
    static uint64_t kept_bytes;
    const int saved_errno = errno;
    char *copy = strdup(text ? text : "");
    lock_kept();
    const bool full = instead && kept_bytes > MAX_KEPT_BYTES;
    char **found = !copy ? NULL : full ? tfind(copy, &kept, compare_text) : tsearch(copy, &kept, compare_text);
    char *result = found ? *found : full ? (char *)instead : NULL;
    if (copy && result == copy) kept_bytes += strlen(copy) + NODE_BYTES;
    unlock_kept();
    if (result != copy) free(copy);
    errno = saved_errno;
    return result;
}

/* ---- What the calls do, between their subscribers' entry and exit ---- */

/* CUPTI's struct of a function's parameters holds them in their order. */
#define CALL(function, parameters, domain, name)                                                                       \
    (&(struct wt_nvtx_call){CUPTI_CBID_NVTX_nvtx##function, parameters, (const char *)(domain), name})
#define TWO(first, second) ((const void *[]){first, second})

static void enter(const struct wt_nvtx_call *call) {
    if (wt_subscribers_exist()) wt_dispatch_nvtx(call, WT_CALLBACK_ENTRY, NULL);
}

static void leave(const struct wt_nvtx_call *call, const void *returned) {
    if (wt_subscribers_exist()) wt_dispatch_nvtx(call, WT_CALLBACK_EXIT, returned);
}

static void serve_mark(const struct wt_nvtx_call *call, const nvtxEventAttributes_t *event) {
    enter(call);
    wt_emit_mark(call->domain, call->name, payload_of(event, &(double){0}));
    leave(call, NULL);
}

static nvtxRangeId_t serve_start(const struct wt_nvtx_call *call) {
    enter(call);
    const nvtxRangeId_t range = wt_emit_range_start(call->domain, call->name);
    leave(call, &range);
    return range;
}

static void serve_end(const struct wt_nvtx_call *call, nvtxRangeId_t range) {
    enter(call);
    wt_emit_range_end(range);
    leave(call, NULL);
}

static int serve_push(const struct wt_nvtx_call *call) {
    enter(call);
    const int level = wt_emit_push(call->domain, call->name);
    leave(call, &level);
    return level;
}

static int serve_pop(const struct wt_nvtx_call *call) {
    enter(call);
    const int level = wt_emit_pop(call->domain);
    leave(call, &level);
    return level;
}

static void *serve_text(const struct wt_nvtx_call *call, const char *instead) {
    enter(call);
    void *handle = keep(call->name, instead);
    leave(call, &handle);
    return handle;
}

/* Domains that shared a handle would pop each other's ranges. */
static void *serve_domain(const struct wt_nvtx_call *call) { return serve_text(call, NULL); }
static void *serve_string(const struct wt_nvtx_call *call) { return serve_text(call, "(too many names)"); }

struct naming {
    uint32_t thread;
    const void *name;
};

static void serve_naming(const struct wt_nvtx_call *call) {
    enter(call);
    wt_emit_thread_name(((const struct naming *)call->parameters)->thread, call->name ? call->name : "");
    leave(call, NULL);
}

/* ---- The functions ---- */

static void NVTX_API mark(const char *name) { serve_mark(CALL(MarkA, &name, NULL, name), NULL); }
static nvtxRangeId_t NVTX_API start(const char *name) { return serve_start(CALL(RangeStartA, &name, NULL, name)); }
static void NVTX_API end(nvtxRangeId_t range) { serve_end(CALL(RangeEnd, &range, NULL, NULL), range); }
static int NVTX_API push(const char *name) { return serve_push(CALL(RangePushA, &name, NULL, name)); }
static int NVTX_API pop(void) { return serve_pop(CALL(RangePop, NULL, NULL, NULL)); }

static void NVTX_API mark_wide(const wchar_t *name) {
    struct text text;
    serve_mark(CALL(MarkW, &name, NULL, narrow(name, &text)), NULL);
}

static nvtxRangeId_t NVTX_API start_wide(const wchar_t *name) {
    struct text text;
    return serve_start(CALL(RangeStartW, &name, NULL, narrow(name, &text)));
}

static int NVTX_API push_wide(const wchar_t *name) {
    struct text text;
    return serve_push(CALL(RangePushW, &name, NULL, narrow(name, &text)));
}

static void NVTX_API mark_event(const nvtxEventAttributes_t *event) {
    struct text text;
    serve_mark(CALL(MarkEx, &event, NULL, message_of(event, &text)), event);
}

static nvtxRangeId_t NVTX_API start_event(const nvtxEventAttributes_t *event) {
    struct text text;
    return serve_start(CALL(RangeStartEx, &event, NULL, message_of(event, &text)));
}

static int NVTX_API push_event(const nvtxEventAttributes_t *event) {
    struct text text;
    return serve_push(CALL(RangePushEx, &event, NULL, message_of(event, &text)));
}

static void NVTX_API domain_mark(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *event) {
    struct text text;
    serve_mark(CALL(DomainMarkEx, TWO(domain, event), domain, message_of(event, &text)), event);
}

static nvtxRangeId_t NVTX_API domain_start(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *event) {
    struct text text;
    return serve_start(CALL(DomainRangeStartEx, TWO(domain, event), domain, message_of(event, &text)));
}

static void NVTX_API domain_end(nvtxDomainHandle_t domain, nvtxRangeId_t range) {
    serve_end(CALL(DomainRangeEnd, TWO(domain, (void *)range), domain, NULL), range);
}

static int NVTX_API domain_push(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *event) {
    struct text text;
    return serve_push(CALL(DomainRangePushEx, TWO(domain, event), domain, message_of(event, &text)));
}

static int NVTX_API domain_pop(nvtxDomainHandle_t domain) {
    return serve_pop(CALL(DomainRangePop, &domain, domain, NULL));
}

static nvtxDomainHandle_t NVTX_API create_domain(const char *name) {
    return serve_domain(CALL(DomainCreateA, &name, NULL, name));
}

static nvtxDomainHandle_t NVTX_API create_domain_wide(const wchar_t *name) {
    struct text text;
    return serve_domain(CALL(DomainCreateW, &name, NULL, narrow(name, &text)));
}

static nvtxStringHandle_t NVTX_API register_string(nvtxDomainHandle_t domain, const char *name) {
    return serve_string(CALL(DomainRegisterStringA, TWO(domain, name), domain, name));
}

static nvtxStringHandle_t NVTX_API register_wide(nvtxDomainHandle_t domain, const wchar_t *name) {
    struct text text;
    return serve_string(CALL(DomainRegisterStringW, TWO(domain, name), domain, narrow(name, &text)));
}

static void NVTX_API name_thread(uint32_t thread, const char *name) {
    const struct naming naming = {thread, name};
    serve_naming(CALL(NameOsThreadA, &naming, NULL, name));
}

static void NVTX_API name_thread_wide(uint32_t thread, const wchar_t *name) {
    struct text text;
    const struct naming naming = {thread, name};
    serve_naming(CALL(NameOsThreadW, &naming, NULL, narrow(name, &text)));
}

#define CORE(name, function)                                                                                           \
    { NVTX_CB_MODULE_CORE, NVTX_CBID_CORE_##name, (NvtxFunctionPointer)(function) }
#define CORE2(name, function)                                                                                          \
    { NVTX_CB_MODULE_CORE2, NVTX_CBID_CORE2_##name, (NvtxFunctionPointer)(function) }
/* NVTX turns the functions that are not listed into no-ops. */
static const struct {
    NvtxCallbackModule module;
    unsigned id;
    NvtxFunctionPointer function;
} handlers[] = {
    CORE(MarkEx, mark_event),
    CORE(MarkA, mark),
    CORE(MarkW, mark_wide),
    CORE(RangeStartEx, start_event),
    CORE(RangeStartA, start),
    CORE(RangeStartW, start_wide),
    CORE(RangeEnd, end),
    CORE(RangePushEx, push_event),
    CORE(RangePushA, push),
    CORE(RangePushW, push_wide),
    CORE(RangePop, pop),
    CORE(NameOsThreadA, name_thread),
    CORE(NameOsThreadW, name_thread_wide),
    CORE2(DomainMarkEx, domain_mark),
    CORE2(DomainRangeStartEx, domain_start),
    CORE2(DomainRangeEnd, domain_end),
    CORE2(DomainRangePushEx, domain_push),
    CORE2(DomainRangePop, domain_pop),
    CORE2(DomainRegisterStringA, register_string),
    CORE2(DomainRegisterStringW, register_wide),
    CORE2(DomainCreateA, create_domain),
    CORE2(DomainCreateW, create_domain_wide),
};

static void guard_fork(void) { pthread_atfork(lock_kept, unlock_kept, unlock_kept); }

WT_API int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_export_table);

/* The session starts with the first range or mark, so a library that only registers names starts no writer. */
int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_export_table) {
    __typeof__(InitializeInjectionNvtx2) *other_copy = wt_home_enter("InitializeInjectionNvtx2", WT_NVTX_VARIABLE);
    if (other_copy) return other_copy(get_export_table);
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, guard_fork);
    const NvtxExportTableCallbacks *callbacks = get_export_table ? get_export_table(NVTX_ETID_CALLBACKS) : NULL;
    if (!callbacks || callbacks->struct_size < sizeof *callbacks) return 0;
    for (size_t i = 0; i < WT_COUNT(handlers); i++) {
        NvtxFunctionTable table = NULL;
        unsigned size = 0;
        if (callbacks->GetModuleFunctionTable(handlers[i].module, &table, &size) && table && handlers[i].id < size &&
            table[handlers[i].id])
            *table[handlers[i].id] = handlers[i].function;
    }
    return 1;
}

/* ---- The payload extension ----
 *
 * Its calls pair with the plain ones: NCCL pushes a range plainly and pops it with a payload. So they must be served,
 * though payloads are not read. A range that is opened here has its name in one. */

#define UNREAD const nvtxPayloadData_t *payloads WT_UNUSED, size_t count WT_UNUSED

static const nvtxEventAttributes_t unnamed = {.version = NVTX_VERSION,
                                              .size = sizeof unnamed,
                                              .messageType = NVTX_MESSAGE_TYPE_ASCII,
                                              .message.ascii = "(payload)"};

static int NVTX_API payload_push(nvtxDomainHandle_t domain, UNREAD) { return domain_push(domain, &unnamed); }

static nvtxRangeId_t NVTX_API payload_start(nvtxDomainHandle_t domain, UNREAD) {
    return domain_start(domain, &unnamed);
}

static int NVTX_API payload_pop(nvtxDomainHandle_t domain, UNREAD) { return domain_pop(domain); }
static void NVTX_API payload_end(nvtxDomainHandle_t domain, nvtxRangeId_t range, UNREAD) { domain_end(domain, range); }

WT_API int InitializeInjectionNvtxExtension(nvtxExtModuleInfo_t *module);

/* Slots that stay empty become no-ops, as do all those of other extensions. */
int InitializeInjectionNvtxExtension(nvtxExtModuleInfo_t *module) {
    __typeof__(InitializeInjectionNvtxExtension) *other_copy =
        wt_home_enter("InitializeInjectionNvtxExtension", WT_NVTX_VARIABLE);
    if (other_copy) return other_copy(module);
    /* Only the low byte differs between the releases that have these slots. */
    if (!module || module->moduleId != NVTX_EXT_PAYLOAD_MODULEID ||
        module->compatId >> 8 != NVTX_EXT_PAYLOAD_COMPATID >> 8 || !module->segmentsCount ||
        module->segments->slotCount <= NVTX3EXT_CBID_nvtxRangeEndPayload)
        return 1;
    intptr_t *slots = module->segments->functionSlots;
    slots[NVTX3EXT_CBID_nvtxRangePushPayload] = (intptr_t)payload_push;
    slots[NVTX3EXT_CBID_nvtxRangePopPayload] = (intptr_t)payload_pop;
    slots[NVTX3EXT_CBID_nvtxRangeStartPayload] = (intptr_t)payload_start;
    slots[NVTX3EXT_CBID_nvtxRangeEndPayload] = (intptr_t)payload_end;
    return 1;
}
