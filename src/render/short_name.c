#include "render/short_name.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "render/text.h"

enum {
    SLACK_BYTES = 16,      /* each rewriting below writes at most twice what it reads, and this much more */
    MAX_COLUMNS = 1 << 14, /* of a name that are looked at, since some of the rewritings are quadratic */
};

/* Namespaces that say nothing about a kernel. Inside template arguments, none is kept. */
static const char *const plain_namespaces[] = {"at",     "native",   "c10",       "std",         "cuda",
                                               "detail", "*_detail", "*internal", "THRUST_*_NS", "CUB_*_NS"};
/* Template arguments that nearly every kernel of a family has. */
static const char *const plumbing[] = {
    "true",          "false",          "[0-9]*",      "array",  "Array",    "*TensorListMetadata", "*OffsetCalculator",
    "LoadWith*Cast", "StoreWith*Cast", "use_default", "signed", "unsigned", "*_iterator",          "*_decomposer_t",
    "ScanTileState", "InputValue"};
/* These only pass on the argument that matters. */
static const char *const wrappers[] = {"gpu_kernel_impl*", "func_wrapper_t", "ReduceOp",
                                       "[AB]UnaryFunctor", "BinaryFunctor",  "OpaqueType",
                                       "policy_hub",       "Policy[0-9]*",   "lambda"};
static const char *const float_types[] = {"float",  "double",    "Half",    "BFloat16", "__half",
                                          "__nv_*", "float[24]", "complex", "Float8_*"};
static const char *const other_types[] = {"void", "bool", "char", "short", "int", "long", "*int[0-9]*_t"};
/* What all of cuDNN's generated kernels have in their names, ahead of the words that say what they do. */
static const char *const cudnn_padding[] = {"_generated_fort_native_", "_sm80_flash_", "_sm90_flash_", "_sm100_flash_"};

#define IS_ONE_OF(patterns, word, length) is_one_of(patterns, WT_COUNT(patterns), word, length)

static bool is_one_of(const char *const *patterns, size_t count, const char *word, size_t length) {
    char text[128];
    if (length >= sizeof text) return false;
    *(char *)mempcpy(text, word, length) = '\0';
    for (size_t i = 0; i < count; i++)
        if (fnmatch(patterns[i], text, 0) == 0) return true;
    return false;
}

static size_t word_length(const char *text) {
    return strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_$");
}

static bool starts(const char *text, const char *prefix) { return strncmp(text, prefix, strlen(prefix)) == 0; }

static bool skip(const char **text, const char *prefix) {
    if (!starts(*text, prefix)) return false;
    *text += strlen(prefix);
    return true;
}

/* What follows the bracket at `text` and its partner. */
static const char *after_group(const char *text, char close) {
    const char open = *text;
    for (size_t depth = 0; *text; text++)
        if ((depth += (size_t)(*text == open) - (size_t)(*text == close)) == 0) return text + 1;
    return text;
}

/* A lambda is named by the function around it, and PyTorch's differ only in the type of their first parameter. */
static char *put_lambda(const char *lambda, bool named, char *out) {
    const char *type = lambda + strlen("{lambda(");
    while (word_length(type) && starts(type + word_length(type), "::")) type += word_length(type) + 2;
    if (!named) out = stpcpy(out, "lambda");
    if (!word_length(type)) return out;
    return stpcpy(mempcpy(stpcpy(out, "("), type, word_length(type)), ")");
}

static void drop_syntax(const char *in, char *out) {
    skip(&in, "void ");
    for (size_t depth = 0; *in;) {
        const size_t length = word_length(in);
        if (skip(&in, "(anonymous namespace)::") || skip(&in, "::operator()")) continue;
        if (starts(in, "{lambda(") || starts(in, "::{lambda(")) {
            const bool named = skip(&in, "::");
            out = put_lambda(in, named, out);
            in = after_group(in, '}');
        } else if (*in == '(' || starts(in, "[abi:") || starts(in, "[clone ")) {
            in = after_group(in, *in == '(' ? ')' : ']');
        } else if (*in == ' ' && (in[1] == '>' || in[1] == '[' || (starts(in, " const") && word_length(in + 1) == 5))) {
            in += 1 + word_length(in + 1);
        } else if (length && starts(in + length, "::") && in[length + 2] != '{' &&
                   !starts(in + length, "::operator()") && (depth || IS_ONE_OF(plain_namespaces, in, length))) {
            in += length + 2;
        } else if (length) {
            out = mempcpy(out, in, length);
            in += length;
        } else {
            depth += (size_t)(*in == '<') - (size_t)(*in == '>' && depth);
            *out++ = *in++;
        }
    }
    *out = '\0';
}

