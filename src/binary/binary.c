#include "binary/binary.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "binary/cubin.h"
#include "binary/elf.h"
#include "binary/ptx.h"
#include "binary/recording.h"
#include "binary/scan.h"

enum { SNIFFED_BYTES = 4096 };

static bool starts_with(struct wt_cursor bytes, const char *magic) {
    const uint8_t *start = wt_cursor_take(&bytes, strlen(magic));
    return start && memcmp(start, magic, strlen(magic)) == 0;
}

/* Any host file is called an object here. */
static enum wt_binary_kind sniff(struct wt_cursor start) {
    struct wt_elf_header header;
    if (starts_with(start, WT_ELF_MAGIC))
        return wt_elf_header_read(start, &header) && header.machine == WT_ELF_MACHINE_CUDA ? WT_BINARY_CUBIN
                                                                                           : WT_BINARY_OBJECT;
    if (starts_with(start, "!<arch>\n") || starts_with(start, WT_THIN_MAGIC)) return WT_BINARY_ARCHIVE;
    if (starts_with(start, WT_FATBIN_MAGIC)) return WT_BINARY_FATBIN;
    return wt_ptx_header(start, &(uint64_t){0}, &(struct wt_arch){0}) ? WT_BINARY_PTX : WT_BINARY_KINDS;
}

/* With no fatbin to say so, the target is known only from the cubin's own sections. */
static struct wt_error *scan_cubin(const struct wt_scan *scan, struct wt_room *room) {
    struct wt_cursor bytes;
    struct wt_error *error = wt_scan_read(scan, 0, scan->size, "the cubin", room, &bytes);
    if (error) return error;
    struct wt_cubin cubin = {0};
    struct wt_error *cause = wt_cubin_parse(&cubin, bytes.at, bytes.left);
    const struct wt_image image = {.kind = WT_IMAGE_CUBIN,
                                   .arch = cubin.facts.arch,
                                   .ptx_version = WT_ABSENT,
                                   .member = scan->member,
                                   .bare = true};
    wt_cubin_deinit(&cubin);
    scan->binary->module_count++;
    return cause ? wt_image_blame(scan->binary, &image, cause) : wt_scan_add(scan, image);
}

static struct wt_error *scan_ptx(const struct wt_scan *scan, struct wt_cursor start) {
    struct wt_image image = {.kind = WT_IMAGE_PTX, .bare = true};
    wt_ptx_header(start, &image.ptx_version, &image.arch);
    scan->binary->module_count++;
    return wt_scan_add(scan, image);
}

struct wt_error *wt_scan_any(const struct wt_scan *scan, enum wt_binary_kind *kind) {
    struct wt_room room = {0};
    struct wt_cursor start;
    struct wt_error *error = wt_scan_read(scan, 0, wt_min(scan->size, SNIFFED_BYTES), "its start", &room, &start);
    switch (*kind = sniff(start)) {
    case WT_BINARY_OBJECT: error = wt_scan_host(scan, kind); break;
    case WT_BINARY_ARCHIVE:
        error = scan->archived ? NULL : wt_scan_archive(scan, starts_with(start, WT_THIN_MAGIC));
        break;
    case WT_BINARY_FATBIN: error = wt_scan_fatbins(scan, false); break;
    case WT_BINARY_CUBIN: error = scan_cubin(scan, &room); break;
    case WT_BINARY_PTX: error = scan_ptx(scan, start); break;
    default: break;
    }
    free(room.data);
    return error;
}

