#ifndef PLAY_H
#define PLAY_H

#include "play_driver.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define CHECK(call) play_check(DRIVER(call), #call)

enum { MAX_STREAMS = 17, MAX_KERNELS = 8, MAX_EVENTS = 4 };

/* A context, and what has been made in it. */
struct context {
    CUcontext handle;
    CUdevice device;
    CUfunction kernels[MAX_KERNELS];
    bool from_library; /* they are really of type CUkernel */
    CUstream streams[MAX_STREAMS];
    CUevent events[MAX_EVENTS];
    CUdeviceptr scratch[2];
    void *pinned;
};

/* What a thread has chosen so far. A new thread starts with a copy of its parent's. */
struct player {
    struct context *context;
    bool bound; /* the context is current on this thread */
    CUlaunchConfig launch;
    unsigned cluster;
    enum { STYLE_PLAIN, STYLE_EX, STYLE_COOPERATIVE } style;
    struct builder *builder; /* of the graph that `node` adds to */
    struct nvtxDomainRegistration_st *domain;
    enum { TEXT_ASCII, TEXT_WIDE, TEXT_REGISTERED } text;
};

struct words {
    char **begin, **end;
};

struct step {
    char **argument;
    struct words block;
};

struct command {
    const char *name;
    int arguments;
    enum { PLAIN = 0, TAKES_BLOCK = 1, USES_CUDA = 2 } traits;
    void (*run)(struct player *player, const struct step *step);
};

/* Each ends with a row without a name. */
extern const struct command cuda_commands[], driver_commands[], graph_commands[], kernel_commands[], memory_commands[],
    nvtx_commands[], process_commands[];
/* NULL in the programs that are not linked with warptape. */
extern const struct command api_commands[] __attribute__((weak)), listen_commands[] __attribute__((weak));
/* While set, a failed call of this thread is printed and the script goes on. */
extern _Thread_local bool play_tolerant;

void play_block(struct player *player, struct words block);
_Noreturn void play_fail(const char *what, const char *detail);
void play_check(CUresult result, const char *call);
uint64_t play_number(const char *word);
/* A number below `limit`. */
size_t play_index(const char *word, size_t limit);
/* The word's place in a list that ends with NULL. */
int play_choice(const char *word, const char *const *choices);

/* Starts CUDA if need be, and makes the player's context current. */
void play_bind(struct player *player);
struct context *play_primary_context(int ordinal);
void play_load_kernels(struct context *context);
CUfunction play_kernel(const struct player *player, const char *kernel);
void play_launch(struct player *player, const char *kernel, uint64_t argument);

#endif
