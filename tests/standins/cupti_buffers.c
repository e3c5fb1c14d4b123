/* Activity buffers, as CUPTI 13.0 handles them.
 *
 * Each thread appends to a buffer of its own. GPU work reserves a slot there when it is launched. The slot has an
 * invalid kind until its work, and that of its thread's earlier slots, has finished and a flush, or for a full buffer
 * the worker thread, fills it. A buffer goes back to the client once it is retired and has no empty slot. */
#include "profiler.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>

struct slot {
    uint8_t *place;
    uint64_t ready_ns;
    standin_record record;
};

struct buffer {
    uint8_t *data;
    size_t size, used;
    pthread_t owner;
    bool retired, full;
    struct slot *slots; /* those still empty */
    size_t slot_count, slot_capacity;
    struct buffer *next;
};

enum sweep { SWEEP_FULL, SWEEP_ALL, SWEEP_FORCED };

/* Order: `delivery`, which is held across the client's completion callback, then `lock`, which guards `buffers`. */
static pthread_mutex_t delivery = PTHREAD_MUTEX_INITIALIZER, lock = PTHREAD_MUTEX_INITIALIZER;
static struct buffer *buffers; /* oldest first */
static _Atomic(CUpti_BuffersCallbackRequestFunc) request;
static _Atomic(CUpti_BuffersCallbackCompleteFunc) complete;
static atomic_bool promised_zeroed;
static atomic_size_t dropped_records;

void buffers_promise_zeroed(bool zeroed) { promised_zeroed = zeroed; }

void buffers_drop(void) { dropped_records++; }

/* The kind goes last, so a client that peeks into a held buffer sees a whole record or none. */
static void fill(uint8_t *place, const standin_record *record, uint32_t flag) {
    size_t head = sizeof record->any.kind;
    memcpy(place + head, (const uint8_t *)record + head, record_size(record->any.kind) - head);
    atomic_store_explicit((_Atomic uint32_t *)place, record->any.kind | flag, memory_order_release);
}

static void fill_finished(struct buffer *buffer, uint64_t now_ns, bool forced, bool blocked) {
    size_t kept = 0;
    for (size_t i = 0; i < buffer->slot_count; i++) {
        struct slot *slot = &buffer->slots[i];
        bool finished = slot->ready_ns <= now_ns;
        if (!finished && forced)
            memset((char *)&slot->record + record_times_offset(slot->record.any.kind), 0, 2 * sizeof(uint64_t));
        if ((finished && !kept && !blocked) || forced)
            fill(slot->place, &slot->record, 0);
        else
            buffer->slots[kept++] = *slot;
    }
    buffer->slot_count = kept;
}

static bool is_blocked(const struct buffer *buffer) {
    for (const struct buffer *older = buffers; older != buffer; older = older->next)
        if (older->slot_count && pthread_equal(older->owner, buffer->owner)) return true;
    return false;
}

/* Unlinks and returns the buffers that can be delivered. */
static struct buffer *collect(enum sweep how) {
    struct buffer *ready = NULL, **tail = &ready;
    pthread_mutex_lock(&lock);
    uint64_t now_ns = standin_now_ns();
    for (struct buffer **link = &buffers, *buffer; (buffer = *link);) {
        bool swept = how != SWEEP_FULL || buffer->full;
        if (swept) {
            buffer->retired = true;
            fill_finished(buffer, now_ns, how == SWEEP_FORCED, is_blocked(buffer));
        }
        if (!swept || buffer->slot_count) {
            link = &buffer->next;
            continue;
        }
        *link = buffer->next;
        buffer->next = NULL;
        *tail = buffer;
        tail = &buffer->next;
    }
    pthread_mutex_unlock(&lock);
    return ready;
}

static void sweep(enum sweep how) {
    pthread_mutex_lock(&delivery);
    callback_depth++;
    for (struct buffer *buffer = collect(how), *next; buffer; buffer = next) {
        next = buffer->next;
        complete(NULL, 0, buffer->data, buffer->size, buffer->used);
        free(buffer->slots);
        free(buffer);
    }
    callback_depth--;
    pthread_mutex_unlock(&delivery);
}

static void *work(void *unused) {
    for (;;) {
        nanosleep(&(struct timespec){.tv_nsec = 5000000}, NULL);
        sweep(SWEEP_FULL);
    }
    return unused;
}

