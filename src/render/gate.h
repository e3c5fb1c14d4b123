/* What `check` prints. Each fails only when out of memory; write errors stay on the FILE. */
#ifndef WT_RENDER_GATE_H
#define WT_RENDER_GATE_H

#include "analysis/gate.h"
#include "render/page.h"

#define WT_GATE_MARKDOWN_START "### warptape check\n"
#define WT_GATE_JUNIT_START "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n  <testsuite name=\"warptape\""

typedef struct wt_error *wt_gate_renderer(FILE *out, const struct wt_gate *gate, const struct wt_page_options *options);

wt_gate_renderer wt_render_gate, wt_render_gate_json, wt_render_gate_markdown, wt_render_gate_junit;

#endif
