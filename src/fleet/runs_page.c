#include "fleet/runs_page.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/units.h"
#include "fleet/client.h"

enum { HOSTS_SHOWN = 3 };

static const struct {
    const char *name, *hint;
} fields[] = {
    {"job", "Job, or train-*"}, {"host", "Host, or gpu-*"}, {"since", "Since: 2h, 2026-03-01"}, {"until", "Until"}};

struct page {
    FILE *out;
    size_t rows;
};

static void put_text(FILE *out, const char *text) {
    for (; *text; text++) {
        if (*text == '<' || *text == '>' || *text == '&' || *text == '"' || *text == '\'')
            fprintf(out, "&#%d;", *text);
        else
            fputc((unsigned char)*text < ' ' ? ' ' : *text, out);
    }
}

static void put_parameter(FILE *out, const char *name, const char *value) {
    struct wt_bytes encoded = {0};
    wt_url_encode(&encoded, value);
    if (encoded.count) fprintf(out, "%s=%.*s", name, (int)encoded.count, (const char *)encoded.items);
    free(encoded.items);
}

static void put_hosts(FILE *out, const struct wt_catalog_run *run) {
    for (size_t i = 0; i < wt_min(run->hosts.count, HOSTS_SHOWN); i++) {
        fprintf(out, "%s<a class=\"quiet\" href=\"?", i ? ", " : "");
        put_parameter(out, "host", run->hosts.items[i]);
        fputs("\">", out);
        put_text(out, run->hosts.items[i]);
        fputs("</a>", out);
    }
    if (run->hosts.count > HOSTS_SHOWN) fprintf(out, " and %zu more", run->hosts.count - HOSTS_SHOWN);
}

/* `push --job` may have put it under another name than its own. */
static const char *title_of(const struct wt_catalog_run *run) {
    char own[WT_RUN_NAME_BYTES];
    wt_stored_run_name(run->job, 0, 0, own);
    return strcmp(own, run->stored->name) == 0 ? run->job : run->stored->name;
}

static void put_row(void *context, const struct wt_catalog_run *run) {
    struct page *page = context;
    FILE *out = page->out;
    if (!page->rows++)
        fputs("<table>\n<tr><th>Job<th>State<th>Started, UTC<th class=\"number\">Lasted<th class=\"number\">Processes"
              "<th class=\"number\">Ranks<th>Hosts<th>Command\n",
              out);
    char started[32] = "";
    const bool begun = run->start_ns != WT_ABSENT,
               timed = begun && run->last_ns != WT_ABSENT && run->last_ns >= run->start_ns;
    if (begun)
        strftime(started, sizeof started, "%F %T",
                 gmtime_r(&(time_t){(time_t)(run->start_ns / WT_SECOND)}, &(struct tm){0}));
    fprintf(out, "<tr><td><a href=\"runs/%s/\">", run->stored->name);
    put_text(out, title_of(run));
    fprintf(out,
            "</a><td class=\"%s\">%s<td>%s<td class=\"number\">%s<td class=\"number\">%s<td class=\"number\">%s<td>",
            wt_run_states[run->state], wt_run_states[run->state], started,
            timed ? wt_format_duration(run->last_ns - run->start_ns).text : "", wt_format_count(run->processes).text,
            run->ranks ? wt_format_count(run->ranks).text : "");
    put_hosts(out, run);
    fputs("<td class=\"command\"><code>", out);
    put_text(out, run->command);
    fputs("</code>\n", out);
}

static void put_top(const struct wt_request *request, FILE *out) {
    fputs("<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
          "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n<title>Runs - warptape</title>\n"
          "<link rel=\"icon\" href=\"data:,\">\n<link rel=\"stylesheet\" href=\"runs.css\">\n"
          "<form>\n<h1><a class=\"quiet\" href=\"./\">warptape</a></h1>\n",
          out);
    for (size_t i = 0; i < WT_COUNT(fields); i++) {
        const char *value = wt_request_parameter(request, fields[i].name);
        fprintf(out, "<input name=\"%s\" aria-label=\"%s\" placeholder=\"%s\" value=\"", fields[i].name, fields[i].name,
                fields[i].hint);
        put_text(out, value ? value : "");
        fputs("\">\n", out);
    }
    fputs("<button>Find</button>\n</form>\n<main>\n", out);
}

static void put_older(const struct wt_request *request, const struct wt_catalog_filter *filter, FILE *out) {
    fprintf(out, "<p><a href=\"?skip=%" PRIu64 "&amp;limit=%" PRIu64, filter->skip + filter->limit, filter->limit);
    for (size_t i = 0; i < WT_COUNT(fields); i++) {
        const char *value = wt_request_parameter(request, fields[i].name);
        if (!value || !*value) continue;
        fputs("&amp;", out);
        put_parameter(out, fields[i].name, value);
    }
    fputs("\">Older runs</a>\n", out);
}

struct wt_error *wt_runs_page(const struct wt_request *request, const struct wt_catalog_filter *filter, FILE *out) {
    struct page page = {out, 0};
    bool more;
    put_top(request, out);
    struct wt_error *error = wt_catalog_visit(request->site->data, filter, put_row, &page, &more);
    fputs(page.rows ? "</table>\n" : "<p class=\"empty\">No run was found. <code>warptape push</code> sends one.\n",
          out);
    if (more) put_older(request, filter, out);
    fputs("</main>\n", out);
    return error;
}
