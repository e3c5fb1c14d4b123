#include "cli/passes.h"

#include <stdio.h>
#include <stdlib.h>

#include "cli/job.h"
#include "config/engines.h"

static bool arrange(unsigned pass, const char *engines) {
    char number[16];
    snprintf(number, sizeof number, "%u", pass);
    return setenv("WARPTAPE_PASS", number, 1) == 0 && setenv("WARPTAPE_ENGINES", engines, 1) == 0 &&
           (pass == 1 ? unsetenv("WARPTAPE_TIMING") : setenv("WARPTAPE_TIMING", "no", 1)) == 0;
}

struct wt_error *wt_passes_run(const struct wt_options *options, char *const *command, struct wt_journal *journal,
                               int *status) {
    unsigned left = 0;
    if (options->rerun) wt_error_free(wt_engines_parse(options->engines, &left));
    if (!left) return wt_job_run(command, status);
    *status = 0;
    for (unsigned pass = 1, engines = 0;; pass++, engines = wt_engines_first_pass(left)) {
        char names[WT_ENGINES_TEXT_BYTES];
        wt_engines_format(engines, names);
        if (!arrange(pass, names)) return wt_error_no_memory();
        if (!options->quiet) fprintf(stderr, "warptape: pass %u: %s\n", pass, engines ? names : "times");
        struct wt_error *error = wt_job_run(command, status);
        if (error || !(left &= ~engines)) return error;
        if (!*status) continue;
        wt_engines_format(left, names);
        wt_journal_note(journal, WT_PROFILE_TOPIC,
                        "the program failed in pass %u, so it was not run again for %s; the passes so far are kept",
                        pass, names);
        return NULL;
    }
}
