#include "binary/disassembler.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/cursor.h"
#include "base/files.h"

/* With more kernels than this, the list would not fit in an argument. */
enum { MOST_NAMED = 8192, INDEX_LETTERS = sizeof "4294967295" };

/* ---- The process. Its input and its complaints are files in memory, so nothing is left behind. ---- */

struct process {
    pid_t pid;
    int input, complaints;
    FILE *output;
};

static bool spawn(struct process *process, char *const *arguments, int output) {
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, process->input, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&files, process->complaints, STDERR_FILENO);
    const int failure = posix_spawn(&process->pid, arguments[0], &files, NULL, arguments, environ);
    posix_spawn_file_actions_destroy(&files);
    if (failure) process->pid = 0;
    errno = failure;
    return !failure;
}

static bool start(struct process *process, const char *program, const void *data, size_t size, char *functions) {
    char *arguments[] = {(char *)program,           "/dev/stdin", "-c", "-hex", "-gi",
                         functions ? "-fun" : NULL, functions,    NULL};
    int ends[2];
    process->input = memfd_create("cubin", MFD_CLOEXEC);
    process->complaints = memfd_create("complaints", MFD_CLOEXEC);
    if (process->input < 0 || process->complaints < 0 || !wt_write_at(process->input, data, size, 0) ||
        pipe2(ends, O_CLOEXEC) != 0)
        return false;
    process->output = fdopen(ends[0], "r");
    const bool started = process->output && spawn(process, arguments, ends[1]);
    const int cause = errno;
    if (!process->output) close(ends[0]);
    close(ends[1]);
    errno = cause;
    return started;
}

static struct wt_error *describe_failure(const struct process *process, const char *program, const char *name,
                                         int status) {
    char said[400];
    const ssize_t length = pread(process->complaints, said, sizeof said - 1, 0);
    said[length > 0 ? length : 0] = '\0';
    said[strcspn(said, "\n")] = '\0';
    if (WIFSIGNALED(status)) snprintf(said, sizeof said, "%s", strsignal(WTERMSIG(status)));
    return wt_error_new(WT_ERROR_FORMAT,
                        "%s cannot read %s (%s); use an nvdisasm that knows its architecture, and is no older than its "
                        "compiler",
                        program, name, *said ? said : "it gave no reason");
}

/* Its own failure explains output that is missing or cut short, and so replaces `error`. */
static struct wt_error *finish(struct process *process, const char *program, const char *name, struct wt_error *error) {
    int status = 0;
    const bool abandoned = process->pid && !feof(process->output);
    if (abandoned) kill(process->pid, SIGKILL);
    while (process->pid && waitpid(process->pid, &status, 0) < 0 && errno == EINTR) continue;
    if (status && !abandoned) {
        wt_error_free(error);
        error = describe_failure(process, program, name, status);
    }
    if (process->output) fclose(process->output);
    if (process->input >= 0) close(process->input);
    if (process->complaints >= 0) close(process->complaints);
    return error;
}

/* ---- One cubin ---- */

struct request {
    struct wt_cubin cubin;
    WT_ARRAY(const struct wt_cubin_kernel *) awaited;
    struct wt_listing_visitor visitor;
};

static void mark_spills(struct wt_listing *listing, const struct wt_cubin_kernel *kernel) {
    struct wt_cursor records = kernel->attributes;
    for (struct wt_attribute attribute; wt_attribute_next(&records, &attribute);)
        for (uint32_t offset; wt_attribute_take_spill(&attribute, &offset);) {
            const size_t index = wt_listing_find(listing, offset);
            if (index != SIZE_MAX) listing->instructions.items[index].spill = true;
        }
    listing->knows_spills = kernel->resources.spills != WT_ABSENT;
}

static struct wt_error *receive(void *context, struct wt_listing *listing) {
    struct request *request = context;
    for (size_t i = 0; i < request->awaited.count; i++) {
        const struct wt_cubin_kernel *kernel = request->awaited.items[i];
        if (strcmp(kernel->symbol, listing->symbol) != 0) continue;
        request->awaited.items[i] = request->awaited.items[--request->awaited.count];
        listing->arch = request->cubin.facts.arch;
        mark_spills(listing, kernel);
        return request->visitor.visit(request->visitor.context, listing);
    }
    return NULL;
}

