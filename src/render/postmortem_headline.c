/* The verdict in a sentence or two, and what to do next. */
#include <ctype.h>
#include <inttypes.h>
#include <signal.h>
#include <string.h>

#include "analysis/pass.h"
#include "base/clock.h"
#include "render/postmortem_words.h"

enum { DEVICE_ASSERT = 710 };

#define SCARCE_HOST_BYTES (512 * WT_MIB)

struct story {
    const struct wt_postmortem *postmortem;
    const struct wt_dictionary *dictionary;
    const struct wt_last_process *process; /* NULL if none used a GPU */
    const struct wt_last_owner *launcher;  /* likewise without one */
    FILE *text, *advice;
};

/* A sentence, given without its capital and its full stop. */
WT_PRINTF(2, 3) static void tell(const struct story *story, const char *format, ...) {
    char sentence[4 * sizeof(struct wt_clause)];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(sentence, sizeof sentence, format, arguments);
    va_end(arguments);
    fprintf(story->text, "%s%c%s.", ftell(story->text) ? " " : "", toupper((unsigned char)*sentence), sentence + 1);
}

static void advise(const struct story *story, const char *advice) {
    fprintf(story->advice, "%s%s", ftell(story->advice) ? " " : "", advice);
}

/* False if the kernel is known already. */
static bool advise_narrowing(const struct story *story, const struct wt_lineup *lineup) {
    if (lineup->missing) advise(story, "Launches age out of the history; a larger --history keeps more.");
    const bool graph =
        lineup->kinds == 1 && !lineup->missing && lineup->unlike[0]->category == WT_CATEGORY_GRAPH_LAUNCH;
    if (!graph && !lineup->missing && lineup->count <= 1) return false;
    advise(story, graph ? "To name the kernel, run it without the graph, under `warptape watch --checkpoint-every 1`."
                        : "Run it again under `warptape watch --checkpoint-every 1` to name the exact launch.");
    return true;
}

/* True if one of them puts the blame on the machine. */
static bool tell_hardware(const struct story *story) {
    for (size_t i = 0; i < story->postmortem->processes.count; i++) {
        const struct wt_last_process *process = story->postmortem->processes.items[i];
        for (size_t j = process->xids.count; j-- > 0;) {
            const struct wt_xid *xid = &process->xids.items[j];
            const struct wt_xid_meaning *meaning = wt_xid_meaning(xid->xid);
            if (!meaning || !meaning->hardware) continue;
            tell(story, "GPU %s on %.64s reported Xid %" PRIu64 ": %s", wt_show_id(xid->device).text,
                 process->owner.host ? process->owner.host : "its host", xid->xid, meaning->text);
            advise(story, "Suspect the machine first: move the job, and have that GPU reset and checked.");
            return true;
        }
    }
    return false;
}

static void tell_fate(const struct story *story) {
    const struct wt_last_owner *owner = &story->process->owner;
    if (owner->life == WT_LIFE_RUNNING) return;
    if (owner->signal == WT_ABSENT && owner->exit_status == WT_ABSENT && story->launcher &&
        story->launcher->life == WT_LIFE_EXITED)
        tell(story, "then the job %s", wt_say_ending(story->launcher).text);
    else
        tell(story, "then the process %s", wt_say_ending(owner).text);
}

static void tell_fault(const struct story *story) {
    const struct wt_incident *fault = &story->process->fault;
    const struct wt_lineup lineup =
        wt_lineup_of(story->dictionary, story->process->streams.items, story->process->streams.count);
    tell(story, "%s got %.64s%s%s", wt_say_who(&story->process->owner).text,
         wt_fault_name(story->dictionary, story->process), lineup.count + lineup.missing ? " from " : "",
         lineup.count + lineup.missing ? wt_say_lineup(story->dictionary, story->process, &lineup).text : "");
    if (fault->function)
        tell(story, "the first call to see it was %.64s%s", wt_dictionary_string(story->dictionary, fault->function),
             wt_say_in_scope(story->dictionary, fault->scope).text);
    if (tell_hardware(story)) return;
    advise_narrowing(story, &lineup);
    advise(story, fault->result == DEVICE_ASSERT ? "The kernel printed the assertion that failed, in the job's output."
                  : story->process->owner.hip    ? "rocgdb finds the line that faults."
                                                 : "compute-sanitizer finds the line that faults.");
}

