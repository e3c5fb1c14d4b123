#include "render/sass.h"

#include <inttypes.h>
#include <string.h>

#include "profile/listed.h"

struct wt_register_list wt_format_registers(const struct wt_register_set *set) {
    struct wt_register_list list;
    char *end = list.text;
    *end = '\0';
    for (unsigned kind = 0; kind < WT_REGISTER_CLASSES; kind++) {
        const char *prefix = wt_register_prefixes[kind];
        for (unsigned first = 0, left = wt_register_set_count(set, kind); left; first++) {
            if (!wt_register_set_has(set, kind, first)) continue;
            unsigned last = first;
            while (last < WT_ZERO_REGISTER && wt_register_set_has(set, kind, last + 1)) last++;
            end += sprintf(end, "%s%s%u", end > list.text ? " " : "", prefix, first);
            if (last > first) end += sprintf(end, "-%s%u", prefix, last);
            left -= last + 1 - first;
            first = last;
        }
    }
    return list;
}

struct wt_statement wt_format_statement(const struct wt_instruction *instruction) {
    struct wt_statement statement;
    const struct wt_operand *last =
        instruction->operands ? &instruction->operands[instruction->operand_count - 1] : NULL;
    const char *text = instruction->text;
    const char *label = last && last->kind == WT_OPERAND_TARGET && last->value >= 0 ? strstr(text, "`(.") : NULL;
    if (label)
        snprintf(statement.text, sizeof statement.text, "%.*s0x%" PRIx64, (int)(label - text), text,
                 (uint64_t)last->value);
    else
        snprintf(statement.text, sizeof statement.text, "%s", text);
    return statement;
}

static struct wt_error *show(struct wt_sass_printer *printer, const struct wt_sass_facts *facts) {
    if (printer->options.format == WT_SASS_PAGE) return wt_sass_page(printer, facts);
    if (printer->options.format != WT_SASS_JSON) return wt_sass_graph(printer, facts);
    wt_sass_json(printer, facts);
    return NULL;
}

struct wt_error *wt_sass_print(void *context, struct wt_listing *listing) {
    struct wt_sass_printer *printer = context;
    struct wt_sass_facts facts = {.listing = listing,
                                  .profiled = wt_profile_find_listed(printer->options.profile, listing->kernel)};
    struct wt_error *error = wt_flow_init(&facts.flow, listing);
    if (!error) error = wt_liveness_init(&facts.liveness, &facts.flow);
    if (!error) error = wt_mix_init(&facts.mix, listing);
    if (!error) error = show(printer, &facts);
    printer->printed += !error;
    printer->unparsed += facts.mix.unparsed;
    wt_mix_deinit(&facts.mix);
    wt_liveness_deinit(&facts.liveness);
    wt_flow_deinit(&facts.flow);
    if (!error && ferror(printer->out)) error = wt_error_system("cannot write the listing");
    return error;
}

void wt_sass_print_end(struct wt_sass_printer *printer) {
    if (!printer->printed) return;
    if (printer->options.format == WT_SASS_DOT) fputs("}\n", printer->out);
    if (printer->options.format != WT_SASS_JSON) return;
    wt_json_close(&printer->json, ']');
    wt_json_close(&printer->json, '}');
}
