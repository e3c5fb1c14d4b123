#include "sources/host/python_layout.h"

/* A release series keeps its layout. From 3.13, _PyRuntime starts with a table of offsets, _Py_DebugOffsets, and it is
 * that table whose layout is kept: those rows say where in it each offset is. */
static const struct wt_python_layout layouts[] = {
    {10, true, false, false, 0, 24, {32, 0, 8, 8, 176, 24, 24, 32, 96, 0, 104, 112, 40, 120, 0, 48}},
    {11, false, true, false, 8, 24, {40, 0, 16, 8, 152, 56, 48, 32, 56, 69, 112, 128, 72, 136, 184, 48}},
    {12, false, true, false, 0, 16, {40, 0, 72, 8, 136, 56, 8, 0, 56, 70, 112, 128, 68, 136, 192, 40}},
    {13, false, false, true, 0, 16, {40, 64, 72, 168, 192, 184, 232, 240, 248, 264, 280, 296, 312, 304, 344, 560}},
    {14, false, false, true, 0, 16, {40, 64, 72, 192, 216, 208, 256, 264, 272, 288, 320, 336, 352, 344, 384, 640}},
};

static uint64_t minor_version(struct wt_images *images, const struct wt_image *image) {
    /* Py_Version came with 3.11, and Py_NewRef with 3.10. */
    const uint64_t address = wt_images_symbol(images, image, "Py_Version");
    if (!address) return wt_images_symbol(images, image, "Py_NewRef") ? 10 : 0;
    const uint64_t version = wt_peek_integer(&images->peek, address, 4);
    return version >> 24 == 3 ? version >> 16 & 0xff : 0;
}

static bool read_published_offsets(struct wt_peek *peek, uint64_t runtime, struct wt_python_layout *layout) {
    enum { IS_FREE_THREADED = 16 };
    const uint64_t cookie = 0x7970677562656478; /* "xdebugpy" */
    if (wt_peek_word(peek, runtime) != cookie || wt_peek_word(peek, runtime + IS_FREE_THREADED)) return false;
    for (size_t i = 0; i < WT_PY_FIELDS; i++) layout->offsets[i] = wt_peek_word(peek, runtime + layout->offsets[i]);
    return true;
}

bool wt_python_layout_of(uint64_t minor, uint64_t runtime, struct wt_peek *peek, struct wt_python_layout *layout) {
    for (size_t i = 0; i < WT_COUNT(layouts); i++) {
        if (layouts[i].minor != minor) continue;
        *layout = layouts[i];
        return !layout->publishes_offsets || read_published_offsets(peek, runtime, layout);
    }
    return false;
}

uint64_t wt_python_layout_find(struct wt_images *images, struct wt_python_layout *layout) {
    for (const struct wt_image *image = images->items; image < images->items + images->count; image++) {
        const uint64_t runtime = wt_images_symbol(images, image, "_PyRuntime");
        /* An extension may have brought a second, unused libpython. */
        if (runtime && wt_python_layout_of(minor_version(images, image), runtime, &images->peek, layout) &&
            wt_peek_word(&images->peek, runtime + layout->offsets[WT_PY_RUNTIME_INTERPRETERS]))
            return runtime;
    }
    return 0;
}
