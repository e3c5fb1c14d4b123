/* Prints the report of the recording that it is given. */
#include <stdio.h>
#include <stdlib.h>
#include <warptape/warptape.h>

int main(int argc, char **argv) {
    const struct wt_text_options options = {.size = sizeof options, .flags = WT_TEXT_JSON};
    struct wt_reader *reader = NULL;
    char *text = NULL;
    struct wt_error *error = wt_reader_open(argv[argc - 1], NULL, &reader);
    if (!error) error = wt_reader_report(reader, &options, &text);
    const int status = error != NULL;
    puts(error ? error->message : text);
    free(text);
    wt_error_free(error);
    wt_reader_close(reader);
    return status;
}
