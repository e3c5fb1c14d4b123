#include "formats/gpufl_log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/units.h"
#include "formats/gpufl_rotation.h"

#define DEFAULT_MIN_FREE_BYTES (512 * WT_MIB)
enum { SMALL_DISK_SHARE = 20, MAX_OPENINGS = 100 };

struct channel {
    struct wt_gpufl_active active;
    bool has_preamble;
    uint64_t bytes;      /* when it was last seen */
    uint64_t bare_bytes; /* at which it holds nothing but our preamble */
};

struct wt_gpufl_log {
    struct wt_gpufl_identity identity;
    struct wt_gpufl_encoder *encoder;
    char folder[PATH_MAX];
    struct channel channels[WT_GPUFL_CHANNELS];
    int session_lock;
    struct wt_bytes preamble;
    struct wt_error *error; /* the first since the caller last heard */
    bool incomplete;
    struct wt_gpufl_log *outbox; /* NULL without a live upload; it borrows the encoder */
};

static bool is_flat(const struct wt_gpufl_log *log) { return log->identity.settings.layout == WT_GPUFL_FLAT; }

static int first_channel(const struct wt_gpufl_log *log) { return is_flat(log) ? WT_GPUFL_SYSTEM : WT_GPUFL_SASS; }

/* Accepts NULL, and then returns true. */
static bool succeeded(struct wt_gpufl_log *log, struct wt_error *error) {
    log->incomplete |= error != NULL;
    if (log->error) wt_error_free(error);
    if (!log->error) log->error = error;
    return !error;
}

static void close_channel(struct channel *channel) {
    if (channel->active.fd >= 0) close(channel->active.fd);
    channel->active.fd = -1;
}

/* An uploader leaves a session alone while this is locked. */
static void lock_session(struct wt_gpufl_log *log) {
    char path[PATH_MAX];
    if (is_flat(log) || log->session_lock >= 0 || !wt_path(path, "%s/" WT_GPUFL_LOCK, log->folder)) return;
    log->session_lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (log->session_lock >= 0) flock(log->session_lock, LOCK_EX | LOCK_NB);
}

static bool open_channel(struct wt_gpufl_log *log, struct channel *channel) {
    char folder[PATH_MAX];
    wt_path(folder, "%s", channel->active.path);
    wt_path_parent(folder);
    if (!wt_make_directories(folder)) return false;
    lock_session(log);
    /* Without waiting, in case the name is that of a pipe. */
    channel->active.fd = open(channel->active.path, O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0666);
    channel->active.opened_ns = wt_monotonic_ns();
    channel->has_preamble = false;
    channel->bytes = channel->bare_bytes = 0;
    return channel->active.fd >= 0;
}

/* Locks the file that has the active name now. Where the file system has no locks, it goes without. */
static struct wt_error *lock_channel(struct wt_gpufl_log *log, struct channel *channel) {
    for (int tries = 0; tries < MAX_OPENINGS; tries++) {
        if (channel->active.fd < 0 && !open_channel(log, channel)) break;
        struct stat held, named;
        flock(channel->active.fd, LOCK_EX);
        if (fstat(channel->active.fd, &held) == 0 && stat(channel->active.path, &named) == 0 &&
            held.st_ino == named.st_ino) {
            /* As after logrotate's copytruncate. */
            if ((uint64_t)held.st_size < channel->bytes) channel->has_preamble = false;
            channel->bytes = (uint64_t)held.st_size;
            return NULL;
        }
        close_channel(channel);
        errno = ESTALE;
    }
    return wt_error_system("cannot write %s", channel->active.path);
}

static struct wt_error *check_room(const struct wt_gpufl_log *log, const struct channel *channel, size_t size) {
    struct statvfs disk;
    if (fstatvfs(channel->active.fd, &disk) != 0 || !disk.f_blocks) return NULL;
    uint64_t reserve = log->identity.settings.min_free_bytes;
    if (reserve == WT_ABSENT)
        reserve = wt_min(DEFAULT_MIN_FREE_BYTES, disk.f_blocks * disk.f_frsize / SMALL_DISK_SHARE);
    if (disk.f_bavail * disk.f_frsize >= reserve + size) return NULL;
    return wt_error_new(WT_ERROR_SYSTEM, "%s would leave less than %s free; make room, or set GPUFL_LOG_MIN_FREE_BYTES",
                        channel->active.path, wt_format_bytes(reserve).text);
}

static struct wt_error *append(struct wt_gpufl_log *log, struct channel *channel, const struct wt_bytes *lines) {
    struct wt_error *error = lines->failed ? wt_error_no_memory() : check_room(log, channel, lines->count);
    for (size_t done = 0; !error && done < lines->count;) {
        const ssize_t written = write(channel->active.fd, lines->items + done, lines->count - done);
        if (written > 0) {
            done += (size_t)written;
            continue;
        }
        error = wt_error_system("cannot write %s", channel->active.path);
        if (done && ftruncate(channel->active.fd, (off_t)channel->bytes) != 0) break;
    }
    if (!error) channel->bytes += lines->count;
    return error;
}

static struct wt_error *state_preamble(struct wt_gpufl_log *log, struct channel *channel) {
    const bool bare = channel->bytes == channel->bare_bytes;
    char last;
    wt_bytes_clear(&log->preamble);
    /* Whoever wrote here before may have died in the middle of a line. */
    if (channel->bytes && wt_read_at(channel->active.fd, &last, 1, channel->bytes - 1) && last != '\n')
        wt_bytes_append(&log->preamble, "\n", 1);
    wt_gpufl_encode_preamble(log->encoder, &log->preamble);
    struct wt_error *error = append(log, channel, &log->preamble);
    channel->has_preamble = !error;
    if (bare) channel->bare_bytes = channel->bytes;
    return error;
}

