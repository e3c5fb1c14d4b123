#include "sources/nvidia/nccl_calls.h"

#include <errno.h>

#include "base/files.h"
#include "base/library.h"
#include "base/map.h"
#include "recorder/interpose.h"
#include "recorder/log.h"
#include "sources/nvidia/nccl_members.h"
#include "watch/streams.h"

/* clang-format off */
#define WRAPPED(X) \
    X(CommInitRank) X(CommInitRankConfig) X(CommInitRankScalable) X(CommInitAll) X(CommSplit) X(CommShrink) \
    X(CommFinalize) X(CommDestroy) X(CommAbort) X(CommGetAsyncError) X(GroupEnd) X(AllReduce) X(ReduceScatter) \
    X(Reduce) X(AllGather) X(AlltoAll) X(Broadcast) X(Gather) X(Scatter) X(Bcast) X(Send) X(Recv)
#define ONLY_CALLED(X) X(GetErrorString) X(CommCount) X(CommUserRank)

#define POINTER(name) __typeof__(nccl##name) *(name);
static struct nccl { WRAPPED(POINTER) ONLY_CALLED(POINTER) } nccl;

#define FUNCTION(name) struct wt_log_function name;
#define NAMED(function) .function = {.name = "nccl" #function},
static struct { WRAPPED(FUNCTION) } functions = {WRAPPED(NAMED)};
/* clang-format on */

/* NCCL calls some of its own functions by their public names: ncclBcast is ncclBroadcast. */
static _Thread_local bool inside;

/* ---- Logging a call. The program's errno is put back before and after the real one. ---- */

struct call {
    struct wt_log_call log;
    uint64_t stream;
    int saved_errno;
    bool outermost, logged;
};

static void enter(struct call *call, struct wt_log_function *function, uint64_t stream) {
    *call = (struct call){.stream = stream, .saved_errno = errno, .outermost = !inside};
    inside = true;
    call->logged = call->outermost && wt_log_enter(&call->log, function, stream);
}

static ncclResult_t leave(const struct call *call, ncclResult_t result) {
    const int saved_errno = errno;
    const uint64_t end_ns = call->logged ? wt_log_leave(&call->log) : 0;
    if (call->logged && result != ncclSuccess && result != ncclInProgress) {
        struct wt_operation_event event = {
            .end_ns = end_ns,
            .stream = call->stream,
            .sequence = WT_ABSENT,
            .result = (uint16_t)result,
            .failure = WT_FAILURE_ERROR,
        };
        wt_log_operation(&call->log, &event, nccl.GetErrorString(result));
    }
    inside = !call->outermost;
    errno = saved_errno;
    return result;
}

static uint64_t natural(int value) { return value < 0 ? WT_ABSENT : (uint64_t)value; }

/* `member` may be NULL. */
static struct wt_collective_event event_of(const struct wt_nccl_member *member) {
    return (struct wt_collective_event){
        .communicator = member ? member->communicator : WT_ABSENT,
        .rank = member ? member->rank : WT_ABSENT,
        .ranks = member ? member->ranks : WT_ABSENT,
        .sequence = WT_ABSENT,
        .bytes = WT_ABSENT,
        .root = WT_ABSENT,
        .peer = WT_ABSENT,
        .stream = WT_ABSENT,
    };
}

static void announce(const struct call *call, struct wt_collective_event event) {
    if (call->logged) wt_log_collective(&call->log, &event);
    errno = call->saved_errno;
}

/* ---- Creating and destroying ---- */

struct creation {
    ncclComm_t parent;
    uint64_t communicator; /* absent if it cannot be known */
    uint64_t rank, ranks, most_ranks;
};

static void announce_creation(const struct call *call, const struct creation *creation) {
    struct wt_collective_event event = event_of(NULL);
    event.communicator = creation->communicator;
    event.rank = creation->rank;
    event.ranks = creation->ranks;
    event.sequence = 0;
    announce(call, event);
}

static void enter_creation(struct call *call, struct wt_log_function *function) {
    enter(call, function, WT_ABSENT);
    /* This one may reuse the variable that an earlier one has filled in. */
    wt_nccl_settle();
}

static struct wt_nccl_member *remember(const struct call *call, const struct creation *creation, ncclComm_t *place,
                                       ncclResult_t result) {
    if (!call->outermost || !place || creation->communicator == WT_ABSENT) return NULL;
    if (result != ncclSuccess && result != ncclInProgress) return NULL;
    const int saved_errno = errno;
    struct wt_nccl_member *member = wt_nccl_add(place, creation->parent, creation->communicator, creation->rank,
                                                creation->ranks, creation->most_ranks);
    errno = saved_errno;
    return member;
}

