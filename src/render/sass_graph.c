/* The control-flow graph, as DOT or Mermaid. Each kernel is a box, and so is each loop inside it. */
#include <stdlib.h>
#include <string.h>

#include "render/sass.h"
#include "render/short_name.h"
#include "render/text.h"

enum { NAME_WIDTH = 80, MOST_LINES = 12, DEEPEST_BOX = 64 };
enum edge { FORWARD, BACK, CALL, GUESSED, EDGES };

struct language {
    const char *start;
    const char *box, *title_start, *title_end, *box_end;
    const char *node_start, *line_end, *node_end;
    const char *special, *escape; /* the characters that must be spelled by their code, and what stands before that */
    const char *arrows[EDGES], *edge_ends[EDGES];
};

static const struct language dot = {
    .start = "digraph sass {\nnode [shape=box, fontname=\"monospace\", fontsize=10]\n",
    .box = "subgraph cluster_",
    .title_start = " {\nlabel=\"",
    .title_end = "\"\n",
    .box_end = "}\n",
    .node_start = " [label=\"",
    .line_end = "\\l",
    .node_end = "\"]\n",
    .special = "\"\\&",
    .escape = "&#",
    .arrows = {" -> ", " -> ", " -> ", " -> "},
    .edge_ends = {"", " [style=bold, color=firebrick, constraint=false]", " [style=dashed, label=call]",
                  " [style=dotted, label=guessed]"},
};

static const struct language mermaid = {
    /* Left to itself, Mermaid wraps an instruction at 200 pixels, and lays a box out sideways. */
    .start = "flowchart TD\n%%{init: {\"flowchart\": {\"wrappingWidth\": 1000}}}%%\n"
             "classDef default text-align:left,font-family:monospace\n",
    .box = "subgraph ",
    .title_start = " [\"",
    .title_end = "\"]\ndirection TB\n",
    .box_end = "end\n",
    .node_start = "[\"",
    .line_end = "<br>",
    .node_end = "\"]\n",
    .special = "\"#&<>`*$\\",
    .escape = "#",
    .arrows = {" --> ", " ==> ", " -. call .-> ", " -. guessed .-> "},
    .edge_ends = {"", "", "", ""},
};

struct drawing {
    FILE *out;
    const struct language *language;
    const struct wt_flow *flow;
    size_t kernel;
    bool whole_blocks, failed;
};

static void put_text(struct drawing *drawing, const char *text) {
    char *clean = wt_text_clean(text);
    drawing->failed |= !clean;
    for (const char *at = clean; at && *at; at++) {
        if (strchr(drawing->language->special, *at))
            fprintf(drawing->out, "%s%d;", drawing->language->escape, *at);
        else
            fputc(*at, drawing->out);
    }
    free(clean);
}

static void open_box(struct drawing *drawing, size_t number, const char *title) {
    fprintf(drawing->out, "%sk%zu_box%zu%s", drawing->language->box, drawing->kernel, number,
            drawing->language->title_start);
    put_text(drawing, title);
    fputs(drawing->language->title_end, drawing->out);
}

static void draw_block(struct drawing *drawing, size_t block) {
    const size_t count = drawing->flow->blocks.items[block].count;
    const size_t hidden = drawing->whole_blocks || count <= MOST_LINES ? 0 : count - MOST_LINES + 1;
    fprintf(drawing->out, "k%zu_b%zu%s", drawing->kernel, block, drawing->language->node_start);
    for (size_t i = 0; i < count; i++) {
        if (hidden && i == MOST_LINES / 2) {
            fprintf(drawing->out, WT_ELLIPSIS " %zu more%s", hidden, drawing->language->line_end);
            i += hidden;
        }
        const struct wt_instruction *instruction = wt_block_instruction(drawing->flow, block, i);
        fprintf(drawing->out, "%04x ", instruction->offset);
        put_text(drawing, wt_format_statement(instruction).text);
        fputs(drawing->language->line_end, drawing->out);
    }
    fputs(drawing->language->node_end, drawing->out);
}

/* Loops that are nested too deep to draw share the box of the one around them. */
static size_t box_of(const struct wt_flow *flow, size_t loop) {
    while (loop != WT_NO_INDEX && flow->loops.items[loop].depth > DEEPEST_BOX) loop = flow->loops.items[loop].parent;
    return loop;
}

// NOLINTNEXTLINE(misc-no-recursion): to DEEPEST_BOX at most
static void draw_contents(struct drawing *drawing, size_t around) {
    const struct wt_flow *flow = drawing->flow;
    for (size_t i = 0; i < flow->blocks.count; i++)
        if (box_of(flow, flow->blocks.items[i].loop) == around) draw_block(drawing, i);
    for (size_t i = 0; i < flow->loops.count; i++) {
        const struct wt_loop *loop = &flow->loops.items[i];
        if (loop->parent != around || loop->depth > DEEPEST_BOX) continue;
        char title[160];
        snprintf(title, sizeof title, "loop at %04x, %s", wt_block_instruction(flow, loop->header, 0)->offset,
                 wt_format_counted(loop->instructions, "instruction").text);
        open_box(drawing, i + 1, title);
        draw_contents(drawing, i);
        fputs(drawing->language->box_end, drawing->out);
    }
}

static void draw_edge(const struct drawing *drawing, size_t from, size_t to, enum edge edge) {
    fprintf(drawing->out, "k%zu_b%zu%sk%zu_b%zu%s\n", drawing->kernel, from, drawing->language->arrows[edge],
            drawing->kernel, to, drawing->language->edge_ends[edge]);
}

static void draw_edges(const struct drawing *drawing, size_t from) {
    const struct wt_flow *flow = drawing->flow;
    const struct wt_block *block = &flow->blocks.items[from];
    for (size_t i = 0; i < block->successors.count; i++) {
        const size_t to = block->successors.items[i];
        draw_edge(drawing, from, to, block->guessed ? GUESSED : wt_flow_goes_back(flow, from, to) ? BACK : FORWARD);
    }
    for (size_t i = 0; i < block->count; i++) {
        const size_t callee = wt_flow_callee(flow, wt_block_instruction(flow, from, i));
        if (callee != WT_NO_INDEX) draw_edge(drawing, from, callee, CALL);
    }
}

struct wt_error *wt_sass_graph(const struct wt_sass_printer *printer, const struct wt_sass_facts *facts) {
    const struct wt_listing *listing = facts->listing;
    struct drawing drawing = {
        .out = printer->out,
        .language = printer->options.format == WT_SASS_DOT ? &dot : &mermaid,
        .flow = &facts->flow,
        .kernel = printer->printed,
        .whole_blocks = printer->options.page.top == SIZE_MAX,
    };
    char *name = wt_short_name_of(*listing->name ? listing->name : "code", NAME_WIDTH), title[8 * NAME_WIDTH];
    if (!name) return wt_error_no_memory();
    snprintf(title, sizeof title, "%s %s", name, listing->arch.cc ? wt_arch_name(listing->arch).text : "");
    free(name);
    if (!printer->printed) fputs(drawing.language->start, drawing.out);
    open_box(&drawing, 0, title);
    draw_contents(&drawing, WT_NO_INDEX);
    fputs(drawing.language->box_end, drawing.out);
    for (size_t i = 0; i < facts->flow.blocks.count; i++) draw_edges(&drawing, i);
    return drawing.failed ? wt_error_no_memory() : NULL;
}
