#include "ring/ring.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/files.h"
#include "base/units.h"

/* The last byte is the version of the header and of events.h. */
#define MAGIC UINT64_C(0x77742d72696e6704)
#define HEADER_BYTES (160 * WT_KIB)
#define CATALOG_BYTES (512 * WT_KIB)

_Static_assert(sizeof(struct wt_ring_header) <= HEADER_BYTES, "the header fits before the catalog");

static uint64_t file_bytes(uint64_t event_bytes) { return HEADER_BYTES + CATALOG_BYTES + event_bytes; }

static bool map_file(struct wt_ring *ring, int fd, uint64_t event_bytes, int flags) {
    uint8_t *bytes = mmap(NULL, file_bytes(event_bytes), PROT_READ | PROT_WRITE, MAP_SHARED | flags, fd, 0);
    if (bytes == MAP_FAILED) return false;
    ring->header = (struct wt_ring_header *)bytes;
    ring->catalog = (struct wt_queue){&ring->header->catalog, bytes + HEADER_BYTES, CATALOG_BYTES};
    ring->events = (struct wt_queue){&ring->header->events, bytes + HEADER_BYTES + CATALOG_BYTES, event_bytes};
    return true;
}

void wt_ring_close(struct wt_ring *ring) {
    if (ring->header) munmap(ring->header, file_bytes(ring->events.size));
    ring->header = NULL;
}

void wt_ring_retire(const struct wt_ring *ring) {
    /* Not through mmap, which ThreadSanitizer takes for a write that races with those threads. */
    syscall(SYS_mmap, ring->header, file_bytes(ring->events.size), (long)(PROT_READ | PROT_WRITE),
            (long)(MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE), -1L, 0L);
}

enum { USUAL_PLACES = 3 };

static const char *usual_place(int index) {
    const char *temporary = getenv("TMPDIR");
    return index == 0 ? "/dev/shm" : index == 1 && temporary && *temporary == '/' ? temporary : "/tmp";
}

/* A store to a mapped page of one of these can stall, or raise SIGBUS, when the server does not answer. */
static bool is_remote(const struct statfs *volume) {
    static const uint32_t types[] = {
        0x6969 /* NFS */,        0x517b /* SMB */,      0xff534d42 /* CIFS */,  0xfe534d42 /* SMB2 */,
        0x0bd00bd0 /* Lustre */, 0x47504653 /* GPFS */, 0x00c36400 /* Ceph */,  0x19830326 /* BeeGFS */,
        0x65735546 /* FUSE */,   0x5346414f /* AFS */,  0xaad7aaea /* PanFS */, 0x18031977 /* WekaFS */,
    };
    for (size_t i = 0; i < WT_COUNT(types); i++)
        if ((uint32_t)volume->f_type == types[i]) return true;
    return false;
}

static struct wt_error *create_in(struct wt_ring *ring, const char *directory, uint64_t event_bytes,
                                  uint64_t spare_bytes, uint64_t stream) {
    struct statfs volume;
    if (statfs(directory, &volume) != 0 || !wt_path(ring->path, "%s/warptape-%016" PRIx64 ".ring", directory, stream))
        return wt_error_system("cannot put a ring in %s", directory);
    if (is_remote(&volume))
        return wt_error_new(WT_ERROR_USAGE, "cannot put a ring in %s: it is not a local file system", directory);
    /* One without a limit has no blocks. */
    if (volume.f_blocks && (uint64_t)volume.f_bavail * (uint64_t)volume.f_bsize < file_bytes(event_bytes) + spare_bytes)
        return wt_error_new(WT_ERROR_SYSTEM, "cannot put a ring in %s: too little space is free", directory);
    const int fd = open(ring->path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0) return wt_error_system("cannot put a ring in %s", directory);
    /* All blocks and pages now: later, a full disk would be a SIGBUS in the job, and a fault would cost its time. */
    struct wt_error *error = NULL;
    while ((errno = posix_fallocate(fd, 0, (off_t)file_bytes(event_bytes))) == EINTR) continue;
    if (errno || !map_file(ring, fd, event_bytes, MAP_POPULATE)) {
        error = wt_error_system("cannot put a ring in %s", directory);
        unlink(ring->path);
    }
    close(fd);
    return error;
}

static void init_lock(pthread_mutex_t *lock) {
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(lock, &attributes);
    pthread_mutexattr_destroy(&attributes);
}