static void tell_shortage(const struct story *story) {
    const struct wt_last_shortage *shortage = &story->process->shortage;
    const struct wt_incident *request = &shortage->request;
    tell(story, "%s asked %.64s for %s%s, and was refused", wt_say_who(&story->process->owner).text,
         wt_name_text(story->dictionary, request->function),
         request->bytes == WT_ABSENT ? "memory" : wt_show_bytes(request->bytes).text,
         wt_say_in_scope(story->dictionary, request->scope).text);
    const struct wt_holding *most = shortage->holdings.count ? shortage->holdings.items : NULL;
    if (most && most->scope)
        tell(story, "it held %s%s, of which %s was allocated%s", most->lower_bound == 1 ? "at least " : "",
             wt_show_bytes(most->all_bytes).text,
             most->bytes == most->all_bytes ? "all" : wt_show_bytes(most->bytes).text,
             wt_say_in_scope(story->dictionary, most->scope).text + strlen(","));
    else if (most)
        tell(story, "it held %s%s", most->lower_bound == 1 ? "at least " : "", wt_show_bytes(most->all_bytes).text);
    tell_fate(story);

    const struct wt_stream *stream = story->process->owner.stream;
    uint64_t largest = 0;
    for (size_t i = 0; i < stream->devices.count; i++) wt_keep_max(&largest, stream->devices.items[i].memory_bytes);
    if (largest && wt_or_zero(request->bytes) > largest)
        advise(
            story,
            wt_clause("The GPU has %s in all, so check how that size is computed.", wt_show_bytes(largest).text).text);
    else
        advise(story,
               "Ask for less, or free some of what it holds. If the GPU has much more in use than that, look for "
               "other processes on it.");
}

/* "has been stuck for 12.0 s" */
static struct wt_clause say_span(const struct wt_last_process *process, const char *state) {
    const bool lasts = !process->stall_ended && process->owner.life == WT_LIFE_RUNNING;
    return wt_clause("%s %s for %s", lasts ? "has been" : "was", state, wt_show_duration(process->stall_ns).text);
}

static void advise_on_stream(const struct story *story, const struct wt_lineup *lineup) {
    if (lineup->communicates)
        advise(story, "An NCCL kernel waits for its peers, so check the other ranks and the network.");
    if (advise_narrowing(story, lineup) || lineup->communicates || !lineup->count) return;
    if (story->process->stall_ended && story->process->ending == WT_VERDICT_EXITED)
        advise(story, "If it is meant to take that long, raise --stall.");
    else if (lineup->unlike[0]->category == WT_CATEGORY_LAUNCH)
        advise(story, "Look in that kernel for a loop or a wait that does not end. If it is just slow, raise --stall.");
    else
        advise(story, "That seldom hangs by itself: look at the other streams, and at other processes on the GPU.");
}

static void tell_guilty_rank(const struct story *story) {
    const struct wt_last_process *process = story->process;
    const struct wt_clause where = wt_say_whereabouts(story->dictionary, process);
    const bool gone = process->owner.life != WT_LIFE_RUNNING && process->time_ns >= process->owner.last_ns;
    tell(story, "%s", wt_say_finding(story->postmortem, process->finding).text);
    tell(story, "the job %s%s", say_span(story->postmortem->hung, "stalled").text,
         story->postmortem->hung->stall_ended ? ", and then the stall ended" : "");
    if (process->finding->fault == WT_RANK_MISMATCHED) {
        advise(story,
               "Every rank must make the same calls, in the same order and with the same sizes. Look for a branch "
               "or a shape that differs on that rank.");
    } else if (wt_last_is_held_up(process)) {
        const struct wt_lineup lineup = wt_lineup_of(story->dictionary, process->streams.items, 1);
        tell(story, "that rank's stream %" PRIu64 " is stuck in %s", process->streams.items->progress.stream,
             wt_say_lineup(story->dictionary, story->process, &lineup).text);
        advise_on_stream(story, &lineup);
    } else if (gone) {
        tell(story, "that rank %s", wt_say_ending(&process->owner).text);
        advise(story, "The others only wait for it, so read that rank's own log.");
    } else {
        if (*where.text) tell(story, "that rank was %s", where.text);
        advise(story, "The others only wait for it. Its stacks show what keeps it.");
    }
    const struct wt_last_shortage *shortage = &process->shortage;
    if (shortage->request.time_ns && !shortage->recovered)
        tell(story, "it had been refused %s of GPU memory", wt_show_bytes(shortage->request.bytes).text);
}

