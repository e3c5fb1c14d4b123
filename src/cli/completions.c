/* `warptape completions`: prints a shell's script from the folder completions/. */
#include <string.h>

#include "base/arguments.h"
#include "cli/commands.h"
#include "cli/completion_scripts.h"

static const struct wt_argument flags[] = {{"--help", "", NULL, 0, "this text"}};

static const struct shell {
    const char *name, *script, *help;
} shells[] = {
    {"bash", WT_COMPLETION_bash, "load it in ~/.bashrc"},
    {"zsh", WT_COMPLETION_zsh, "load it in ~/.zshrc, after compinit"},
    {"fish", WT_COMPLETION_fish, "save it in ~/.config/fish/completions"},
};

static void print_help(void) {
    puts("Usage: warptape completions SHELL\n\n"
         "Prints a script that completes commands, options and their choices. It asks\n"
         "warptape each time, so a saved copy stays right after an upgrade.\n");
    for (size_t i = 0; i < WT_COUNT(shells); i++) printf("  %-15s %s\n", shells[i].name, shells[i].help);
    putchar('\n');
    wt_arguments_help(stdout, flags, WT_COUNT(flags));
    puts("\nExamples:\n"
         "  source <(warptape completions bash)\n"
         "  source <(warptape completions zsh)\n"
         "  warptape completions fish > ~/.config/fish/completions/warptape.fish");
}

int wt_command_completions(int argc, char **argv) {
    bool help = false;
    const char *names[2] = {0};
    struct wt_error *error = wt_arguments_parse_several(argc, argv, flags, WT_COUNT(flags), &help, names, 2);
    if (error) return wt_command_fail(error);
    if (help) {
        print_help();
        return 0;
    }
    for (size_t i = 0; names[0] && !names[1] && i < WT_COUNT(shells); i++) {
        if (strcmp(names[0], shells[i].name) != 0) continue;
        const bool written = fputs(shells[i].script, stdout) >= 0 && fflush(stdout) == 0;
        return written ? 0 : wt_command_fail(wt_error_system("cannot write the script"));
    }
    return wt_command_fail(wt_error_new(WT_ERROR_USAGE, "completions needs one shell: bash, zsh or fish"));
}
