#include "render/postmortem_words.h"

#include <inttypes.h>
#include <signal.h>
#include <string.h>

#include "analysis/demangle.h"
#include "analysis/pass.h"
#include "render/short_name.h"

enum { SCOPE_WIDTH = 72, HOST_BYTES = 64, FUNCTION_BYTES = 64, MAIN_KERNELS = 3, MIN_KERNEL_WIDTH = 14 };

const struct wt_word wt_verdict_words[] = {
    [WT_VERDICT_FAULT] = {"fault", "Device fault"}, [WT_VERDICT_OUT_OF_MEMORY] = {"out_of_memory", "Out of memory"},
    [WT_VERDICT_HANG] = {"hang", "Hang"},           [WT_VERDICT_CRASHED] = {"crashed", "Crashed"},
    [WT_VERDICT_KILLED] = {"killed", "Killed"},     [WT_VERDICT_FAILED] = {"failed", "Failed"},
    [WT_VERDICT_RUNNING] = {"running", "Running"},  [WT_VERDICT_UNKNOWN] = {"unknown", "Unknown"},
    [WT_VERDICT_EXITED] = {"exited", "Exited"},
};

const char *const wt_status_words[] = {
    [WT_STATUS_FINISHED] = "finished",
    [WT_STATUS_SUSPECT] = "suspect",
    [WT_STATUS_UNCONFIRMED] = "unconfirmed",
    [WT_STATUS_QUEUED] = "queued",
};

/* NVIDIA's catalog is at docs.nvidia.com/deploy/xid-errors. */
static const struct wt_xid_meaning xids[] = {
    {8, false, "the GPU stopped making progress"},
    {13, false, "a kernel raised an exception, usually by an index out of range or a bad instruction"},
    {31, false, "a memory page fault, usually from a kernel's bad address"},
    {32, true, "commands reached the GPU corrupted, often over a bad PCIe link"},
    {43, false, "the GPU stopped a program's work after a fault in it; the GPU itself is healthy"},
    {45, false, "the driver cleared away a program's work, after a kill or an earlier error"},
    {48, true, "an uncorrectable double-bit memory error"},
    {62, true, "one of the GPU's internal controllers halted"},
    {63, false, "a failing part of memory is to be retired at the next reset"},
    {64, true, "a failing part of memory could not be retired"},
    {74, true, "an NVLink error"},
    {79, true, "the GPU has dropped off the bus"},
    {92, true, "correctable memory errors are coming at a high rate"},
    {94, true, "an uncorrectable memory error, confined to one program"},
    {95, true, "an uncorrectable memory error that hit every program on the GPU"},
    {109, false, "the GPU could not switch contexts in time"},
    {119, true, "the GPU's firmware did not answer the driver"},
    {120, true, "the GPU's firmware failed"},
    {140, true, "a memory error that the driver could not recover from"},
};

const struct wt_xid_meaning *wt_xid_meaning(uint64_t xid) {
    for (size_t i = 0; i < WT_COUNT(xids); i++)
        if (xids[i].xid == xid) return &xids[i];
    return NULL;
}

const char *wt_gpu_trouble(const struct wt_last_process *process) {
    return process->gpu_event.event == WT_GPU_EVENT_FAULT ? "a memory fault" : "a reset";
}

const char *wt_fault_name(const struct wt_dictionary *dictionary, const struct wt_last_process *process) {
    static const struct {
        uint64_t code;
        const char *name;
    } faults[] = {
        {214, "CUDA_ERROR_ECC_UNCORRECTABLE"},
        {220, "CUDA_ERROR_NVLINK_UNCORRECTABLE"},
        {700, "CUDA_ERROR_ILLEGAL_ADDRESS"},
        {702, "CUDA_ERROR_LAUNCH_TIMEOUT"},
        {710, "CUDA_ERROR_ASSERT"},
        {714, "CUDA_ERROR_HARDWARE_STACK_ERROR"},
        {715, "CUDA_ERROR_ILLEGAL_INSTRUCTION"},
        {716, "CUDA_ERROR_MISALIGNED_ADDRESS"},
        {717, "CUDA_ERROR_INVALID_ADDRESS_SPACE"},
        {718, "CUDA_ERROR_INVALID_PC"},
        {719, "CUDA_ERROR_LAUNCH_FAILED"},
    };
    const struct wt_incident *fault = &process->fault;
    if (fault->error) return wt_dictionary_string(dictionary, fault->error);
    for (size_t i = 0; !process->owner.hip && i < WT_COUNT(faults); i++)
        if (faults[i].code == fault->result) return faults[i].name;
    return "a device fault";
}

