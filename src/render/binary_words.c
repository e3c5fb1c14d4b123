#include "render/binary_words.h"

#include <elf.h>
#include <inttypes.h>

const struct wt_word wt_binary_words[WT_BINARY_KINDS] = {
    [WT_BINARY_EXECUTABLE] = {"executable", "executable"},
    [WT_BINARY_LIBRARY] = {"library", "shared library"},
    [WT_BINARY_OBJECT] = {"object", "object"},
    [WT_BINARY_ARCHIVE] = {"archive", "archive"},
    [WT_BINARY_FATBIN] = {"fatbin", "fatbin"},
    [WT_BINARY_CUBIN] = {"cubin", "cubin"},
    [WT_BINARY_PTX] = {"ptx", "PTX"},
    [WT_BINARY_DIRECTORY] = {"directory", "directory"},
    [WT_BINARY_RECORDING] = {"recording", "recording"},
};

const struct wt_word wt_image_words[WT_IMAGE_KINDS] = {
    [WT_IMAGE_CUBIN] = {"cubin", "cubin"},
    [WT_IMAGE_PTX] = {"ptx", "PTX image"},
    [WT_IMAGE_LTO] = {"lto", "link-time image"},
    [WT_IMAGE_OTHER] = {"other", "unknown image"},
};

const char *const wt_codec_names[WT_CODECS] = {"none", "lz4", "zstd"};

struct wt_figure wt_show_version(uint64_t version) {
    struct wt_figure figure = {"-"};
    if (version != WT_ABSENT)
        snprintf(figure.text, sizeof figure.text, "%" PRIu64 ".%" PRIu64, version / 10, version % 10);
    return figure;
}

struct wt_word wt_planned_limiter(const struct wt_planned_occupancy *planned) {
    return planned->by_barriers ? (struct wt_word){"barriers", "barriers"}
                                : wt_limiter_words[planned->occupancy.limiter];
}

struct wt_symbol_words wt_symbol_words_of(const struct wt_symbol *symbol) {
    static const char *const types[16] = {
        "none", "object", "function", "section", "file", [10] = "texture", "surface", "sampler", "object"};
    static const char *const bindings[16] = {"local", "global", "weak"};
    static const char *const visibilities[4] = {"default", "internal", "hidden", "protected"};
    const char *type = types[ELF64_ST_TYPE(symbol->info)], *binding = bindings[ELF64_ST_BIND(symbol->info)];
    if (wt_symbol_is_kernel(symbol)) type = "kernel";
    return (struct wt_symbol_words){type ? type : "other", binding ? binding : "other",
                                    visibilities[ELF64_ST_VISIBILITY(symbol->other)]};
}