/* For a symbol too long to demangle: the kernel's own name, and the class names among the rest. */
static void list_mangled_names(const char *in, char *out) {
    const char *start = out;
    bool in_arguments = false, any = false;
    while (*in) {
        /* Literals and back-references hold digits that are no lengths. */
        if (*in == 'L' && in[1] >= 'a' && in[1] <= 'z') in += strcspn(in, "E");
        if ((*in == 'S' || *in == 'T') && in[1] != 't') in += strcspn(in, "_");
        char *name;
        const size_t length = *in > '0' && *in <= '9' ? strtoul(in, &name, 10) : 0;
        if (!length || word_length(name) < length) {
            in_arguments |= *in == 'I' && out > start;
            in += *in != '\0';
            continue;
        }
        if (!in_arguments)
            out = mempcpy(stpcpy(out, out > start ? "::" : ""), name, length);
        else if (*name >= 'A' && *name <= 'Z')
            out = mempcpy(stpcpy(out, any ? ", " : "<"), name, length), any = true;
        in = name + length;
    }
    stpcpy(out, any ? ">" : "");
}

static bool is_type(const char *word, size_t length) {
    return IS_ONE_OF(float_types, word, length) || IS_ONE_OF(other_types, word, length);
}

/* The type of the data, or NULL. It comes first, but for `char*` of raw buffers and the `int` of indices. */
static const char *data_type(const char *arguments) {
    const char *plain_int = NULL;
    for (const char *word = arguments; *word;) {
        if (skip(&word, "unsigned int") || skip(&word, "char*")) continue;
        const size_t length = word_length(word);
        if (IS_ONE_OF(float_types, word, length)) return word;
        if (!plain_int && is_type(word, length)) {
            if (length != strlen("int") || !starts(word, "int")) return word;
            plain_int = word;
        }
        word += wt_max(length, 1);
    }
    return plain_int;
}

/* Lists the template arguments flat, each once, without those that say least. */
static void flatten(const char *in, bool keep_type, char *out) {
    const size_t head = strcspn(in, "<");
    char *const list = out = mempcpy(out, in, head);
    for (const char *word = in + head; *word; word += wt_max(word_length(word), 1)) {
        const size_t length = word_length(word);
        if (!length || IS_ONE_OF(plumbing, word, length) || IS_ONE_OF(wrappers, word, length)) continue;
        if (is_type(word, length) || memmem(list, (size_t)(out - list), word, length)) continue;
        out = mempcpy(stpcpy(out, out > list ? ", " : "<"), word, length);
    }
    const char *type = keep_type ? data_type(in + head) : NULL;
    if (type) out = mempcpy(stpcpy(out, out > list ? ", " : "<"), type, word_length(type));
    stpcpy(out, out > list ? ">" : "");
}

/* Namespaces go first, and then a template's name before its arguments, since a whole family of kernels shares it. */
static void squeeze(const char *name, size_t width, char *out) {
    enum { LEAST_HEAD = 10 };
    const char *arguments = strchr(name, '<');
    for (const char *colons;
         wt_text_width(name) > width && (colons = strstr(name, "::")) && (!arguments || colons < arguments);)
        name = colons + 2;
    if (!arguments || width < 2 * LEAST_HEAD) {
        wt_text_fit(name, width, out);
        return;
    }
    const size_t room = wt_max(width - wt_min(wt_text_width(arguments), width), LEAST_HEAD);
    const size_t head = (size_t)(arguments - name);
    if (wt_text_head(name, room) >= head)
        *(char *)mempcpy(out, name, head) = '\0';
    else
        stpcpy(mempcpy(out, name, wt_text_head(name, room - 1)), WT_ELLIPSIS);
    const size_t left = width - wt_text_width(out);
    out += strlen(out);
    if (wt_text_width(arguments) <= left)
        stpcpy(out, arguments);
    else
        stpcpy(mempcpy(out, arguments, wt_text_head(arguments, left - 2)), WT_ELLIPSIS ">");
}

/* Other tools' kernels may be named in prose, with brackets that are no syntax. */
static bool is_cpp(const char *name) {
    const char *bracket = strpbrk(name, "(<");
    return strstr(name, "::") || (bracket && bracket > name && bracket[-1] != ' ');
}

