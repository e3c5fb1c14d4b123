/* The notes of ABI 8, which name the toolkit and the tools. */
#include <string.h>

#include "binary/cubin_parts.h"
#include "binary/elf.h"

enum { NOTE_CUDA = 1000, NOTE_TOOL = 2000, CUDA_NOTE_VERSION = 2, TOOL_TEXTS = 5 };

static void read_cuda_note(struct wt_cubin_facts *facts, struct wt_cursor note) {
    const uint64_t version = wt_cursor_integer(&note, 2), virtual_cc = wt_cursor_integer(&note, 2);
    const uint64_t toolkit = wt_cursor_integer(&note, 4);
    /* CUDA 12.8 has a note of this type too, which holds neither. */
    if (note.failed || version < CUDA_NOTE_VERSION) return;
    facts->virtual_cc = virtual_cc;
    facts->toolkit = toolkit;
}

/* An `f` target shows nowhere else in a cubin. */
static bool asks_for_family(const char *options, uint32_t cc) {
    return options && strstr(options, wt_arch_name((struct wt_arch){cc, 'f'}).text);
}

static bool read_tool_note(struct wt_cubin *cubin, struct wt_cursor note) {
    wt_cursor_take(&note, 4); /* a version */
    struct wt_cursor offsets = wt_cursor_slice(note, 0, TOOL_TEXTS * sizeof(uint32_t));
    if (!wt_cursor_take(&note, offsets.left) || offsets.failed) return true;
    const struct wt_cursor strings = wt_elf_strings(note);
    const char *texts[TOOL_TEXTS];
    for (size_t i = 0; i < TOOL_TEXTS; i++) texts[i] = wt_elf_string(strings, wt_cursor_integer(&offsets, 4));
    const struct wt_tool_note tool = {texts[0], texts[1], texts[2], texts[3], texts[4]};
    struct wt_arch *arch = &cubin->facts.arch;
    if (!arch->suffix && asks_for_family(tool.options, arch->cc)) arch->suffix = 'f';
    return WT_PUSH(&cubin->notes, tool);
}

struct wt_error *wt_cubin_read_notes(struct wt_cubin *cubin, struct wt_cursor notes) {
    while (notes.left) {
        const uint64_t owner_bytes = wt_cursor_integer(&notes, 4), size = wt_cursor_integer(&notes, 4);
        const uint64_t type = wt_cursor_integer(&notes, 4);
        wt_cursor_take(&notes, wt_round_up(owner_bytes, 4));
        const struct wt_cursor note = wt_cursor_slice(notes, 0, size);
        if (note.failed) return wt_cubin_damaged("one of its notes is cut short");
        wt_cursor_take(&notes, wt_min(wt_round_up(size, 4), notes.left));
        if (type == NOTE_CUDA) read_cuda_note(&cubin->facts, note);
        if (type == NOTE_TOOL && !read_tool_note(cubin, note)) return wt_error_no_memory();
    }
    return NULL;
}