struct wt_error *wt_ring_create(struct wt_ring *ring, const char *directory, uint64_t bytes,
                                const struct wt_destination *destination) {
    const uint64_t event_bytes = UINT64_C(1) << (63 - __builtin_clzll(bytes));
    /* Exceeding this limit would kill the job with SIGXFSZ. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < file_bytes(event_bytes))
        return wt_error_new(WT_ERROR_SYSTEM, "a ring of %s exceeds the file size limit (ulimit -f)",
                            wt_format_bytes(event_bytes).text);
    struct wt_error *error = NULL;
    for (int i = 0; i == 0 || (error && !*directory && i < USUAL_PLACES); i++) {
        wt_error_free(error);
        /* A container's /dev/shm is small, and data loaders need it. */
        const uint64_t spare_bytes = *directory ? 0 : i == 0 ? WT_GIB : 64 * WT_MIB;
        error = create_in(ring, *directory ? directory : usual_place(i), event_bytes, spare_bytes, destination->stream);
    }
    if (error && !*directory) {
        struct wt_error *last = error;
        error = wt_error_new(last->code, "%s, and /dev/shm is no better; name a local directory in WARPTAPE_RING_DIR",
                             last->message);
        wt_error_free(last);
    }
    if (error) return error;
    ring->header->event_bytes = event_bytes;
    ring->header->destination = *destination;
    ring->header->pid = (uint64_t)getpid();
    ring->header->last_seen_ns = wt_wall_ns();
    init_lock(&ring->header->job_lock);
    init_lock(&ring->header->writer_lock);
    return NULL;
}

void wt_ring_publish(struct wt_ring *ring) {
    wt_ring_try_lock(&ring->header->job_lock);
    atomic_store(&ring->header->magic, MAGIC);
}

struct wt_error *wt_ring_open(struct wt_ring *ring, const char *path) {
    *ring = (struct wt_ring){0};
    const int fd = wt_path(ring->path, "%s", path) ? open(path, O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK) : -1;
    if (fd < 0) return wt_error_system("cannot open the ring %s", path);
    struct stat status;
    uint64_t start[2]; /* magic and event_bytes */
    const bool ours = fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_uid == geteuid() &&
                      wt_read_at(fd, start, sizeof start, 0) && start[0] == MAGIC && start[1] >= WT_MIB &&
                      (start[1] & (start[1] - 1)) == 0 && (uint64_t)status.st_size == file_bytes(start[1]);
    struct wt_error *error = NULL;
    if (!ours)
        error = wt_error_new(WT_ERROR_FORMAT, "%s is not a ring of this user and this release", path);
    else if (!map_file(ring, fd, start[1], 0))
        error = wt_error_system("cannot map the ring %s", path);
    close(fd);
    return error;
}

void wt_ring_remove_unpublished(const char *path, uint64_t before_ns) {
    const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (fd < 0) return;
    struct stat status;
    uint64_t magic = 0;
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_uid == geteuid() &&
        wt_timespec_ns(status.st_mtim) < before_ns && (!status.st_size || wt_read_at(fd, &magic, sizeof magic, 0)) &&
        !magic)
        unlink(path);
    close(fd);
}

void wt_ring_list_in(const char *directory, void (*visit)(void *context, const char *path), void *context) {
    DIR *listing = opendir(directory);
    if (!listing) return;
    char path[PATH_MAX];
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (fnmatch("warptape-*.ring", entry->d_name, 0) == 0 && wt_path(path, "%s/%s", directory, entry->d_name))
            visit(context, path);
    closedir(listing);
}

void wt_ring_list(const char *directory, void (*visit)(void *context, const char *path), void *context) {
    const char *places[1 + USUAL_PLACES] = {directory};
    for (int i = 0; i < USUAL_PLACES; i++) places[1 + i] = usual_place(i);
    for (size_t i = 0; i < WT_COUNT(places); i++) {
        size_t first = 0;
        while (strcmp(places[first], places[i]) != 0) first++;
        if (first == i) wt_ring_list_in(places[i], visit, context);
    }
}

void wt_ring_post_message(struct wt_ring_header *header, const char *message) {
    const uint32_t slot = atomic_load(&header->messages_posted);
    /* One slot is left to whoever is still printing the last message that was taken. */
    if (slot - atomic_load(&header->messages_taken) >= WT_MAILBOX_SLOTS - 1) return;
    snprintf(header->mailbox[slot % WT_MAILBOX_SLOTS], WT_MESSAGE_BYTES, "%s", message);
    atomic_store(&header->messages_posted, slot + 1);
}

const char *wt_ring_take_message(struct wt_ring_header *header) {
    uint32_t next = atomic_load(&header->messages_taken);
    while (next < atomic_load(&header->messages_posted))
        if (atomic_compare_exchange_strong(&header->messages_taken, &next, next + 1))
            return header->mailbox[next % WT_MAILBOX_SLOTS];
    return NULL;
}

bool wt_ring_try_lock(pthread_mutex_t *lock) {
    const int result = pthread_mutex_trylock(lock);
    if (result == EOWNERDEAD) pthread_mutex_consistent(lock);
    return result == 0 || result == EOWNERDEAD;
}

bool wt_ring_is_held(pthread_mutex_t *lock) {
    if (!wt_ring_try_lock(lock)) return true;
    pthread_mutex_unlock(lock);
    return false;
}
