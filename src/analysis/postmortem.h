/* What became of a job, and the evidence. docs/last.md defines the verdicts.
 *
 * Rows are as the tape has them, so their references are numbers in `dictionary`, and a row whose time is 0 is none.
 * A post-mortem points into its tape, which must stay open for as long as it is used.
 */
#ifndef WT_ANALYSIS_POSTMORTEM_H
#define WT_ANALYSIS_POSTMORTEM_H

#include "analysis/ranks.h"
#include "tape/reader.h"

/* Gravest first. */
enum wt_verdict {
    WT_VERDICT_FAULT,
    WT_VERDICT_OUT_OF_MEMORY,
    WT_VERDICT_HANG,
    WT_VERDICT_CRASHED,
    WT_VERDICT_KILLED,
    WT_VERDICT_FAILED,
    WT_VERDICT_RUNNING,
    WT_VERDICT_UNKNOWN,
    WT_VERDICT_EXITED,
    WT_VERDICT_COUNT
};

enum wt_life { WT_LIFE_UNKNOWN, WT_LIFE_RUNNING, WT_LIFE_EXITED, WT_LIFE_VANISHED };

/* Who a stream of the tape belongs to, and how that ended. */
struct wt_last_owner {
    const struct wt_stream *stream;
    uint64_t pid, rank;
    const char *host, *command;
    uint64_t start_ns, last_ns; /* of its first and last sign of life */
    enum wt_life life;
    uint64_t exit_status, signal;
    bool imported; /* from another tool's trace */
    bool hip;      /* it ran on AMD's GPUs */
};

enum wt_status { WT_STATUS_FINISHED, WT_STATUS_SUSPECT, WT_STATUS_UNCONFIRMED, WT_STATUS_QUEUED, WT_STATUS_COUNT };

struct wt_last_launch {
    struct wt_operation operation;
    enum wt_status status;
};

enum wt_behind { WT_BEHIND_NOTHING, WT_BEHIND_PERHAPS, WT_BEHIND_SURELY };

struct wt_last_stream {
    struct wt_progress progress; /* on a tape from `record`, all absent but stream and device */
    bool stuck;
    bool persistent; /* it is stuck, but other streams went on since, and nothing waits for it */
    bool suspected;  /* it is stuck, or had unfinished work at a fault */
    enum wt_behind behind;
    uint64_t behind_stream;
    WT_ARRAY(struct wt_last_launch) launches; /* oldest first */
    size_t first_suspect, suspects;           /* among the launches */
    uint64_t suspects_missing;                /* that the history lacks */
};

struct wt_last_thread {
    uint64_t id, name;
    struct wt_waiting waiting;
    uint64_t native, python; /* frames */
};

enum { WT_LAST_SAMPLES = 5 };

struct wt_last_gpu {
    uint64_t device, memory_bytes;
    struct wt_gpu_sample samples[WT_LAST_SAMPLES]; /* oldest first */
    size_t count;
    struct wt_gpu_sample at_shortage; /* the nearest to the failed allocation */
};

/* The last allocation that failed for lack of memory. */
struct wt_last_shortage {
    struct wt_incident request;
    uint64_t failures; /* in the history; absent unless the process is detailed */
    bool recovered;
    uint64_t holdings_ns;
    WT_ARRAY(struct wt_holding) holdings; /* largest first */
};

struct wt_last_process {
    struct wt_last_owner owner;
    const struct wt_last_owner *launcher; /* NULL without one */
    bool watched, detailed;
    enum wt_verdict verdict;
    enum wt_verdict ending; /* what the verdict would be by its end alone */
    uint64_t time_ns;       /* that streams, threads and telemetry describe */
    size_t group, alike;    /* its group, from 1, and how many are in it */
    bool leads;             /* it is the first of them */
    /* The likeliest of the findings about it, or NULL. */
    const struct wt_rank_finding *finding;