static ncclResult_t leave_creation(const struct call *call, const struct creation *creation, ncclComm_t *place,
                                   ncclResult_t result) {
    remember(call, creation, place, result);
    return leave(call, result);
}

/* A unique id holds an address and a secret, so only its hash is kept. */
static struct creation enter_init(struct call *call, struct wt_log_function *function, const ncclUniqueId *ids,
                                  int id_count, int rank, int ranks) {
    enter_creation(call, function);
    struct creation creation = {NULL, WT_ABSENT, natural(rank), natural(ranks), natural(ranks)};
    if (call->outermost && ids && id_count > 0 && id_count <= ranks)
        creation.communicator = wt_nccl_number(wt_hash_bytes(ids, (size_t)id_count * sizeof *ids), creation.rank);
    announce_creation(call, &creation);
    return creation;
}

static ncclResult_t wrap_CommInitRank(ncclComm_t *comm, int ranks, ncclUniqueId id, int rank) {
    struct call call;
    const struct creation creation = enter_init(&call, &functions.CommInitRank, &id, 1, rank, ranks);
    return leave_creation(&call, &creation, comm, nccl.CommInitRank(comm, ranks, id, rank));
}

static ncclResult_t wrap_CommInitRankConfig(ncclComm_t *comm, int ranks, ncclUniqueId id, int rank,
                                            ncclConfig_t *config) {
    struct call call;
    const struct creation creation = enter_init(&call, &functions.CommInitRankConfig, &id, 1, rank, ranks);
    return leave_creation(&call, &creation, comm, nccl.CommInitRankConfig(comm, ranks, id, rank, config));
}

static ncclResult_t wrap_CommInitRankScalable(ncclComm_t *comm, int ranks, int rank, int id_count, ncclUniqueId *ids,
                                              ncclConfig_t *config) {
    struct call call;
    const struct creation creation = enter_init(&call, &functions.CommInitRankScalable, ids, id_count, rank, ranks);
    return leave_creation(&call, &creation, comm, nccl.CommInitRankScalable(comm, ranks, rank, id_count, ids, config));
}

static ncclResult_t wrap_CommInitAll(ncclComm_t *comms, int ranks, const int *devices) {
    enum { MAX_DEVICES = 1024 };
    struct call call;
    enter_creation(&call, &functions.CommInitAll);
    const uint64_t count = comms && natural(ranks) <= MAX_DEVICES ? natural(ranks) : 0;
    struct creation creation = {NULL, wt_random_id() >> 1, 0, count, count};
    for (creation.rank = 0; creation.rank < count; creation.rank++) announce_creation(&call, &creation);
    errno = call.saved_errno;
    const ncclResult_t result = nccl.CommInitAll(comms, ranks, devices);
    for (creation.rank = 0; creation.rank < count; creation.rank++)
        remember(&call, &creation, &comms[creation.rank], result);
    return leave(&call, result);
}

/* A split's members learn their places from NCCL, which may only be asked once the communicator is ready. */
static void complete_split(struct wt_nccl_member *member, ncclComm_t comm) {
    int rank, ranks;
    if (nccl.CommUserRank(comm, &rank) != ncclSuccess || nccl.CommCount(comm, &ranks) != ncclSuccess) return;
    member->rank = natural(rank);
    member->ranks = natural(ranks);
    struct call call;
    enter(&call, &functions.CommSplit, WT_ABSENT);
    announce_creation(&call, &(struct creation){NULL, member->communicator, member->rank, member->ranks, 0});
    leave(&call, ncclSuccess);
}

/* For a communicator that must be ready by now. NULL for a call that NCCL makes itself. */
static struct wt_nccl_member *member_of(ncclComm_t comm) {
    const int saved_errno = errno;
    struct wt_nccl_member *member = inside ? NULL : wt_nccl_find(comm);
    if (member && member->rank == WT_ABSENT) complete_split(member, comm);
    errno = saved_errno;
    return member;
}

/* Every member of the parent takes part, so it is one of the parent's collectives. */
static ncclResult_t wrap_CommSplit(ncclComm_t comm, int color, int key, ncclComm_t *child, ncclConfig_t *config) {
    struct wt_nccl_member *parent = member_of(comm);
    struct wt_collective_event event = event_of(parent);
    struct creation creation = {comm, WT_ABSENT, WT_ABSENT, WT_ABSENT, event.ranks};
    if (parent) {
        const uint64_t parts[] = {parent->communicator, ++parent->splits, (uint32_t)color};
        if (color != NCCL_SPLIT_NOCOLOR) creation.communicator = wt_hash_bytes(parts, sizeof parts) >> 1;
        event.sequence = ++parent->collectives;
    }
    struct call call;
    enter_creation(&call, &functions.CommSplit);
    announce(&call, event);
    const ncclResult_t result = nccl.CommSplit(comm, color, key, child, config);
    const bool ready = remember(&call, &creation, child, result) && result == ncclSuccess && *child;
    leave(&call, result);
    if (ready) member_of(*child);
    return result;
}

