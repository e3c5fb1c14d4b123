/* The sections of the page. Each prints nothing if it has nothing to say. */
#ifndef WT_RENDER_PAGE_SECTIONS_H
#define WT_RENDER_PAGE_SECTIONS_H

#include "analysis/report.h"
#include "render/sheet.h"

typedef void wt_section(struct wt_sheet *sheet, const struct wt_report *report);

/* page_recording.c */
wt_section wt_section_recording, wt_section_gaps, wt_section_processes;
/* page_gpu.c */
wt_section wt_section_time, wt_section_kernels, wt_section_shapes, wt_section_stacks, wt_section_graphs;
/* page_scopes.c */
wt_section wt_section_scopes, wt_section_marks;
/* page_resources.c */
wt_section wt_section_copies, wt_section_unified, wt_section_host, wt_section_calls, wt_section_memory,
    wt_section_telemetry;

/* "GPU 3", or "GPU ?" where the tape does not say which. */
struct wt_figure wt_device_title(uint64_t number);
/* A moment, counted as --from counts it. */
struct wt_figure wt_show_offset(const struct wt_report *report, uint64_t time_ns);

#endif
