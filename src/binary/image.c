/* Reads, unpacks and names one image. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zstd.h>

#include "base/library.h"
#include "binary/recording.h"
#include "binary/scan.h"

typedef int lz4_decoder(const char *packed, char *unpacked, int packed_size, int capacity);

#ifdef WT_HAVE_LZ4
#include <lz4.h>

static lz4_decoder *find_lz4(void) { return LZ4_decompress_safe; }
#else
/* Few machines that lack its headers lack the library. It stays loaded. */
static lz4_decoder *find_lz4(void) {
    static const struct wt_import import = {"LZ4_decompress_safe", 0, false};
    void *library = dlopen("liblz4.so.1", RTLD_NOW);
    lz4_decoder *decode = NULL;
    if (library) wt_library_import(library, &import, 1, &decode);
    return decode;
}
#endif

static struct wt_error *wrong_size(const struct wt_image *image) {
    return wt_error_new(WT_ERROR_FORMAT, "it does not unpack to the %s bytes that its header claims",
                        wt_format_count(image->bytes).text);
}

static struct wt_error *unpack_lz4(const struct wt_image *image, struct wt_loader *loader) {
    lz4_decoder *decode = find_lz4();
    if (!decode)
        return wt_error_new(WT_ERROR_UNAVAILABLE, "it is compressed with LZ4, and liblz4.so.1 is missing; install "
                                                  "liblz4-1 (Debian, Ubuntu) or lz4-libs (Fedora, RHEL)");
    const int size =
        decode((const char *)loader->data, (char *)loader->unpacked.data, (int)loader->size, (int)image->bytes);
    return size == (int)image->bytes ? NULL : wrong_size(image);
}

static struct wt_error *unpack_zstd(const struct wt_image *image, struct wt_loader *loader) {
    if (!loader->zstd && !(loader->zstd = ZSTD_createDCtx())) return wt_error_no_memory();
    const size_t size =
        ZSTD_decompressDCtx(loader->zstd, loader->unpacked.data, image->bytes, loader->data, loader->size);
    return size == image->bytes ? NULL : wrong_size(image);
}

static struct wt_error *read_stored(const struct wt_binary *binary, const struct wt_image *image,
                                    struct wt_loader *loader) {
    const struct wt_scan scan = {.binary = (struct wt_binary *)binary, /* reading leaves it alone */
                                 .fd = image->file ? open(image->file, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : binary->fd,
                                 .offset = image->offset,
                                 .size = image->stored_bytes,
                                 .file = image->file,
                                 .member = image->member};
    if (image->file && scan.fd < 0) return wt_error_system("cannot read %s", image->file);
    struct wt_cursor bytes;
    struct wt_error *error = wt_scan_read(&scan, 0, scan.size, "an image", &loader->stored, &bytes);
    if (image->file) close(scan.fd);
    loader->data = bytes.at;
    loader->size = bytes.left;
    return error;
}

struct wt_error *wt_image_load(const struct wt_binary *binary, const struct wt_image *image, struct wt_loader *loader) {
    if (image->stored_file) return wt_binary_tape_load(binary->tape, image, loader);
    struct wt_error *error = read_stored(binary, image, loader);
    if (error) return error;
    if (image->codec != WT_CODEC_NONE) {
        if (!wt_room_fit(&loader->unpacked, image->bytes)) return wt_error_no_memory();
        error = (image->codec == WT_CODEC_LZ4 ? unpack_lz4 : unpack_zstd)(image, loader);
        loader->data = loader->unpacked.data;
        loader->size = error ? 0 : image->bytes;
    }
    if (image->kind == WT_IMAGE_PTX) loader->size = strnlen((const char *)loader->data, loader->size);
    return wt_image_blame(binary, image, error);
}

void wt_loader_deinit(struct wt_loader *loader) {
    free(loader->stored.data);
    free(loader->unpacked.data);
    free(loader->copy.items);
    ZSTD_freeDCtx(loader->zstd);
}

struct wt_image_name wt_image_name(const struct wt_binary *binary, const struct wt_image *image) {
    static const char *const extensions[WT_IMAGE_KINDS] = {"cubin", "ptx", "ltoir", "bin"};
    enum { MOST_STEM_BYTES = 200 };
    const char *stem = image->stored_file ? "recording" : basename(image->file ? image->file : binary->path);
    const char *dot = strrchr(stem, '.');
    const size_t length = wt_min(dot && dot > stem ? (size_t)(dot - stem) : strlen(stem), MOST_STEM_BYTES);
    struct wt_image_name name;
    snprintf(name.text, sizeof name.text, "%.*s.%u.%s.%s", (int)length, stem, image->number,
             wt_arch_name(image->arch).text, extensions[image->kind]);
    return name;
}

struct wt_error *wt_image_blame(const struct wt_binary *binary, const struct wt_image *image, struct wt_error *cause) {
    if (!cause || cause->code == WT_ERROR_NO_MEMORY) return cause;
    const struct wt_image_name name = wt_image_name(binary, image);
    const char *part = image->bare ? image->member : name.text;
    const bool damaged = cause->code == WT_ERROR_FORMAT;
    struct wt_error *error = wt_error_new(cause->code, "%s%s%s %s: %s%s", part ? part : "", part ? " in " : "",
                                          binary->path, damaged ? "is damaged" : "cannot be read", cause->message,
                                          damaged ? "; copy or build it again" : "");
    wt_error_free(cause);
    return error;
}
