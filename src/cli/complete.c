/* `warptape complete WORD...`, which the shells' completions run: prints what fits the last word, with a tab and its
 * meaning. It reads the command's own --help, so it offers exactly what that lists. */
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/offers.h"

enum { MOST_HELP = 16384 };

static bool capture_help(char *command, char text[MOST_HELP]) {
    int ends[2];
    if (pipe(ends) != 0) return false;
    const pid_t child = fork();
    if (child == 0) {
        dup2(ends[1], STDOUT_FILENO);
        execv("/proc/self/exe", (char *[]){"warptape", "help", command, NULL});
        _exit(WT_EXIT_FAILED);
    }
    close(ends[1]);
    size_t size = 0;
    for (ssize_t got; (got = read(ends[0], text + size, MOST_HELP - 1 - size)) > 0;) size += (size_t)got;
    text[size] = '\0';
    close(ends[0]);
    if (child > 0) waitpid(child, NULL, 0);
    return size > 0;
}

int wt_command_complete(int argc, char **argv) {
    static char help[MOST_HELP];
    const bool wants_command = argc == 2 || (argc == 3 && strcmp(argv[1], "help") == 0);
    if (argc < 2 || !(wants_command || wt_command_is_public(argv[1]))) return 0;
    if (!capture_help(wants_command ? NULL : argv[1], help)) return WT_EXIT_FAILED;
    wt_offers_print(stdout, help, wants_command ? 0 : argc - 3, argv + 2, argv[argc - 1]);
    return 0;
}