struct wt_clause wt_clause(const char *format, ...) {
    struct wt_clause clause;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(clause.text, sizeof clause.text, format, arguments);
    va_end(arguments);
    return clause;
}

struct wt_clause wt_say_symbol(const struct wt_dictionary *dictionary, uint64_t string, size_t width) {
    char *name = wt_demangle(wt_name_text(dictionary, string));
    char *shortened = wt_short_name_of(name, width);
    const struct wt_clause clause = wt_clause("%s", shortened ? shortened : wt_name_text(dictionary, string));
    free(name);
    free(shortened);
    return clause;
}

struct wt_clause wt_say_scope(const struct wt_dictionary *dictionary, uint64_t scope, size_t width) {
    struct wt_clause path = {""};
    for (const struct wt_scope *node; (node = wt_dictionary_scope(dictionary, scope)); scope = node->parent) {
        const char *name = wt_name_text(dictionary, node->name);
        if (*path.text && strlen(name) + strlen(path.text) + (node->parent ? 3 : 1) > width)
            return wt_clause(WT_ELLIPSIS "/%s", path.text);
        path = wt_clause("%s%s%s", name, *path.text ? "/" : "", path.text);
    }
    return path;
}

struct wt_clause wt_say_in_scope(const struct wt_dictionary *dictionary, uint64_t scope) {
    return wt_clause("%s%.200s", scope ? ", in " : "", wt_say_scope(dictionary, scope, SCOPE_WIDTH).text);
}

uint64_t wt_common_scope(const struct wt_dictionary *dictionary, uint64_t a, uint64_t b) {
    while (a != b && a && b) {
        uint64_t *deeper = a > b ? &a : &b;
        *deeper = wt_dictionary_scope(dictionary, *deeper)->parent;
    }
    return a == b ? a : 0;
}

struct wt_clause wt_say_who(const struct wt_last_owner *owner) {
    if (owner->rank == WT_ABSENT) return wt_clause("process %s", wt_show_id(owner->pid).text);
    return wt_clause("rank %" PRIu64 "%s%.*s (pid %s)", owner->rank, owner->host ? " on " : "", HOST_BYTES,
                     owner->host ? owner->host : "", wt_show_id(owner->pid).text);
}

static struct wt_clause say_signal(uint64_t signal) {
    static const char *const names[] = {
        [SIGHUP] = "HUP",   [SIGINT] = "INT",   [SIGQUIT] = "QUIT", [SIGILL] = "ILL",   [SIGTRAP] = "TRAP",
        [SIGABRT] = "ABRT", [SIGBUS] = "BUS",   [SIGFPE] = "FPE",   [SIGKILL] = "KILL", [SIGUSR1] = "USR1",
        [SIGSEGV] = "SEGV", [SIGUSR2] = "USR2", [SIGPIPE] = "PIPE", [SIGALRM] = "ALRM", [SIGTERM] = "TERM",
        [SIGXCPU] = "XCPU", [SIGXFSZ] = "XFSZ", [SIGSYS] = "SYS",
    };
    return signal < WT_COUNT(names) && names[signal] ? wt_clause("SIG%s", names[signal])
                                                     : wt_clause("signal %" PRIu64, signal);
}

struct wt_clause wt_say_ending(const struct wt_last_owner *owner) {
    static const char *const plain[] = {
        [WT_LIFE_UNKNOWN] = "stopped recording without an end",
        [WT_LIFE_RUNNING] = "is running",
        [WT_LIFE_EXITED] = "closed its recording",
        [WT_LIFE_VANISHED] = "vanished without exiting",
    };
    const uint64_t signal = wt_last_signal(owner);
    if (owner->signal != WT_ABSENT) return wt_clause("was ended by %s", say_signal(signal).text);
    if (owner->exit_status == WT_ABSENT) return wt_clause("%s", plain[owner->life]);
    if (!signal) return wt_clause("exited with status %" PRIu64, owner->exit_status);
    return wt_clause("exited with status %" PRIu64 ", a shell's word for %s", owner->exit_status,
                     say_signal(signal).text);
}

static uint64_t kernel_of(const struct wt_dictionary *dictionary, const struct wt_operation *operation) {
    const struct wt_shape *shape = wt_dictionary_shape(dictionary, operation->shape);
    return shape ? shape->name : 0;
}

