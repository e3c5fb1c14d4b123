/* Inside the stand-in CUPTI. */
#ifndef STANDIN_PROFILER_H
#define STANDIN_PROFILER_H

#include "tool.h"

/* One more than the highest callback id. */
#define CALLBACK_IDS 1024

/* Counts the client's callbacks of any sort that this thread is in. */
extern _Thread_local int callback_depth;

/* Connects to the driver. Every function that switches something on calls it. */
void profiler_attach(void);
/* Tells the subscriber of a fatal error, and calls it no more. */
void profiler_fail(void);

bool activity_enabled(CUpti_ActivityKind kind);
void activity_report(const standin_record *record, uint64_t ready_ns);
/* Where a record keeps its start and then its end, or 0 if it has no such pair. */
size_t record_times_offset(CUpti_ActivityKind kind);
size_t record_size(CUpti_ActivityKind kind);

struct counted {
    uint64_t kernels, blocks, duration_ns;
};

void engines_note_kernel(const CUpti_ActivityKernel10 *kernel);
/* If kernel records are switched on during PC sampling, graphs have none. */
void engines_note_tracing(void);
bool engines_hide_graphs(void);
void engines_note_cubin(const void *image, size_t size);

void buffers_promise_zeroed(bool zeroed);
void buffers_append(const standin_record *record, uint64_t ready_ns);
void buffers_drop(void);

#endif
