/* Records one scope into the directory that it is given. */
#include <stdio.h>
#include <warptape/warptape.h>

int main(int argc, char **argv) {
    const struct wt_start_options options = {.size = sizeof options, .output = argv[argc - 1]};
    struct wt_error *error = wt_start(&options);
    if (!error) {
        wt_scope_end(wt_scope_begin("outside", NULL));
        error = wt_stop(NULL);
    }
    if (!error) return 0;
    fprintf(stderr, "%s\n", error->message);
    wt_error_free(error);
    return 1;
}
