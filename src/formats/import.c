#include "formats/import.h"

#include "base/files.h"

struct wt_error *wt_import_trace(const char *path, struct wt_import_result *result) {
    result->temporary = false;
    return wt_path(result->tape, "%s", path) ? NULL : wt_error_system("cannot open %s", path);
}

void wt_import_remove(struct wt_import_result *result) { result->temporary = false; }