static void tell_persistent(const struct story *story) {
    const struct wt_last_process *process = story->process;
    for (size_t i = 0; i < process->streams.count; i++) {
        const struct wt_last_stream *stream = &process->streams.items[i];
        if (!stream->persistent) continue;
        const struct wt_lineup lineup = wt_lineup_of(story->dictionary, stream, 1);
        tell(story, "other streams went on while stream %" PRIu64 " stood in %s, as beside a persistent kernel",
             stream->progress.stream, wt_say_lineup(story->dictionary, process, &lineup).text);
        return;
    }
}

static void tell_stuck_stream(const struct story *story) {
    const struct wt_last_process *process = story->process;
    const struct wt_lineup lineup = wt_lineup_of(story->dictionary, process->streams.items, 1);
    tell(story, "stream %" PRIu64 " of %s %s in %s", process->streams.items->progress.stream,
         wt_say_who(&process->owner).text, say_span(process, "stuck").text,
         wt_say_lineup(story->dictionary, story->process, &lineup).text);
    size_t rivals = 0;
    for (size_t i = 1; i < process->streams.count; i++)
        rivals += process->streams.items[i].stuck && !process->streams.items[i].persistent &&
                  process->streams.items[i].behind <= process->streams.items->behind;
    if (rivals)
        tell(story, "%s stuck too",
             rivals == 1 ? "another stream was" : wt_clause("%zu other streams were", rivals).text);
    advise_on_stream(story, &lineup);
}

static void tell_hang(const struct story *story) {
    const struct wt_last_process *process = story->process;
    if (!process) return;
    if (process->finding && story->postmortem->hung) {
        tell_guilty_rank(story);
        tell_hardware(story);
        return;
    }
    if (process->streams.count && process->streams.items->stuck) {
        tell_stuck_stream(story);
    } else {
        tell(story, "thread %s of %s %s%s, with no stream stuck", wt_show_id(process->stall.thread).text,
             wt_say_who(&process->owner).text,
             say_span(process, wt_clause("in %.64s", wt_name_text(story->dictionary, process->stall.function)).text)
                 .text,
             wt_say_in_scope(story->dictionary, process->stall.scope).text);
        const bool communicates = strstr(wt_dictionary_string(story->dictionary, process->stall.function), "nccl");
        advise(story, communicates ? "An NCCL call waits for its peers, so check the other ranks and the network."
                                   : "Its stack shows what it waits for.");
    }
    if (process->stall_ended) tell(story, "that stall ended");
    tell_fate(story);
    tell_persistent(story);
    const struct wt_ranks *ranks = &story->postmortem->ranks;
    if (ranks->findings.count) tell(story, "%s", wt_say_finding(story->postmortem, ranks->findings.items).text);
    tell_hardware(story);
}

/* The newest launch of any stream, or NULL. */
static const struct wt_operation *last_launch(const struct wt_last_process *process) {
    const struct wt_operation *last = NULL;
    for (size_t i = 0; i < process->streams.count; i++)
        for (size_t j = 0; j < process->streams.items[i].launches.count; j++) {
            const struct wt_operation *operation = &process->streams.items[i].launches.items[j].operation;
            if (wt_operation_launches(operation) && (!last || operation->start_ns >= last->start_ns)) last = operation;
        }
    return last;
}

static void tell_last_acts(const struct story *story, const char *until) {
    const struct wt_last_process *process = story->process;
    const struct wt_operation *last = last_launch(process);
    if (last)
        tell(story, "its last %s, %s %s, was %s%s", process->watched ? "launch" : "recorded work",
             wt_show_duration(wt_elapsed(last->start_ns, process->time_ns)).text, until,
             wt_say_culprit(story->dictionary, story->process, last).text,
             wt_say_in_scope(story->dictionary, last->scope).text);
    const struct wt_waiting *waiting = process->threads.count ? &process->threads.items->waiting : NULL;
    const uint64_t waited_ns = waiting ? wt_or_zero(wt_elapsed(waiting->since_ns, process->time_ns)) : 0;
    if (waited_ns >= WT_SECOND)
        tell(story, "a thread had been in %.64s for %s", wt_name_text(story->dictionary, waiting->function),
             wt_show_duration(waited_ns).text);
}