    struct wt_incident stall; /* the latest; its cause is END if it was only noticed here */
    uint64_t stall_ns;        /* how long that lasted, or has so far */
    bool stall_ended;
    uint64_t went_on_ns; /* when other streams last finished new work during it; 0 if they did not */
    struct wt_incident fault;
    struct wt_operation faulted_launch; /* the first call to see the fault, if that was a launch */
    struct wt_last_shortage shortage;

    WT_ARRAY(struct wt_last_stream) streams; /* likeliest cause first */
    WT_ARRAY(struct wt_last_thread) threads; /* those in a call first */
    WT_ARRAY(struct wt_xid) xids;            /* the latest, oldest first */
    struct wt_gpu_event gpu_event;           /* the latest fault or reset of a GPU that has no Xids */
    /* Only if it is detailed. */
    WT_ARRAY(struct wt_graph_kernel) graph_kernels; /* by contents, then most frequent first */
    WT_ARRAY(struct wt_last_gpu) gpus;
    struct wt_host_sample host_sample;
};

struct wt_postmortem {
    const struct wt_dictionary *dictionary;
    enum wt_verdict verdict;
    WT_ARRAY(const struct wt_last_owner *) launchers; /* the one that ended worst first */
    WT_ARRAY(struct wt_last_process *) processes;     /* those asked for; the verdict is about the first */
    const struct wt_last_process *hung; /* whose stall came first, asked for or not; NULL unless the job hung */
    struct wt_ranks ranks;
    struct wt_last_process *by_stream; /* also launchers, and processes that were not asked for */
    size_t stream_count;
};

struct wt_postmortem_query {
    const char *run;    /* an id in hexadecimal; NULL for the newest and those that overlap it */
    uint64_t pid, rank; /* absent for any */
    uint64_t launches;  /* finished ones to list for each stream */
    size_t detailed;    /* how many processes to read the launches of */
    bool only_trouble;  /* read none if nothing is wrong */
    uint64_t now_ns;
    /* Either may be NULL: all are then meant, and none is known to be alive. */
    bool (*is_meant)(void *context, const struct wt_last_owner *process);
    bool (*is_alive)(void *context, const struct wt_last_owner *owner, bool launcher);
    void *context;
};

/* A query that names something the tape lacks is WT_ERROR_NOT_FOUND. */
struct wt_error *wt_postmortem_create(struct wt_tape *tape, const struct wt_postmortem_query *query,
                                      struct wt_postmortem **postmortem);
/* Accepts NULL. */
void wt_postmortem_destroy(struct wt_postmortem *postmortem);

/* 0 if they are out of order, and absent if either is unknown. */
static inline uint64_t wt_elapsed(uint64_t from_ns, uint64_t to_ns) {
    return from_ns == WT_ABSENT || to_ns == WT_ABSENT || !from_ns ? WT_ABSENT : to_ns - wt_min(from_ns, to_ns);
}

static inline bool wt_verdict_is_trouble(enum wt_verdict verdict) { return verdict < WT_VERDICT_RUNNING; }
static inline bool wt_operation_launches(const struct wt_operation *operation) {
    return operation->category == WT_CATEGORY_LAUNCH || operation->category == WT_CATEGORY_GRAPH_LAUNCH;
}

/* Whether its first stream is stuck, in something other than a persistent kernel. */
static inline bool wt_last_is_held_up(const struct wt_last_process *process) {
    return process->streams.count && process->streams.items->stuck && !process->streams.items->persistent;
}

/* The signal that ended it, also where a shell has turned that into a status; 0 for none. */
uint64_t wt_last_signal(const struct wt_last_owner *owner);
/* When it was paused; 0 unless it has been ever since. */
uint64_t wt_last_paused_ns(const struct wt_dictionary *dictionary, const struct wt_last_owner *owner);
/* The kernels of a launched graph, and how many differ. */
size_t wt_last_graph_kernels(const struct wt_last_process *process, uint64_t contents,
                             const struct wt_graph_kernel **kernels);

#endif