/* Only those who stay take part, and they keep their order. */
static ncclResult_t wrap_CommShrink(ncclComm_t comm, int *excluded, int count, ncclComm_t *child, ncclConfig_t *config,
                                    int flags) {
    const struct wt_collective_event parent = event_of(member_of(comm));
    struct call call;
    enter_creation(&call, &functions.CommShrink);
    struct creation creation = {comm, WT_ABSENT, WT_ABSENT, WT_ABSENT, parent.ranks};
    if (excluded && parent.rank != WT_ABSENT && natural(count) < parent.ranks) {
        uint64_t seed = parent.communicator;
        creation.rank = parent.rank;
        creation.ranks = parent.ranks - natural(count);
        for (int i = 0; i < count; i++) {
            seed += wt_hash_bytes(&excluded[i], sizeof *excluded);
            creation.rank -= natural(excluded[i]) < parent.rank;
        }
        creation.communicator = wt_nccl_number(seed, creation.rank);
    }
    announce_creation(&call, &creation);
    return leave_creation(&call, &creation, child, nccl.CommShrink(comm, excluded, count, child, config, flags));
}

static ncclResult_t destroy(struct wt_log_function *function, __typeof__(ncclCommDestroy) *real, ncclComm_t comm) {
    struct call call;
    enter(&call, function, WT_ABSENT);
    const struct wt_collective_event event = event_of(wt_nccl_find(comm));
    wt_nccl_remove(comm);
    announce(&call, event);
    return leave(&call, real(comm));
}

static ncclResult_t wrap_CommDestroy(ncclComm_t comm) {
    return destroy(&functions.CommDestroy, nccl.CommDestroy, comm);
}
static ncclResult_t wrap_CommAbort(ncclComm_t comm) { return destroy(&functions.CommAbort, nccl.CommAbort, comm); }

static ncclResult_t wrap_CommFinalize(ncclComm_t comm) {
    struct call call;
    enter(&call, &functions.CommFinalize, WT_ABSENT);
    return leave(&call, nccl.CommFinalize(comm));
}

/* These two tell the program that a handle has come, so its variable still holds it. */

static ncclResult_t settled(ncclResult_t result) {
    const int saved_errno = errno;
    wt_nccl_settle();
    errno = saved_errno;
    return result;
}

static ncclResult_t wrap_GroupEnd(void) {
    struct call call;
    enter(&call, &functions.GroupEnd, WT_ABSENT);
    return leave(&call, settled(nccl.GroupEnd()));
}

static ncclResult_t wrap_CommGetAsyncError(ncclComm_t comm, ncclResult_t *state) {
    return settled(nccl.CommGetAsyncError(comm, state));
}

/* ---- Moving data ---- */

enum partner { EVERYONE, ROOT, RECEIVER, SENDER };

static uint64_t bytes_of(size_t count, ncclDataType_t type) {
    static const uint8_t sizes[] = {
        [ncclInt8] = 1,    [ncclUint8] = 1,    [ncclInt32] = 4,      [ncclUint32] = 4,
        [ncclInt64] = 8,   [ncclUint64] = 8,   [ncclFloat16] = 2,    [ncclFloat32] = 4,
        [ncclFloat64] = 8, [ncclBfloat16] = 2, [ncclFloat8e4m3] = 1, [ncclFloat8e5m2] = 1,
    };
    return (size_t)type < WT_COUNT(sizes) ? count * sizes[type] : WT_ABSENT;
}

static void enter_work(struct call *call, struct wt_log_function *function, ncclComm_t comm, struct CUstream_st *stream,
                       uint64_t bytes, enum partner partner, int rank) {
    const int saved_errno = errno;
    struct wt_nccl_member *member = member_of(comm);
    struct wt_collective_event event = event_of(member);
    bool captured = false;
    if (!inside) event.stream = wt_streams_identify(stream, &captured);
    event.captured = captured;
    event.bytes = bytes;
    if (partner == ROOT) event.root = natural(rank);
    if (partner > ROOT) event.peer = natural(rank);
    /* A captured call runs at each replay, unseen, so it has no one place in the order. */
    if (member && !captured && partner <= ROOT) event.sequence = ++member->collectives;
    if (member && !captured && event.peer < member->peers)
        event.sequence = ++member->transfers[event.peer][partner == SENDER];
    errno = saved_errno;
    enter(call, function, event.stream);
    announce(call, event);
}

