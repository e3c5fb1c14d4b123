/* Finds the device code in an executable, a library, an object, an archive, a fatbin, a cubin, a PTX file, or a
 * directory of those, such as Triton's cache; or in a profiled recording.
 *
 * Opening reads headers only. An image is read and unpacked when it is loaded; threads may load at once, each with a
 * loader of its own. For the kernels of a whole file, see inventory.h.
 */
#ifndef WT_BINARY_BINARY_H
#define WT_BINARY_BINARY_H

#include "base/array.h"
#include "base/error.h"
#include "binary/arch.h"
#include "binary/copies.h"

enum wt_binary_kind {
    WT_BINARY_EXECUTABLE,
    WT_BINARY_LIBRARY,
    WT_BINARY_OBJECT,
    WT_BINARY_ARCHIVE,
    WT_BINARY_FATBIN,
    WT_BINARY_CUBIN,
    WT_BINARY_PTX,
    WT_BINARY_DIRECTORY,
    WT_BINARY_RECORDING,
    WT_BINARY_KINDS
};

enum wt_image_kind { WT_IMAGE_CUBIN, WT_IMAGE_PTX, WT_IMAGE_LTO, WT_IMAGE_OTHER, WT_IMAGE_KINDS };
enum wt_codec { WT_CODEC_NONE, WT_CODEC_LZ4, WT_CODEC_ZSTD, WT_CODECS };

struct wt_image {
    enum wt_image_kind kind;
    enum wt_codec codec;
    struct wt_arch arch;
    uint32_t number; /* among the images of its kind, from 1 */
    uint32_t module; /* from 0. The images of one are the same code for several targets: the driver loads one. */
    bool debug;
    bool bare;                    /* a file of its own, in no fatbin */
    bool linked;                  /* PTX whose module went into a linked cubin, less the kernels that nothing uses */
    uint64_t ptx_version;         /* major * 10 + minor, or absent */
    uint64_t bytes, stored_bytes; /* unpacked, and in the file */
    uint64_t offset;
    const char *file;   /* that holds it, if that is not the binary itself; else NULL, as the next two may be */
    const char *member; /* of an archive or a directory */
    const char *source; /* what it was compiled from */
    const struct wt_stored_file *stored_file; /* of a recording; else NULL */
};

struct wt_binary {
    char *path;
    enum wt_binary_kind kind;
    WT_ARRAY(struct wt_image) images; /* at least one */
    uint32_t module_count;

    /* Its own. */
    int fd;
    const uint8_t *memory;
    struct wt_binary_tape *tape;
    uint32_t kind_counts[WT_IMAGE_KINDS];
    uint64_t bytes, stored_bytes;
    struct wt_copies copies;
};

/* A file with no device code is WT_ERROR_NOT_FOUND, and one that is damaged or no binary WT_ERROR_FORMAT. */
struct wt_error *wt_binary_open(const char *path, struct wt_binary **binary);
/* The bytes must outlast it. `name` stands for the path. */
struct wt_error *wt_binary_open_memory(const char *name, const void *data, size_t size, struct wt_binary **binary);
/* Accepts NULL. */
void wt_binary_close(struct wt_binary *binary);
/* NULL unless it is a recording. It lasts as long as the binary. */
struct wt_tape *wt_binary_tape(const struct wt_binary *binary);
/* By its first bytes, whether this is a file for wt_binary_open. A directory is not. */
bool wt_binary_recognize(const char *path);

/* A zeroed one is ready. */
struct wt_loader {
    const uint8_t *data; /* the image, until the next load */
    size_t size;
    struct wt_room {
        uint8_t *data;
        size_t size;
    } stored, unpacked;
    struct wt_bytes copy; /* from a recording */
    void *zstd;
};

struct wt_error *wt_image_load(const struct wt_binary *binary, const struct wt_image *image, struct wt_loader *loader);
void wt_loader_deinit(struct wt_loader *loader);

/* "app.2.sm_90.cubin", as cuobjdump would name it. */
struct wt_image_name {
    char text[256];
};
struct wt_image_name wt_image_name(const struct wt_binary *binary, const struct wt_image *image);
/* Turns a clause such as "its symbol table is cut short" into a whole error, and frees it. NULL for NULL. */
struct wt_error *wt_image_blame(const struct wt_binary *binary, const struct wt_image *image, struct wt_error *cause);

#endif