static struct wt_clause say_graph(const struct wt_dictionary *dictionary, const struct wt_last_process *process,
                                  const struct wt_operation *operation, size_t width) {
    const struct wt_graph_kernel *kernels;
    const size_t count = wt_last_graph_kernels(process, operation->contents, &kernels);
    struct wt_clause text = wt_clause("graph %s", wt_show_id(operation->graph).text);
    if (operation->kernels == WT_ABSENT) return text;
    text = wt_clause("%s (%s", text.text, wt_format_counted(operation->kernels, "kernel").text);
    size_t named = 0;
    for (; named < wt_min(count, MAIN_KERNELS); named++) {
        const size_t room = width - wt_min(width, strlen(text.text) + strlen(named + 1 < count ? ", , .)" : ", )"));
        const struct wt_clause name =
            wt_say_symbol(dictionary, kernels[named].name, wt_max(wt_min(room, width / 3), MIN_KERNEL_WIDTH));
        if (named && wt_text_width(name.text) > room) break;
        text = wt_clause("%s%s%s", text.text, named ? ", " : ": ", name.text);
    }
    return wt_clause("%s%s)", text.text, named < count ? ", " WT_ELLIPSIS : "");
}

struct wt_clause wt_say_work(const struct wt_dictionary *dictionary, const struct wt_last_process *process,
                             const struct wt_operation *operation, size_t width) {
    const bool sized = operation->bytes != WT_ABSENT;
    const struct wt_clause size =
        wt_clause("%s%s", sized ? " of " : "", sized ? wt_show_bytes(operation->bytes).text : "");
    const bool directed = operation->direction && operation->direction < WT_COUNT(wt_direction_words);
    switch (operation->category) {
    case WT_CATEGORY_LAUNCH: return wt_say_symbol(dictionary, kernel_of(dictionary, operation), width);
    case WT_CATEGORY_GRAPH_LAUNCH: return say_graph(dictionary, process, operation, width);
    case WT_CATEGORY_COPY:
        return wt_clause("a copy%s%s%s", size.text, directed ? " " : "",
                         directed ? wt_direction_words[operation->direction].label : "");
    case WT_CATEGORY_MEMSET: return wt_clause("a memset%s", size.text);
    case WT_CATEGORY_STREAM_WAIT:
        if (!wt_or_zero(operation->awaited_stream)) return wt_clause("a wait for an event");
        return wt_clause("a wait for stream %" PRIu64, operation->awaited_stream);
    default: return wt_say_symbol(dictionary, operation->function, width);
    }
}

bool wt_same_work(const struct wt_dictionary *dictionary, const struct wt_operation *a, const struct wt_operation *b) {
    if (a->category != b->category) return false;
    if (a->category == WT_CATEGORY_LAUNCH) return kernel_of(dictionary, a) == kernel_of(dictionary, b);
    return a->function == b->function && a->graph == b->graph && a->bytes == b->bytes && a->direction == b->direction &&
           a->awaited_stream == b->awaited_stream;
}

struct wt_clause wt_say_python_frame(const struct wt_dictionary *dictionary, const struct wt_frame *frame,
                                     bool whole_path) {
    static const char packages[] = "-packages/";
    const char *file = wt_name_text(dictionary, frame->module), *package = strstr(file, packages);
    if (!whole_path) file = package ? package + strlen(packages) : basename(file);
    const struct wt_clause line =
        wt_or_zero(frame->offset) ? wt_clause(":%" PRIu64, frame->offset) : (struct wt_clause){""};
    return wt_clause("%.*s (%s%s)", FUNCTION_BYTES, wt_name_text(dictionary, frame->symbol), file, line.text);
}

const struct wt_frame *wt_own_python_frame(const struct wt_dictionary *dictionary, uint64_t frame) {
    const struct wt_frame *found;
    for (; (found = wt_dictionary_frame(dictionary, frame)); frame = found->caller) {
        const char *file = wt_dictionary_string(dictionary, found->module);
        if (*file != '<' && !strstr(file, "-packages/") && !strstr(file, "/python3.")) break;
    }
    return found;
}

static bool is_in(const struct wt_dictionary *dictionary, const struct wt_frame *frame, const char *library) {
    return strncmp(basename(wt_dictionary_string(dictionary, frame->module)), library, strlen(library)) == 0;
}

const struct wt_frame *wt_programs_frame(const struct wt_dictionary *dictionary, uint64_t frame) {
    const struct wt_frame *found;
    while ((found = wt_dictionary_frame(dictionary, frame)) && is_in(dictionary, found, "libwarptape"))
        frame = found->caller;
    return found;
}