struct wt_error *wt_scan_file(struct wt_scan scan) {
    struct stat status;
    if (!scan.file || !scan.member) return wt_error_no_memory();
    scan.fd = open(scan.file, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (scan.fd < 0 && errno == ENOENT && !scan.archived) return NULL; /* a cache changes while it is read */
    const bool opened = scan.fd >= 0 && fstat(scan.fd, &status) == 0;
    scan.size = opened ? (uint64_t)status.st_size : 0;
    enum wt_binary_kind kind;
    struct wt_error *error = opened ? wt_scan_any(&scan, &kind)
                                    : wt_error_system("cannot read %s, a part of %s", scan.file, scan.binary->path);
    if (scan.fd >= 0) close(scan.fd);
    return error;
}

static struct wt_error *scan_whole(struct wt_binary *binary, uint64_t size) {
    return wt_scan_any(&(struct wt_scan){.binary = binary, .fd = binary->fd, .size = size}, &binary->kind);
}

static struct wt_error *scan_path(struct wt_binary *binary) {
    struct stat status;
    /* Without O_NONBLOCK, to open a FIFO would wait. */
    binary->fd = open(binary->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (binary->fd < 0 || fstat(binary->fd, &status) != 0) return wt_error_system("cannot read %s", binary->path);
    if (S_ISREG(status.st_mode)) return scan_whole(binary, (uint64_t)status.st_size);
    if (!S_ISDIR(status.st_mode))
        return wt_error_new(WT_ERROR_FORMAT, "%s is a pipe or a device; save its bytes to a file first", binary->path);
    struct wt_error *error = wt_binary_tape_open(binary);
    binary->kind = binary->images.count ? WT_BINARY_RECORDING : WT_BINARY_DIRECTORY;
    return error || binary->images.count ? error : wt_scan_directory(binary);
}

static struct wt_error *check_found(const struct wt_binary *binary) {
    if (binary->kind == WT_BINARY_KINDS)
        return wt_error_new(WT_ERROR_FORMAT,
                            "%s is not a CUDA binary; give a 64-bit ELF executable, library or object, an archive, a "
                            "fatbin, a cubin or PTX",
                            binary->path);
    if (binary->images.count) return NULL;
    if (binary->tape)
        return wt_error_new(
            WT_ERROR_NOT_FOUND,
            "%s is a recording with no device code; `warptape profile` stores the cubins of the kernels "
            "that its pc and sass engines see",
            binary->path);
    const bool loads = binary->kind == WT_BINARY_EXECUTABLE || binary->kind == WT_BINARY_LIBRARY;
    return wt_error_new(WT_ERROR_NOT_FOUND, "%s has no device code; %s", binary->path,
                        loads ? "its kernels may be in a library that it loads (see ldd), or be compiled as it runs"
                              : "give what nvcc, Clang or Triton compiled for a GPU");
}

static struct wt_error *open_binary(const char *path, const void *memory, size_t size, struct wt_binary **result) {
    *result = NULL;
    struct wt_binary *binary = calloc(1, sizeof *binary);
    if (!binary) return wt_error_no_memory();
    *binary = (struct wt_binary){.path = strdup(path), .fd = -1, .memory = memory};
    struct wt_error *error = !binary->path ? wt_error_no_memory()
                             : memory      ? scan_whole(binary, size)
                                           : scan_path(binary);
    if (!error) error = check_found(binary);
    if (error)
        wt_binary_close(binary);
    else
        *result = binary;
    return error;
}

struct wt_error *wt_binary_open(const char *path, struct wt_binary **binary) {
    return open_binary(path, NULL, 0, binary);
}

struct wt_error *wt_binary_open_memory(const char *name, const void *data, size_t size, struct wt_binary **binary) {
    return open_binary(name, size ? data : "", size, binary);
}

void wt_binary_close(struct wt_binary *binary) {
    if (!binary) return;
    if (binary->fd >= 0) close(binary->fd);
    wt_binary_tape_close(binary->tape);
    wt_copies_deinit(&binary->copies);
    free(binary->images.items);
    free(binary->path);
    free(binary);
}

bool wt_binary_recognize(const char *path) {
    /* A pipe is not opened, as its writer would notice. */
    struct stat status;
    char start[SNIFFED_BYTES];
    const ssize_t size =
        stat(path, &status) == 0 && S_ISREG(status.st_mode) ? wt_read_file(path, start, sizeof start) : 0;
    return size > 0 && sniff(wt_cursor_over(start, (size_t)size)) != WT_BINARY_KINDS;
}