static void start_worker(void) {
    sigset_t all, before;
    pthread_t worker;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    if (pthread_create(&worker, NULL, work, NULL) != 0) standin_fatal("no worker thread");
    pthread_detach(worker);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static struct buffer *request_buffer(void) {
    struct buffer *buffer = standin_new(sizeof *buffer);
    size_t max_records = 0;
    callback_depth++;
    request(&buffer->data, &buffer->size, &max_records);
    callback_depth--;
    if (!buffer->data || buffer->size < sizeof(standin_record)) standin_fatal("the client gave no buffer");
    if (standin_setting("STANDIN_PRINT_BUFFERS", 0)) printf("buffer %zu\n", buffer->size);
    if ((uintptr_t)buffer->data % 8) standin_fatal("the client's buffer is not aligned");
    if (!promised_zeroed)
        memset(buffer->data, 0, buffer->size);
    else if (buffer->data[0] || memcmp(buffer->data, buffer->data + 1, buffer->size - 1) != 0)
        standin_fatal("the client promised zeroed buffers, and gave one that is not");
    buffer->owner = pthread_self();
    return buffer;
}

/* This thread's buffer, with room for that many bytes. Needs `lock`, and lets go of it to call the client. */
static struct buffer *own_buffer(size_t size) {
    for (struct buffer *buffer = buffers; buffer; buffer = buffer->next) {
        if (buffer->retired || !pthread_equal(buffer->owner, pthread_self())) continue;
        if (buffer->used + size <= buffer->size) return buffer;
        buffer->retired = buffer->full = true;
    }
    pthread_mutex_unlock(&lock);
    struct buffer *fresh = request_buffer(), **link = &buffers;
    pthread_mutex_lock(&lock);
    while (*link) link = &(*link)->next;
    return *link = fresh;
}

static void reserve(struct buffer *buffer, const struct slot *slot) {
    if (buffer->slot_count == buffer->slot_capacity) {
        buffer->slot_capacity = 2 * buffer->slot_capacity + 16;
        struct slot *slots = realloc(buffer->slots, buffer->slot_capacity * sizeof *slots);
        if (!slots) standin_fatal("out of memory");
        buffer->slots = slots;
    }
    buffer->slots[buffer->slot_count++] = *slot;
    standin_record unfinished = slot->record;
    memset((char *)&unfinished + record_times_offset(unfinished.any.kind), 0, 2 * sizeof(uint64_t));
    fill(slot->place, &unfinished, UINT32_C(1) << 31);
}

static void append(const standin_record *record, uint64_t ready_ns) {
    size_t size = record_size(record->any.kind);
    pthread_mutex_lock(&lock);
    struct buffer *buffer = own_buffer(size);
    uint8_t *place = buffer->data + buffer->used;
    buffer->used += size;
    if (ready_ns)
        reserve(buffer, &(struct slot){place, ready_ns, *record});
    else
        fill(place, record, 0);
    pthread_mutex_unlock(&lock);
}

/* Unified memory's records stay with the driver until a flush. */
static struct held {
    standin_record record;
    struct held *next;
} * held;

void buffers_append(const standin_record *record, uint64_t ready_ns) {
    if (!request) return;
    if (record->any.kind != CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER) {
        append(record, ready_ns);
        return;
    }
    struct held *one = standin_new(sizeof *one), **link = &held;
    one->record = *record;
    pthread_mutex_lock(&lock);
    while (*link) link = &(*link)->next;
    *link = one;
    pthread_mutex_unlock(&lock);
}

static void append_held(void) {
    pthread_mutex_lock(&lock);
    struct held *one = held;
    held = NULL;
    pthread_mutex_unlock(&lock);
    for (struct held *next; one; one = next) {
        next = one->next;
        append(&one->record, 0);
        free(one);
    }
}

/* Like the real one, this replaces an earlier client's callbacks without a word. */
CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc funcBufferRequested,
                                           CUpti_BuffersCallbackCompleteFunc funcBufferCompleted) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!funcBufferRequested || !funcBufferCompleted) return CUPTI_ERROR_INVALID_PARAMETER;
    complete = funcBufferCompleted;
    request = funcBufferRequested;
    pthread_once(&once, start_worker);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(uint32_t flag) {
    standin_refuse_forked_child();
    if (callback_depth) standin_fatal("cuptiActivityFlushAll was called from a callback");
    if (!request) return CUPTI_ERROR_INVALID_OPERATION;
    append_held();
    sweep(flag & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED ? SWEEP_FORCED : SWEEP_ALL);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t validBufferSizeBytes, CUpti_Activity **record) {
    if (!buffer || !record) return CUPTI_ERROR_INVALID_PARAMETER;
    uint8_t *next = *record ? (uint8_t *)*record + record_size((*record)->kind) : buffer;
    if (next >= buffer + validBufferSizeBytes) return CUPTI_ERROR_MAX_LIMIT_REACHED;
    if (!record_size(atomic_load_explicit((_Atomic uint32_t *)next, memory_order_acquire)))
        return CUPTI_ERROR_INVALID_KIND;
    *record = (CUpti_Activity *)next;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t streamId, size_t *dropped) {
    (void)context, (void)streamId;
    *dropped = atomic_exchange(&dropped_records, 0);
    return CUPTI_SUCCESS;
}
