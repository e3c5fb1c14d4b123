#include "binary/extract.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"

static struct wt_error *check_same(const char *path, const struct wt_loader *image) {
    /* One byte more shows a longer file, and another is for the NUL. */
    char *bytes = malloc(image->size + 2);
    if (!bytes) return wt_error_no_memory();
    const bool same = wt_read_file(path, bytes, image->size + 2) == (ssize_t)image->size &&
                      memcmp(bytes, image->data, image->size) == 0;
    free(bytes);
    return same ? NULL
                : wt_error_new(WT_ERROR_STATE, "%s exists with other contents; remove it, or extract elsewhere", path);
}

static struct wt_error *write_image(const char *path, const struct wt_loader *image) {
    const int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0) return errno == EEXIST ? check_same(path, image) : wt_error_system("cannot write %s", path);
    struct wt_error *error =
        wt_write_at(fd, image->data, image->size, 0) ? NULL : wt_error_system("cannot write %s", path);
    if (close(fd) != 0 && !error) error = wt_error_system("cannot write %s", path);
    if (error) unlink(path);
    return error;
}

struct wt_error *wt_extract(const struct wt_inventory *inventory, const char *directory,
                            void (*written)(void *context, const char *path), void *context) {
    if (!wt_make_directories(directory)) return wt_error_system("cannot make %s", directory);
    struct wt_loader loader = {0};
    struct wt_error *error = NULL;
    size_t count = 0;
    for (size_t i = 0; !error && i < inventory->images.count; i++) {
        const struct wt_image *image = inventory->images.items[i].image;
        if (image->kind != WT_IMAGE_CUBIN && image->kind != WT_IMAGE_PTX) continue;
        char path[PATH_MAX];
        if (!wt_path(path, "%s/%s", directory, wt_image_name(inventory->binary, image).text))
            error = wt_error_system("cannot write in %s", directory);
        if (!error) error = wt_image_load(inventory->binary, image, &loader);
        if (!error) error = write_image(path, &loader);
        if (!error) written(context, path);
        count++;
    }
    wt_loader_deinit(&loader);
    if (error || count) return error;
    return wt_error_new(WT_ERROR_NOT_FOUND,
                        "%s has no cubin or PTX to extract; link-time code becomes a cubin when it is linked",
                        inventory->binary->path);
}