/* Takes it locked, and leaves it closed. */
static struct wt_error *rotate(struct wt_gpufl_log *log, struct channel *channel) {
    struct wt_error *error = is_flat(log) ? wt_gpufl_rotate_flat(&log->identity, &channel->active)
                                          : wt_gpufl_publish(&log->identity, log->folder, &channel->active);
    close_channel(channel);
    return error;
}

static bool is_due(const struct wt_gpufl_log *log, const struct channel *channel, size_t coming) {
    const struct wt_gpufl_settings *settings = &log->identity.settings;
    return channel->bytes > channel->bare_bytes &&
           ((coming && channel->bytes + coming > settings->rotate_bytes) ||
            (settings->rotate_ns && wt_monotonic_ns() - channel->active.opened_ns >= settings->rotate_ns));
}

static void write_channel(struct wt_gpufl_log *log, struct channel *channel, const struct wt_bytes *lines) {
    struct wt_error *error = lock_channel(log, channel);
    if (!error && is_due(log, channel, lines->count) && !(error = rotate(log, channel)))
        error = lock_channel(log, channel);
    if (!error && !channel->has_preamble) error = state_preamble(log, channel);
    if (!error && lines->count) error = append(log, channel, lines);
    if (channel->active.fd >= 0) flock(channel->active.fd, LOCK_UN);
    /* What is missing may be names that later lines use. */
    if (!succeeded(log, error)) channel->has_preamble = false;
}

static void put(void *context, enum wt_gpufl_channel channel, const struct wt_bytes *lines) {
    for (struct wt_gpufl_log *log = context; log && (int)channel >= first_channel(context); log = log->outbox)
        write_channel(log, &log->channels[channel], lines);
}

static void restate(void *context) {
    for (struct wt_gpufl_log *log = context; log; log = log->outbox)
        for (int i = first_channel(context); i < WT_GPUFL_CHANNELS; i++) {
            log->channels[i].has_preamble = false;
            write_channel(log, &log->channels[i], &(struct wt_bytes){0});
        }
}

static struct wt_gpufl_log *create(const struct wt_gpufl_identity *identity) {
    struct wt_gpufl_log *log = calloc(1, sizeof *log);
    if (!log) return NULL;
    log->identity = *identity;
    log->session_lock = -1;
    wt_path(log->folder, "%s/%s", identity->base, identity->id);
    for (int i = 0; i < WT_GPUFL_CHANNELS; i++) {
        struct wt_gpufl_active *active = &log->channels[i].active;
        active->channel = i;
        active->fd = -1;
        if (is_flat(log))
            wt_path(active->path, "%s.%s.log", identity->base, wt_gpufl_channel_name(i));
        else
            wt_path(active->path, "%s/.tmp/%s.log", log->folder, wt_gpufl_channel_name(i));
    }
    return log;
}

static struct wt_gpufl_log *create_outbox(struct wt_gpufl_identity identity) {
    const size_t length = strlen(identity.base);
    snprintf(identity.base + length, sizeof identity.base - length, WT_GPUFL_OUTBOX_SUFFIX);
    identity.settings.layout = WT_GPUFL_BY_SESSION;
    identity.settings.rotate_ns = WT_SECOND;
    return create(&identity);
}

struct wt_gpufl_log *wt_gpufl_log_open(const struct wt_gpufl_identity *identity, uint64_t generation) {
    struct wt_gpufl_log *log = create(identity);
    if (!log) return NULL;
    if ((!identity->settings.upload || (log->outbox = create_outbox(*identity))) &&
        (log->encoder = wt_gpufl_encoder_create(identity, generation, (struct wt_gpufl_sink){put, restate, log}))) {
        if (log->outbox) log->outbox->encoder = log->encoder;
        return log;
    }
    free(log->outbox);
    free(log);
    return NULL;
}

/* A channel that has fallen quiet ages too. */
static void age(struct wt_gpufl_log *log) {
    for (int i = 0; i < WT_GPUFL_CHANNELS; i++)
        if (log->channels[i].active.fd >= 0 && is_due(log, &log->channels[i], 0))
            write_channel(log, &log->channels[i], &(struct wt_bytes){0});
}

struct wt_error *wt_gpufl_log_write(struct wt_gpufl_log *log, const struct wt_gpufl_portion *portion) {
    age(log);
    if (log->outbox) age(log->outbox);
    if (!wt_gpufl_encode(log->encoder, portion)) succeeded(log, wt_error_no_memory());
    struct wt_error *error = log->error;
    log->error = NULL;
    return error;
}

static struct wt_error *finish(struct wt_gpufl_log *log) {
    for (int i = 0; i < WT_GPUFL_CHANNELS; i++) {
        struct channel *channel = &log->channels[i];
        if (!is_flat(log) && channel->active.fd >= 0 && channel->bytes && succeeded(log, lock_channel(log, channel)))
            succeeded(log, rotate(log, channel));
        close_channel(channel);
    }
    char path[PATH_MAX];
    if (!is_flat(log) && wt_path(path, "%s/.tmp", log->folder)) rmdir(path);
    if (!is_flat(log) && log->incomplete) wt_gpufl_mark_loss(&log->identity, log->folder, "write_failed");
    if (log->session_lock >= 0) close(log->session_lock);
    struct wt_error *error = log->error;
    free(log->preamble.items);
    free(log);
    return error;
}

struct wt_error *wt_gpufl_log_close(struct wt_gpufl_log *log) {
    if (!log) return NULL;
    /* Its uploader finds the mark of any loss, and tells of it. */
    if (log->outbox) wt_error_free(finish(log->outbox));
    wt_gpufl_encoder_destroy(log->encoder);
    return finish(log);
}
