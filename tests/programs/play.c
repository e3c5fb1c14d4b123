/* Plays the script in its arguments on the CUDA driver API and NVTX, the same on a GPU and on the stand-ins.
 *
 *     play push step repeat 3 { launch empty } pop thread { stream 1 spin 5 } join sync
 *
 * A script is a row of commands, each with a fixed number of arguments and some with a block in braces. The tables at
 * the end of the other files list them. CUDA starts, on device 0, at the first command that needs it. A mistake in the
 * script or a failed call ends the program with status 99. */
#include "play.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

_Thread_local bool play_tolerant;

void play_fail(const char *what, const char *detail) {
    fprintf(stderr, "play: %s: %s\n", what, detail);
    _exit(99);
}

void play_check(CUresult result, const char *call) {
    if (result == CUDA_SUCCESS) return;
    char text[32];
    snprintf(text, sizeof text, "error %d", result);
    if (!play_tolerant) play_fail(call, text);
    puts(text);
}

uint64_t play_number(const char *word) {
    char *end;
    uint64_t number = strtoull(word, &end, 0);
    if (end == word || *end) play_fail("not a number", word);
    return number;
}

size_t play_index(const char *word, size_t limit) {
    uint64_t index = play_number(word);
    if (index >= limit) play_fail("too large", word);
    return index;
}

int play_choice(const char *word, const char *const *choices) {
    for (int i = 0; choices[i]; i++)
        if (strcmp(word, choices[i]) == 0) return i;
    play_fail("not a choice", word);
}

static const struct command *find_command(const char *name) {
    static const struct command *const tables[] = {kernel_commands, cuda_commands,  nvtx_commands,
                                                   memory_commands, graph_commands, process_commands,
                                                   driver_commands, api_commands,   listen_commands};
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const struct command *command = tables[i]; command && command->name; command++)
            if (command->name[0] == name[0] && strcmp(command->name, name) == 0) return command;
    play_fail("unknown command", name);
}

/* The words between the brace at `open` and its match. */
static struct words find_block(char **open, char **end, const char *command) {
    if (open == end || strcmp(*open, "{") != 0) play_fail("a block must follow", command);
    int depth = 0;
    for (char **word = open; word < end; word++) {
        depth += (strcmp(*word, "{") == 0) - (strcmp(*word, "}") == 0);
        if (!depth) return (struct words){open + 1, word};
    }
    play_fail("the block is not closed", command);
}

void play_block(struct player *player, struct words block) {
    for (char **word = block.begin; word < block.end;) {
        const struct command *command = find_command(*word++);
        if (block.end - word < command->arguments) play_fail("too few arguments", command->name);
        struct step step = {.argument = word};
        word += command->arguments;
        if (command->traits & TAKES_BLOCK) {
            step.block = find_block(word, block.end, command->name);
            word = step.block.end + 1;
        }
        if (command->traits & USES_CUDA) play_bind(player);
        command->run(player, &step);
    }
}

/* Exported, for `delegate` to find in libplay.so. */
__attribute__((visibility("default"))) int main(int argc, char **argv) {
    struct player player = {.launch = {1, 1, 1, 1, 1, 1, 0, NULL, NULL, 0}};
    setvbuf(stdout, NULL, _IOLBF, 0);
    play_block(&player, (struct words){argv + 1, argv + argc});
    return 0;
}