static void advise_on_ending(const struct story *story, uint64_t signal) {
    const uint64_t available = story->process && story->process->host_sample.time_ns
                                   ? story->process->host_sample.host_available_bytes
                                   : WT_ABSENT;
    const enum wt_verdict verdict = story->postmortem->verdict;
    if (story->process && story->process->watched) advise(story, "No hang or device fault was seen.");
    if (verdict == WT_VERDICT_CRASHED)
        advise(story, "The crash is in host code: see the job's own output, or a core dump.");
    else if (verdict == WT_VERDICT_FAILED)
        advise(story, "The job's own output should say why it failed.");
    else if (verdict == WT_VERDICT_UNKNOWN && story->process && story->process->owner.life == WT_LIFE_EXITED)
        advise(story, "The tape is whole, but does not say how the program ended; `warptape report` reads it.");
    else if (verdict == WT_VERDICT_UNKNOWN)
        advise(story,
               story->process && story->process->owner.life == WT_LIFE_VANISHED
                   ? "It was killed, crashed or called _exit; whoever started it knows which."
                   : "Its host may have gone down. If not, run `warptape last` there, to recover its last records.");
    else if (signal && signal != SIGKILL)
        advise(story, "The signal came from outside, as from a user or a scheduler.");
    else if (available < SCARCE_HOST_BYTES)
        advise(story,
               wt_clause("Its host had only %s of memory available, so look for the kernel's OOM killer in dmesg.",
                         wt_show_bytes(available).text)
                   .text);
    else
        advise(story, "Look for a scheduler's limit, or for the kernel's OOM killer in dmesg.");
}

static void tell_ending(const struct story *story) {
    const struct wt_last_process *process = story->process;
    const bool own = process && process->verdict == story->postmortem->verdict;
    const struct wt_last_owner *owner = own ? &process->owner : story->launcher;
    if (!owner) return;
    tell(story, "%s %s after %s", own ? wt_say_who(owner).text : "the job", wt_say_ending(owner).text,
         wt_show_duration(wt_elapsed(owner->start_ns, owner->last_ns)).text);
    if (process)
        tell_last_acts(story, "before the end");
    else
        tell(story, "no process was seen to use a GPU");
    if (own && owner->signal == WT_ABSENT && owner->exit_status == WT_ABSENT && story->launcher) {
        if (story->launcher->life == WT_LIFE_EXITED) tell_fate(story);
        if (story->launcher->life == WT_LIFE_UNKNOWN && owner->life == WT_LIFE_VANISHED)
            tell(story, "its launcher went too, as when SIGKILL is sent to a whole job");
        owner = story->launcher;
    }
    if (process) tell_persistent(story);
    /* ROCm answers a memory fault by aborting the process, so no call of the job hears of it. */
    if (process && wt_last_signal(owner) &&
        wt_elapsed(process->gpu_event.time_ns, process->owner.last_ns) < 5 * WT_SECOND)
        tell(story, "at that time GPU %s reported %s", wt_show_id(process->gpu_event.device).text,
             wt_gpu_trouble(process));
    if (!tell_hardware(story)) advise_on_ending(story, wt_last_signal(owner));
}