uint64_t wt_telling_function(const struct wt_dictionary *dictionary, const struct wt_last_thread *thread) {
    for (const struct wt_frame *frame = wt_programs_frame(dictionary, thread->native); frame;
         frame = wt_programs_frame(dictionary, frame->caller))
        if (frame->symbol && !is_in(dictionary, frame, "libc.so") && !is_in(dictionary, frame, "libpthread"))
            return frame->symbol;
    return 0;
}

struct wt_clause wt_say_whereabouts(const struct wt_dictionary *dictionary, const struct wt_last_process *process) {
    if (!process->threads.count) return (struct wt_clause){""};
    const struct wt_last_thread *thread = process->threads.items;
    for (size_t i = 0; !process->threads.items->waiting.function && i < process->threads.count; i++)
        if (process->threads.items[i].id == process->owner.pid) thread = &process->threads.items[i];
    const struct wt_frame *python = wt_dictionary_frame(dictionary, thread->python);
    const char *runtime = process->owner.hip ? "HIP" : "CUDA";
    struct wt_clause text = thread->native ? wt_clause("outside %s", runtime) : wt_clause("in no watched call");
    const uint64_t function = wt_telling_function(dictionary, thread);
    for (const struct wt_frame *frame = wt_programs_frame(dictionary, thread->native); frame;
         frame = wt_programs_frame(dictionary, frame->caller))
        if (is_in(dictionary, frame, process->owner.hip ? "libamdhip64" : "libcuda")) /* CUDA's driver or runtime */
            text = wt_clause("in %s", runtime);
    if (thread->waiting.function)
        text = wt_clause("in %.*s", FUNCTION_BYTES, wt_dictionary_string(dictionary, thread->waiting.function));
    if (python) {
        const struct wt_frame *own = wt_own_python_frame(dictionary, thread->python);
        text = wt_clause("%s, at %s", text.text, wt_say_python_frame(dictionary, python, false).text);
        if (!own || own == python) return text;
        return wt_clause("%s under %s", text.text, wt_say_python_frame(dictionary, own, false).text);
    }
    if (function && !thread->waiting.function)
        text = wt_clause("%s, at %s", text.text, wt_say_symbol(dictionary, function, FUNCTION_BYTES).text);
    return wt_clause("%s%s", text.text, wt_say_in_scope(dictionary, thread->waiting.scope).text);
}

static struct wt_clause say_collective(const struct wt_dictionary *dictionary, const struct wt_collective *call) {
    struct wt_clause text = wt_clause("%.*s", FUNCTION_BYTES, wt_name_text(dictionary, call->function));
    if (wt_or_zero(call->sequence)) text = wt_clause("%s no. %s", text.text, wt_show_count(call->sequence).text);
    if (wt_or_zero(call->bytes)) text = wt_clause("%s of %s", text.text, wt_format_counted(call->bytes, "byte").text);
    return call->root == WT_ABSENT ? text : wt_clause("%s with root %" PRIu64, text.text, call->root);
}

struct wt_clause wt_say_finding(const struct wt_postmortem *postmortem, const struct wt_rank_finding *finding) {
    const struct wt_dictionary *dictionary = postmortem->dictionary;
    if (finding->stream >= postmortem->stream_count)
        return wt_clause("member %" PRIu64 " of a communicator of %s has no recording here", finding->member,
                         wt_format_counted(finding->ranks, "rank").text);
    const struct wt_last_owner *owner = &postmortem->by_stream[finding->stream].owner;
    struct wt_clause who = wt_say_who(owner);
    if (owner->rank == WT_ABSENT)
        who = wt_clause("member %" PRIu64 " (%s on %.*s)", finding->member, who.text, HOST_BYTES,
                        owner->host ? owner->host : WT_UNKNOWN_NAME);
    const struct wt_clause expected = say_collective(dictionary, &finding->expected);
    const bool paired = finding->expected.peer != WT_ABSENT;
    const struct wt_clause others = paired ? wt_clause("member %" PRIu64, finding->expected.rank)
                                           : wt_clause("%s of %s", wt_show_count(finding->agreeing).text,
                                                       wt_format_counted(finding->ranks, "rank").text);
    if (finding->fault == WT_RANK_MISMATCHED)
        return wt_clause("%s called %s, where %s called %s%s", who.text,
                         say_collective(dictionary, &finding->found).text, others.text, expected.text,
                         finding->tied ? " (either side may be wrong)" : "");
    const bool over = postmortem->hung && postmortem->hung->stall_ended;
    return wt_clause("%s %s not %s %s, which %s called%s", who.text, over ? "had" : "has",
                     paired ? "answered" : "reached", expected.text, others.text,
                     finding->victim ? "; it waits for another rank itself" : "");
}
