#include "analysis/demangle.h"

#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"

enum { MAX_NAME_BYTES = 1 << 18 };

/* The engine of __cxa_demangle, from the same object of libsupc++. Back-references let a short symbol stand for a name
 * of exponential length, and only this entry point can be stopped: it allocates nothing, so leaving it is safe. */
int __gcclibcxx_demangle_callback(const char *symbol, void (*emit)(const char *, size_t, void *), void *context);

struct output {
    struct wt_bytes text;
    jmp_buf too_long;
};

static void emit(const char *text, size_t length, void *context) {
    struct output *output = context;
    wt_bytes_append(&output->text, text, length);
    if (output->text.failed || output->text.count > MAX_NAME_BYTES) longjmp(output->too_long, 1);
}

static bool demangle_into(const char *symbol, struct output *output) {
    if (setjmp(output->too_long)) return false;
    return __gcclibcxx_demangle_callback(symbol, emit, output) == 0 && output->text.count;
}

char *wt_demangle(const char *symbol) {
    /* Without the prefix, a C kernel named "f" would be taken for the type float. */
    if (strncmp(symbol, "_Z", 2) != 0) return strdup(symbol);
    struct output output = {0};
    char *name =
        demangle_into(symbol, &output) ? strndup((const char *)output.text.items, output.text.count) : strdup(symbol);
    free(output.text.items);
    return name;
}