static bool choose(struct request *request, const uint32_t *symbol_indices, size_t count) {
    for (size_t i = 0; i < request->cubin.kernels.count; i++) {
        const struct wt_cubin_kernel *kernel = &request->cubin.kernels.items[i];
        bool wanted = !count;
        for (size_t j = 0; j < count; j++) wanted |= symbol_indices[j] == kernel->symbol_index;
        if (wanted && !WT_PUSH(&request->awaited, kernel)) return false;
    }
    return true;
}

static struct wt_error *run(struct request *request, const char *program, const char *name, const void *data,
                            size_t size) {
    const size_t count = request->awaited.count <= MOST_NAMED ? request->awaited.count : 0;
    char *functions = malloc(count * INDEX_LETTERS + 1), *end = functions;
    if (!functions) return wt_error_no_memory();
    for (size_t i = 0; i < count; i++) end += sprintf(end, i ? ",%u" : "%u", request->awaited.items[i]->symbol_index);
    struct process process = {0};
    struct wt_error *error = start(&process, program, data, size, count ? functions : NULL)
                                 ? wt_sass_read(process.output, name, (struct wt_listing_visitor){receive, request})
                                 : wt_error_system("cannot run %s", program);
    free(functions);
    error = finish(&process, program, name, error);
    if (!error && request->awaited.count)
        error = wt_error_new(WT_ERROR_FORMAT, "%s printed no code for %s in %s; try a later nvdisasm", program,
                             request->awaited.items[0]->symbol, name);
    return error;
}

struct wt_error *wt_disassemble_cubin(const struct wt_disassembler *disassembler, const char *name, const void *data,
                                      size_t size, const uint32_t *symbol_indices, size_t count,
                                      struct wt_listing_visitor visitor) {
    struct request request = {.cubin.with_callees = count, .visitor = visitor};
    struct wt_error *cause = wt_cubin_parse(&request.cubin, data, size);
    struct wt_error *error = cause ? wt_error_new(cause->code, "cannot read %s: %s", name, cause->message) : NULL;
    if (!error && !choose(&request, symbol_indices, count)) error = wt_error_no_memory();
    if (!error && request.awaited.count) error = run(&request, disassembler->path, name, data, size);
    wt_error_free(cause);
    wt_cubin_deinit(&request.cubin);
    free(request.awaited.items);
    return error;
}

/* ---- An inventory's kernels ---- */

struct group {
    const struct wt_listed_kernel *const *kernels;
    size_t count;
    struct wt_listing_visitor visitor;
};

static struct wt_error *attach_kernel(void *context, struct wt_listing *listing) {
    const struct group *group = context;
    for (size_t i = 0; i < group->count; i++)
        if (strcmp(group->kernels[i]->symbol, listing->symbol) == 0) listing->kernel = group->kernels[i];
    if (listing->kernel) listing->arch = listing->kernel->arch;
    return listing->kernel ? group->visitor.visit(group->visitor.context, listing) : NULL;
}

struct wt_error *wt_disassemble(const struct wt_disassembler *disassembler, const struct wt_binary *binary,
                                const struct wt_listed_kernel *const *kernels, size_t count,
                                struct wt_listing_visitor visitor) {
    uint32_t *indices = calloc(count + 1, sizeof *indices);
    if (!indices) return wt_error_no_memory();
    struct wt_loader loader = {0};
    struct wt_error *error = NULL;
    for (size_t first = 0, end = 0; !error && first < count; first = end) {
        const struct wt_image *image = kernels[first]->image;
        for (; end < count && kernels[end]->image == image; end++) indices[end] = kernels[end]->symbol_index;
        struct group group = {kernels + first, end - first, visitor};
        error = wt_image_load(binary, image, &loader);
        if (!error)
            error =
                wt_disassemble_cubin(disassembler, wt_image_name(binary, image).text, loader.data, loader.size,
                                     indices + first, group.count, (struct wt_listing_visitor){attach_kernel, &group});
    }
    wt_loader_deinit(&loader);
    free(indices);
    return error;
}
