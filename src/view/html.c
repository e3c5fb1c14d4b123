/* The page as one file: index.html with its style, its modules and the answers that it would have asked for. */
#include <inttypes.h>
#include <string.h>

#include "base/files.h"
#include "view/assets.h"
#include "view/internal.h"

/* What index.html has between these is how the served page loads its parts. */
#define PARTS_BEGIN "<!-- parts -->"
#define PARTS_END "<!-- /parts -->"

enum { MAX_SLOTS = 1 << 23, DECODED_FACTOR = 8 };

const struct wt_asset *wt_asset_find(const char *name) {
    for (const struct wt_asset *asset = wt_assets; asset->name; asset++)
        if (strcmp(asset->name, name) == 0) return asset;
    return NULL;
}

/* A module at a data: address has no folder, so what it imports goes by a bare name, through the import map. */
static void put_module(FILE *out, const char *text) {
    static const char relative[] = "from './";
    for (; *text; text++) {
        if (strncmp(text, relative, strlen(relative)) == 0) {
            fputs("from '", out);
            text += strlen(relative) - 1;
        } else {
            fprintf(out, *text < ' ' || *text > '~' || strchr("\"#%<?\\", *text) ? "%%%02x" : "%c",
                    (unsigned char)*text);
        }
    }
}

static void put_code(FILE *out, const char *nonce) {
    fprintf(out,
            "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; script-src 'nonce-%s'; "
            "style-src 'nonce-%s'; img-src data:; base-uri 'none'; form-action 'none'; "
            "require-trusted-types-for 'script'\">\n"
            "<style nonce=\"%s\">\n%s</style>\n<script type=\"importmap\" nonce=\"%s\">{\"imports\": {",
            nonce, nonce, nonce, wt_asset_find("style.css")->text, nonce);
    const char *separator = "";
    for (const struct wt_asset *asset = wt_assets; asset->name; asset++) {
        if (strcmp(strrchr(asset->name, '.'), ".js") != 0) continue;
        fprintf(out, "%s\n\"%s\": \"data:text/javascript;charset=utf-8,", separator, asset->name);
        put_module(out, asset->text);
        fputc('"', out);
        separator = ",";
    }
    fprintf(out, "}}</script>\n<script type=\"module\" nonce=\"%s\">import 'main.js';</script>\n", nonce);
}

/* The finest picture of the whole period that fits. Idle time makes no pieces, so the cells may outnumber those. */
static struct wt_error *put_whole_picture(struct wt_view *view, const struct wt_question *question WT_UNUSED,
                                          FILE *out) {
    const size_t most = view->limits.file_pieces, tracks = view->tracks.count + 1;
    size_t pieces = view->levels.count;
    for (size_t i = 0; i < view->chunks.count; i++) {
        const struct wt_view_chunk *chunk = &view->chunks.items[i];
        if (chunk->last_ns >= view->from_ns) pieces += wt_max(chunk->rows, chunk->pieces);
    }
    const bool exact = pieces <= most;
    /* A cell can hold a merged piece and a long one. */
    struct wt_frame_request request = {view->from_ns,
                                       view->to_ns,
                                       exact ? 0 : (int64_t)wt_max(most / tracks / 2, 1),
                                       0,
                                       INT32_MAX,
                                       view->limits.decoded_rows * DECODED_FACTOR};
    enum wt_sharpness sharpness;
    if (!wt_view_draw(view, &request, &sharpness)) return wt_error_no_memory();
    while (!exact && sharpness == WT_PICTURE_SHARP && view->reducer.pieces.count * 2 <= most &&
           (size_t)request.cells * tracks * 2 <= MAX_SLOTS) {
        request.cells *= 2;
        if (!wt_view_draw(view, &request, &sharpness)) return wt_error_no_memory();
    }
    return wt_view_put_drawn(view, &request, sharpness, out);
}

static const struct embedded {
    const char *name;
    struct wt_error *(*put)(struct wt_view *view, const struct wt_question *question, FILE *out);
} embedded[] = {
    {"picture", put_whole_picture},
    {"state", wt_view_put_state},
    {"overview", wt_view_put_overview},
    {"flames", wt_view_put_flames},
    {"kernels", wt_view_put_costliest_kernels},
};

/* JSON has "<" only inside strings, where it can be spelled so that no name ends the element. */
static ssize_t write_escaped(void *out, const char *text, size_t size) {
    for (size_t i = 0; i < size; i++) {
        if (text[i] == '<')
            fputs("\\u003c", out);
        else
            fputc(text[i], out);
    }
    return (ssize_t)size;
}

static struct wt_error *put_answer(struct wt_view *view, const struct embedded *answer, FILE *out) {
    FILE *escaped = fopencookie(out, "w", (cookie_io_functions_t){.write = write_escaped});
    if (!escaped) return wt_error_no_memory();
    fprintf(out, "<script type=\"application/json\" id=\"answer-%s\">", answer->name);
    struct wt_error *error = answer->put(view, NULL, escaped);
    fclose(escaped);
    fputs("</script>\n", out);
    return error;
}

struct wt_error *wt_view_write_html(struct wt_view *view, FILE *out) {
    const char *page = wt_asset_find("index.html")->text;
    char nonce[40];
    snprintf(nonce, sizeof nonce, "%016" PRIx64 "%016" PRIx64, wt_random_id(), wt_random_id());
    fwrite(page, 1, (size_t)(strstr(page, PARTS_BEGIN) - page), out);
    put_code(out, nonce);
    struct wt_error *error = NULL;
    pthread_mutex_lock(&view->lock);
    for (size_t i = 0; !error && i < WT_COUNT(embedded); i++) error = put_answer(view, &embedded[i], out);
    if (!error && view->failed) error = wt_error_no_memory();
    pthread_mutex_unlock(&view->lock);
    fputs(strstr(page, PARTS_END) + strlen(PARTS_END), out);
    return error;
}