static void tell_running(const struct story *story) {
    struct story living = *story;
    size_t running = 0, dead = 0;
    bool busy = false;
    for (size_t i = 0; i < story->postmortem->processes.count; i++) {
        const struct wt_last_process *process = story->postmortem->processes.items[i];
        dead += wt_verdict_is_trouble(process->verdict);
        if (process->owner.life != WT_LIFE_RUNNING) continue;
        if (!running++) living.process = process;
        busy |= wt_elapsed(process->owner.stream->tallies[WT_KIND_OPERATION].last_ns, process->time_ns) < WT_SECOND;
        for (size_t j = 0; j < process->streams.count; j++)
            busy |= process->streams.items[j].progress.state == WT_STREAM_BUSY;
    }
    if (running && wt_last_paused_ns(story->dictionary, &living.process->owner)) {
        tell(story, "%s is running, but nothing is being logged", wt_say_who(&living.process->owner).text);
        advise(story, "`warptape ctl RUN resume` ends the pause.");
        return;
    }
    if (!running) {
        tell(story, "the job is running, and none of its processes is using a GPU");
    } else {
        tell(story, "%s running%s",
             running == 1 ? wt_clause("%s is", wt_say_who(&living.process->owner).text).text
                          : wt_clause("%s are", wt_format_counted(running, "process").text).text,
             !living.process->watched ? ""
             : busy                   ? " and not stalled"
                                      : ", and idle");
        if (running == 1) tell_last_acts(&living, "ago");
        tell_persistent(&living);
    }
    if (dead) tell(story, "%s %s", wt_say_who(&story->process->owner).text, wt_say_ending(&story->process->owner).text);
    if (running && living.process->watched && busy && !living.process->owner.hip)
        advise(story, "If it is slow, `warptape ctl RUN trace` shows why.");
}

static void tell_exited(const struct story *story) {
    const bool whole = !story->process || (story->launcher && story->launcher->exit_status == 0);
    const struct wt_last_owner *owner = whole ? story->launcher : &story->process->owner;
    if (!owner) return;
    tell(story, "%s %s after %s%s", whole ? "the job" : wt_say_who(owner).text, wt_say_ending(owner).text,
         wt_show_duration(wt_elapsed(owner->start_ns, owner->last_ns)).text,
         !story->process           ? ", and no process was seen to use a GPU"
         : story->process->watched ? ", with no hang and no device fault"
                                   : "");
}

static void tell_imported(const struct story *story) {
    const struct wt_last_owner *owner = &story->process->owner;
    tell(story, "another tool traced %s for %s%s", wt_say_who(owner).text,
         wt_show_duration(wt_elapsed(owner->start_ns, owner->last_ns)).text,
         owner->life == WT_LIFE_EXITED ? "" : ", and its trace stops short");
    tell_last_acts(story, "before the trace ends");
    advise(story, "Such a trace cannot tell a hang, a fault, a lack of memory, or how the program ended; run the job "
                  "under `warptape watch` for that. `warptape report` reads the trace.");
}

bool wt_headline_of(const struct wt_postmortem *postmortem, struct wt_headline *headline) {
    static void (*const tellers[WT_VERDICT_COUNT])(const struct story *) = {
        [WT_VERDICT_FAULT] = tell_fault,     [WT_VERDICT_OUT_OF_MEMORY] = tell_shortage,
        [WT_VERDICT_HANG] = tell_hang,       [WT_VERDICT_CRASHED] = tell_ending,
        [WT_VERDICT_KILLED] = tell_ending,   [WT_VERDICT_FAILED] = tell_ending,
        [WT_VERDICT_RUNNING] = tell_running, [WT_VERDICT_UNKNOWN] = tell_ending,
        [WT_VERDICT_EXITED] = tell_exited,
    };
    *headline = (struct wt_headline){0};
    size_t sizes[2];
    const struct wt_last_process *process = postmortem->processes.count ? postmortem->processes.items[0] : NULL;
    const struct wt_last_owner *gravest = postmortem->launchers.count ? postmortem->launchers.items[0] : NULL;
    const struct story story = {postmortem,
                                postmortem->dictionary,
                                process,
                                process && process->verdict == postmortem->verdict ? process->launcher : gravest,
                                open_memstream(&headline->text, &sizes[0]),
                                open_memstream(&headline->advice, &sizes[1])};
    const bool over = postmortem->verdict == WT_VERDICT_HANG && postmortem->hung && postmortem->hung->stall_ended;
    headline->title = over ? "Hang that ended" : wt_verdict_words[postmortem->verdict].label;
    bool done = story.text && story.advice;
    if (done && process && process->owner.imported) {
        tell_imported(&story);
    } else if (done) {
        tellers[postmortem->verdict](&story);
        if (process && !process->watched)
            advise(&story, "`record` cannot tell a hang, a fault or a lack of memory; `warptape watch` can.");
    }
    if (story.text) done &= fclose(story.text) == 0;
    if (story.advice) done &= fclose(story.advice) == 0;
    return done;
}

void wt_headline_deinit(struct wt_headline *headline) {
    free(headline->text);
    free(headline->advice);
}