/* The longest form, for the caller to free. */
static char *plain_form(const char *name) {
    char *head = strndup(name, wt_text_head(name, MAX_COLUMNS));
    char *plain = head ? calloc(2 * strlen(head) + SLACK_BYTES, 1) : NULL;
    if (plain) {
        if (starts(head, "_Z"))
            list_mangled_names(head, plain);
        else if (is_cpp(head))
            drop_syntax(head, plain);
        if (!*plain) stpcpy(plain, head);
    }
    free(head);
    return plain;
}

static char *put_head(const char *text, size_t width, char *out) {
    if (wt_text_width(text) <= width) return stpcpy(out, text);
    return stpcpy(mempcpy(out, text, wt_text_head(text, width - 1)), WT_ELLIPSIS);
}

static void drop_cudnn_padding(const char *in, char *out) {
    while (*in) {
        size_t i = 0;
        while (i < WT_COUNT(cudnn_padding) && !skip(&in, cudnn_padding[i])) i++;
        if (i < WT_COUNT(cudnn_padding))
            out = stpcpy(out, WT_ELLIPSIS);
        else
            *out++ = *in++;
    }
    *out = '\0';
}

char *wt_short_name(const char *name, size_t width) {
    char *plain = plain_form(name);
    if (!plain || wt_text_width(plain) <= width) return plain;
    const size_t size = 2 * strlen(plain) + SLACK_BYTES;
    char *flat = malloc(size), *result = flat ? malloc(size) : NULL;
    if (result && width && starts(plain, "cudnn_generated_")) {
        drop_cudnn_padding(plain, flat);
        put_head(flat, width, result);
    } else if (result) {
        flatten(plain, true, flat);
        if (wt_text_width(flat) > width) flatten(plain, false, flat);
        squeeze(flat, width, result);
    }
    free(plain);
    free(flat);
    return result;
}

char *wt_short_name_unlike(const char *name, const char *rival, size_t width) {
    if (width < 3) return wt_short_name(name, width);
    char *plain = plain_form(name), *other = plain_form(rival);
    char *result = plain && other ? malloc(strlen(plain) + SLACK_BYTES) : NULL;
    if (result) {
        const char *word = plain;
        for (size_t i = 0; plain[i] && plain[i] == other[i]; i++)
            if (strchr("_<(: ", plain[i])) word = plain + i + 1;
        /* If the difference is in the last few words, the start gets the room that they leave. */
        const size_t head_width = wt_max(width / 3, width - wt_min(width, wt_text_width(word)));
        if (!*word || word <= plain + wt_text_head(plain, head_width)) {
            put_head(plain, width, result);
        } else {
            char *rest = stpcpy(mempcpy(result, plain, wt_text_head(plain, head_width - 1)), WT_ELLIPSIS);
            put_head(word, width - wt_text_width(result), rest);
        }
    }
    free(plain);
    free(other);
    return result;
}

static size_t common_length(const char *a, const char *b) {
    size_t length = 0;
    while (a[length] && a[length] == b[length]) length++;
    return length;
}

/* Of the other names that shorten as this one does, the one that is most like it. */
static const char *rival_of(const char *const *names, char *const *shortened, size_t count, size_t own) {
    const char *name = names[own], *rival = NULL;
    for (size_t i = 0; i < count; i++) {
        if (strcmp(shortened[i], shortened[own]) != 0 || strcmp(names[i], name) == 0) continue;
        if (!rival || common_length(names[i], name) > common_length(rival, name)) rival = names[i];
    }
    return rival;
}

bool wt_short_names_tell_apart(const char *const *names, char **shortened, size_t count, size_t width) {
    const char **rivals = calloc(count + 1, sizeof *rivals);
    bool done = rivals;
    for (size_t i = 0; done && i < count; i++) rivals[i] = rival_of(names, shortened, count, i);
    for (size_t i = 0; done && i < count; i++) {
        if (!rivals[i]) continue;
        free(shortened[i]);
        done = (shortened[i] = wt_short_name_unlike(names[i], rivals[i], width));
    }
    free(rivals);
    return done;
}

char *wt_short_name_of(const char *text, size_t width) {
    char *clean = text ? wt_text_clean(text) : NULL, *shortened = clean ? wt_short_name(clean, width) : NULL;
    free(clean);
    return shortened;
}
