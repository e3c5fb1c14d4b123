#include "python/origins/frames.h"

#include <warptape/record.h>

#include "python/origins/lines.h"

enum { MAX_FOLDERS = 16, MAX_LINES = 48 };

/* Ends both site-packages and Debian's dist-packages. */
#define PACKAGES "-packages/"

static const char *const frameworks[] = {
    "torch/", "functorch/",     "triton/", "numba/",  "numba_cuda/",  "cuda/",     "cupy/",
    "cupyx/", "cupy_backends/", "jax/",    "jaxlib/", "jax_plugins/", "warptape/",
};
/* The standard library's built-in modules, and the graphs of torch.fx. */
static const char *const generated[] = {"<frozen ", "<eval_with_key>"};

static char *folders[MAX_FOLDERS];
static atomic_uint folder_count;

static bool starts_with(const char *text, const char *start) { return strncmp(text, start, strlen(start)) == 0; }

void wt_lines_hide(const char *folder) {
    char *copy;
    if (folder_count == MAX_FOLDERS || asprintf(&copy, "%s/", folder) < 0) return;
    folders[folder_count] = copy;
    folder_count++;
    wt_frames.generation++;
}

/* Inductor names them by a hash in base 32, wherever its cache is. */
static bool is_inductors(const char *file) {
    const char *slash = strrchr(file, '/');
    return slash && slash[1] == 'c' && strspn(slash + 1, "abcdefghijklmnopqrstuvwxyz234567") == 52 &&
           strcmp(slash + 53, ".py") == 0;
}

static bool is_hidden(const char *file, const char *function) {
    /* What Inductor makes with exec for each Triton kernel. */
    if (strcmp(file, "<string>") == 0 && strcmp(function, "launcher") == 0) return true;
    const char *installed = NULL;
    for (const char *at = file; (at = strstr(at, PACKAGES));) installed = at += strlen(PACKAGES);
    for (size_t i = 0; installed && i < WT_COUNT(frameworks); i++)
        if (starts_with(installed, frameworks[i])) return true;
    for (size_t i = 0; i < WT_COUNT(generated); i++)
        if (starts_with(file, generated[i])) return true;
    for (unsigned i = 0; i < folder_count; i++)
        if (starts_with(file, folders[i]) && !strstr(file + strlen(folders[i]), PACKAGES)) return true;
    return is_inductors(file);
}

uint32_t wt_lines_add(uint32_t outer, const void *top, const void *boundary) {
    const void *chosen[MAX_LINES];
    struct wt_python_names names;
    uint32_t line;
    size_t count = 0;
    for (unsigned i = 0; top && top != boundary && i < WT_MAX_FRAMES && count < MAX_LINES;
         i++, top = wt_frames_caller(top)) {
        wt_frames_depend_on(wt_frames_code(top));
        if (wt_python_read_frame(&wt_frames.python, (uintptr_t)top, &names, &line) == WT_PYTHON_READ &&
            !is_hidden(names.file, names.function))
            chosen[count++] = top;
    }
    while (count--) {
        wt_python_read_frame(&wt_frames.python, (uintptr_t)chosen[count], &names, &line);
        outer = wt_origin_add(outer, WT_ORIGIN_LINE, names.function, names.file, line);
        if (!outer) break;
    }
    return outer;
}
