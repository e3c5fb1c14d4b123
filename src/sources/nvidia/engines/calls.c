#include "sources/nvidia/engines/calls.h"

#include <fnmatch.h>
#include <string.h>

#include "sources/nvidia/engines/engines.h"
#include "sources/nvidia/engines/hold.h"
#include "sources/nvidia/engines/ledger.h"

#define GRAPH_MEMORY "the process has graphs that allocate memory"
#define SHARED "the process shares memory with other processes or devices"

/* All of them wait while a kernel is measured. Those about memory have an address first, and perhaps then a size. */
enum action {
    WAITS,
    WORKS,
    LAUNCHES,
    CAPTURES,
    ENDS_CAPTURE,
    ALLOCATES,
    PINS,
    QUEUES_ALLOCATION,
    MAPS,
    FREES,
    UNMAPS,
    FORBIDS
};

/* The first match holds. */
static const struct rule {
    const char *pattern;
    enum action action;
    enum wt_launch_form form;
    const char *reason;
} rules[] = {
    {"cuLaunchKernelEx*", .action = LAUNCHES, .form = WT_LAUNCH_EXTENDED},
    {"cuLaunchKernel*", .action = LAUNCHES, .form = WT_LAUNCH_PLAIN},
    {"cuLaunchCooperativeKernelMultiDevice", .action = FORBIDS, .reason = SHARED},
    {"cuLaunchCooperativeKernel*", .action = LAUNCHES, .form = WT_LAUNCH_COOPERATIVE},
    {"cuLaunch*", .action = WORKS},
    {"cuGraphLaunch*", .action = WORKS},
    {"cuStreamBegin*apture*", .action = CAPTURES},
    {"cuStreamEndCapture*", .action = ENDS_CAPTURE},
    {"cuMemAlloc*Async*", .action = QUEUES_ALLOCATION},
    {"cuMemAllocHost*", .action = PINS},
    {"cuMemAlloc*", .action = ALLOCATES},
    {"cuMemHostAlloc*", .action = PINS},
    {"cuMemHostRegister*", .action = MAPS},
    {"cuMemMap", .action = MAPS},
    {"cuMemFree*", .action = FREES},
    {"cuMemHostUnregister*", .action = FREES},
    {"cuMemUnmap", .action = UNMAPS},
    {"cuSurfObjectCreate", .action = FORBIDS, .reason = "the process has surfaces, which cannot be saved"},
    {"cuIpc[GO]*MemHandle*", .action = FORBIDS, .reason = SHARED},
    {"cuMem*ShareableHandle", .action = FORBIDS, .reason = SHARED},
    {"cuMemGetHandleForAddressRange", .action = FORBIDS, .reason = SHARED},
    {"cuCtxEnablePeerAccess", .action = FORBIDS, .reason = SHARED},
    {"cuMulticastBind*", .action = FORBIDS, .reason = SHARED},
    {"cuLogicalEndpointBind*", .action = FORBIDS, .reason = SHARED},
    {"cuImportExternalMemory", .action = FORBIDS, .reason = SHARED},
    {"cuGraphicsMapResources*", .action = FORBIDS, .reason = SHARED},
    /* RDMA and GPUDirect Storage set an attribute of the memory that they are going to write. */
    {"cuPointerSetAttribute", .action = FORBIDS, .reason = SHARED},
    {"cuGraphAddMemAllocNode", .action = FORBIDS, .reason = GRAPH_MEMORY},
    {"cuMemcpy*Peer*", .action = FORBIDS, .reason = SHARED},
    {"cuMemcpy*", .action = WAITS},
    {"cuMemCreate", .action = WAITS},
    {"cuMemGetInfo*", .action = WAITS},
    {"cuMemset*", .action = WAITS},
    {"cuMemSetAccess", .action = WAITS},
    {"cuMemPoolTrimTo", .action = WAITS},
    {"cuStreamWriteValue*", .action = WAITS},
    {"cuStreamBatchMemOp*", .action = WAITS},
    {"cuModuleUnload", .action = WAITS},
    {"cuLibraryUnload", .action = WAITS},
};
enum { PER_THREAD = 0x80 };

uint8_t wt_engine_calls_concern(const char *function) {
    for (size_t i = 0; i < WT_COUNT(rules); i++)
        if (fnmatch(rules[i].pattern, function, 0) == 0)
            return (uint8_t)((i + 1) | (strstr(function, "_ptsz") ? PER_THREAD : 0));
    return 0;
}

static void enter_with_work(const struct rule *rule, bool per_thread, const CUpti_CallbackData *call) {
    struct wt_launch launch;
    const bool is_kernel = rule->action == LAUNCHES && wt_launch_read(call, rule->form, per_thread, &launch);
    wt_engines_before_work(call->context, is_kernel ? &launch : NULL);
    wt_hold_enter();
    for (int tries = 0; tries < 3 && !wt_hold_is_capturing() && !wt_engines_are_ready(call->context, !is_kernel);
         tries++) {
        wt_hold_leave();
        wt_engines_before_work(call->context, NULL);
        wt_hold_enter();
    }
}

static void before(const struct rule *rule, bool per_thread, const CUpti_CallbackData *call) {
    const uint64_t *arguments = call->functionParams;
    if (rule->action == LAUNCHES || rule->action == WORKS)
        enter_with_work(rule, per_thread, call);
    else
        wt_hold_enter();
    if (rule->action == CAPTURES) wt_hold_count_capture(true);
    if (rule->action == FORBIDS) wt_ledger_forbid_replay(rule->reason);
    /* Before the driver can give the address to another thread. */
    if (rule->action == FREES || rule->action == UNMAPS)
        wt_ledger_remove(arguments[0], rule->action == UNMAPS ? arguments[1] : 0);
}

static void after(const struct rule *rule, const CUpti_CallbackData *call) {
    const uint64_t *arguments = call->functionParams;
    const bool done = call->functionReturnValue && *(const CUresult *)call->functionReturnValue == CUDA_SUCCESS;
    if (rule->action == ENDS_CAPTURE || (rule->action == CAPTURES && !done)) wt_hold_count_capture(false);
    /* What a capture allocates has no memory behind it yet. */
    if (done && rule->action == QUEUES_ALLOCATION && wt_hold_is_capturing()) wt_ledger_forbid_replay(GRAPH_MEMORY);
    if (done && (rule->action == ALLOCATES || rule->action == QUEUES_ALLOCATION))
        wt_ledger_add(*(const uint64_t *)arguments[0], 0);
    if (done && rule->action == PINS) wt_ledger_add(*(const uint64_t *)arguments[0], arguments[1]);
    if (done && rule->action == MAPS) wt_ledger_add(arguments[0], arguments[1]);
    wt_hold_leave();
    if (rule->action == LAUNCHES) wt_engines_after_work(done);
}

void wt_engine_calls_take(uint8_t concern, const CUpti_CallbackData *call) {
    const struct rule *rule = &rules[(concern & ~PER_THREAD) - 1];
    if (call->callbackSite == CUPTI_API_ENTER)
        before(rule, concern & PER_THREAD, call);
    else
        after(rule, call);
}