/* The body of a wrapper whose parameters have their usual names. */
#define WORK(name, partner, rank, ...)                                                                                 \
    struct call call;                                                                                                  \
    enter_work(&call, &functions.name, comm, stream, bytes_of(count, type), partner, rank);                            \
    return leave(&call, nccl.name(__VA_ARGS__, comm, stream))

static ncclResult_t wrap_AllReduce(const void *from, void *to, size_t count, ncclDataType_t type, ncclRedOp_t op,
                                   ncclComm_t comm, struct CUstream_st *stream) {
    WORK(AllReduce, EVERYONE, 0, from, to, count, type, op);
}

static ncclResult_t wrap_ReduceScatter(const void *from, void *to, size_t count, ncclDataType_t type, ncclRedOp_t op,
                                       ncclComm_t comm, struct CUstream_st *stream) {
    WORK(ReduceScatter, EVERYONE, 0, from, to, count, type, op);
}

static ncclResult_t wrap_Reduce(const void *from, void *to, size_t count, ncclDataType_t type, ncclRedOp_t op, int root,
                                ncclComm_t comm, struct CUstream_st *stream) {
    WORK(Reduce, ROOT, root, from, to, count, type, op, root);
}

static ncclResult_t wrap_AllGather(const void *from, void *to, size_t count, ncclDataType_t type, ncclComm_t comm,
                                   struct CUstream_st *stream) {
    WORK(AllGather, EVERYONE, 0, from, to, count, type);
}

static ncclResult_t wrap_AlltoAll(const void *from, void *to, size_t count, ncclDataType_t type, ncclComm_t comm,
                                  struct CUstream_st *stream) {
    WORK(AlltoAll, EVERYONE, 0, from, to, count, type);
}

static ncclResult_t wrap_Broadcast(const void *from, void *to, size_t count, ncclDataType_t type, int root,
                                   ncclComm_t comm, struct CUstream_st *stream) {
    WORK(Broadcast, ROOT, root, from, to, count, type, root);
}

static ncclResult_t wrap_Gather(const void *from, void *to, size_t count, ncclDataType_t type, int root,
                                ncclComm_t comm, struct CUstream_st *stream) {
    WORK(Gather, ROOT, root, from, to, count, type, root);
}

static ncclResult_t wrap_Scatter(const void *from, void *to, size_t count, ncclDataType_t type, int root,
                                 ncclComm_t comm, struct CUstream_st *stream) {
    WORK(Scatter, ROOT, root, from, to, count, type, root);
}

static ncclResult_t wrap_Bcast(void *data, size_t count, ncclDataType_t type, int root, ncclComm_t comm,
                               struct CUstream_st *stream) {
    WORK(Bcast, ROOT, root, data, count, type, root);
}

static ncclResult_t wrap_Send(const void *from, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                              struct CUstream_st *stream) {
    WORK(Send, RECEIVER, peer, from, count, type, peer);
}

static ncclResult_t wrap_Recv(void *to, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                              struct CUstream_st *stream) {
    WORK(Recv, SENDER, peer, to, count, type, peer);
}

/* ---- Getting in ---- */

/* Older releases lack some of the wrapped functions. */
#define OPTIONAL(name) {"nccl" #name, offsetof(struct nccl, name), true},
#define REQUIRED(name) {"nccl" #name, offsetof(struct nccl, name), false},
#define HOOK(name) {"nccl" #name, (void *)wrap_##name},
/* A thread that races with another may look up our wrapper, but only after that one has stored every original. */
#define STORE_ONCE(name)                                                                                               \
    __atomic_compare_exchange_n(&nccl.name, &(__typeof__(nccl.name)){NULL}, found.name, false, __ATOMIC_SEQ_CST,       \
                                __ATOMIC_SEQ_CST);

bool wt_nccl_wrap(void *library) {
    static const struct wt_import imports[] = {WRAPPED(OPTIONAL) ONLY_CALLED(REQUIRED)};
    static const struct wt_hook hooks[] = {WRAPPED(HOOK)};
    struct nccl found;
    if (wt_library_import(library, imports, WT_COUNT(imports), &found)) {
        errno = ENOSYS;
        return false;
    }
    WRAPPED(STORE_ONCE)
    ONLY_CALLED(STORE_ONCE)
    return wt_interpose(library, hooks, WT_COUNT(hooks));
}
