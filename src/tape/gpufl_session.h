/* How a gpufl session shows on a tape. The job states it in labels and marks, so that the writer needs no other channel
 * to it, and the tape has all that its logs were made from. */
#ifndef WT_TAPE_GPUFL_SESSION_H
#define WT_TAPE_GPUFL_SESSION_H

#include <inttypes.h>
#include <stdio.h>

#include "base/files.h"

/* Labels. The id comes last, and begins the session. */
#define WT_GPUFL_APP "gpufl.app"
#define WT_GPUFL_BASE "gpufl.base"
#define WT_GPUFL_LOG_PATH "gpufl.log_path"
#define WT_GPUFL_ENGINE "gpufl.engine" /* as it was asked for */
#define WT_GPUFL_ADDRESS "gpufl.address"
#define WT_GPUFL_ANALYSIS "gpufl.analysis_id"
#define WT_GPUFL_HOST_MEMORY "gpufl.host_memory_bytes"
#define WT_GPUFL_SETTINGS "gpufl.settings" /* the fields of struct wt_gpufl_settings, with spaces between them */
#define WT_GPUFL_ID "gpufl.session_id"
#define WT_GPUFL_END "gpufl.end" /* "SERIAL TIME", where the recording goes on */

/* Marks. Their arguments follow in the name, each after a space. */
#define WT_GPUFL_SYSTEM_START "gpufl.system_start" /* NAME */
#define WT_GPUFL_SYSTEM_STOP "gpufl.system_stop"   /* NAME */
#define WT_GPUFL_SCOPES_OPEN "gpufl.scopes_open"   /* 1 or 0 for each thread, where sampling follows scopes */
#define WT_GPUFL_REPEAT "gpufl.repeat"             /* REPEAT WARMUP, of the scope around it */
#define WT_GPUFL_EXTERNAL "gpufl.external"         /* KIND ID, from now on for this thread */
#define WT_GPUFL_WINDOW_OPEN "gpufl.window_open"   /* DURATION LAUNCHES */
#define WT_GPUFL_WINDOW_CLOSE "gpufl.window_close"

/* Beside the logs. */
#define WT_GPUFL_TAPE_SUFFIX ".tape"
/* A live upload's queue: a folder for each session, as in that layout, whose files are deleted as they are sent. The
 * uploader deletes the folder last, and before that leaves what went wrong in a file of its name and the suffix. */
#define WT_GPUFL_OUTBOX_SUFFIX ".outbox"
#define WT_GPUFL_PROBLEM_SUFFIX ".txt"

/* In a session's folder. */
#define WT_GPUFL_LOCK ".gpufl-session.lock"
#define WT_GPUFL_LOSS_PREFIX ".gpufl-transport-loss."

enum wt_gpufl_layout { WT_GPUFL_FLAT, WT_GPUFL_BY_SESSION };

/* Tapes store these by position: only ever append. */
struct wt_gpufl_settings {
    uint64_t serial; /* among the process's sessions, from 1 */
    uint64_t start_ns;
    uint64_t layout;
    uint64_t monitor;     /* no engine was asked for, not even a trace */
    uint64_t expects_gpu; /* so its description is worth a short wait */
    uint64_t details, synchronization, memory, external;
    uint64_t sample_ns, sample_always;
    uint64_t pass_index, pass_count;
    uint64_t rotate_bytes, rotate_ns, max_bytes;
    uint64_t min_free_bytes; /* WT_ABSENT to follow the size of the disk */
    uint64_t upload;         /* the lines also go to the outbox */
};

enum { WT_GPUFL_SETTING_COUNT = sizeof(struct wt_gpufl_settings) / sizeof(uint64_t) };

/* In the order in which their dictionaries are best read. */
enum wt_gpufl_channel { WT_GPUFL_SASS, WT_GPUFL_SYSTEM, WT_GPUFL_SCOPE, WT_GPUFL_DEVICE, WT_GPUFL_CHANNELS };

static inline const char *wt_gpufl_channel_name(enum wt_gpufl_channel channel) {
    static const char *const names[WT_GPUFL_CHANNELS] = {"sass", "system", "scope", "device"};
    return names[channel];
}

enum { WT_GPUFL_UUID_BYTES = 40 };

/* A random one, of version 4. */
static inline void wt_gpufl_make_uuid(char text[WT_GPUFL_UUID_BYTES]) {
    const uint64_t high = wt_random_id(), low = wt_random_id();
    snprintf(text, WT_GPUFL_UUID_BYTES, "%08x-%04x-4%03x-%04x-%012" PRIx64, (unsigned)(high >> 32),
             (unsigned)(high >> 16 & 0xffff), (unsigned)(high & 0xfff), (unsigned)(low >> 50 | 0x8000),
             low & UINT64_C(0xffffffffffff));
}

#endif
