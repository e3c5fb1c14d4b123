/* The roofline. Each kind of arithmetic has its own peak, so both axes are relative to it, and one roof serves all. */
#include <math.h>
#include <string.h>

#include "render/profile_page.h"

/* Both axes are logarithmic. The ridge is where the roof of DRAM meets that of arithmetic. */
enum { ROWS = 10, ROWS_A_DECADE = 3, DECADES_BEFORE_RIDGE = 3, DECADES = 5, MAX_COLUMNS = 71, MARGIN = 9 };

struct plot {
    int columns;
    char cells[ROWS][MAX_COLUMNS + 1];
};

static int clamp(double value, int most) { return (int)fmin(fmax(round(value), 0), most); }
static int row_of(double share) { return clamp(-log10(share) * ROWS_A_DECADE, ROWS - 1); }

static int column_of(const struct plot *plot, double ridges) {
    return clamp((log10(ridges) + DECADES_BEFORE_RIDGE) / DECADES * (plot->columns - 1), plot->columns - 1);
}

static void draw_roof(struct plot *plot) {
    memset(plot->cells, ' ', sizeof plot->cells);
    for (int column = 0; column < plot->columns; column++) {
        const double ridges = pow(10, (double)column / (plot->columns - 1) * DECADES - DECADES_BEFORE_RIDGE);
        plot->cells[row_of(fmin(ridges, 1))][column] = ridges < 1 ? '.' : '-';
    }
}

static char mark_of(size_t index) {
    static const char marks[] = "123456789abcdefghijklmnopqrstuvwxyz*";
    return marks[wt_min(index, sizeof marks - 2)];
}

static void draw_point(struct plot *plot, const struct wt_roofline *line, char mark) {
    const double ridges =
        isnan(line->intensity) ? INFINITY : line->intensity * line->peak_bytes_per_s / line->peak_operations_per_s;
    char *cell = &plot->cells[row_of(line->operations_per_s / line->peak_operations_per_s)][column_of(plot, ridges)];
    *cell = (char)(strchr(" .-", *cell) ? mark : '*');
}

static void print_plot(struct wt_sheet *sheet, const struct plot *plot) {
    static const char *const shares[] = {"peak", "10%", "1%", "0.1%"};
    for (int row = 0; row < ROWS; row++) {
        int length = plot->columns;
        while (length && plot->cells[row][length - 1] == ' ') length--;
        fprintf(sheet->out, "%*s |", MARGIN - 2, row % ROWS_A_DECADE ? "" : shares[row / ROWS_A_DECADE]);
        for (const char *cell = plot->cells[row]; cell < plot->cells[row] + length; cell++)
            wt_sheet_put(sheet, *cell == ' ' ? WT_PLAIN : strchr(".-", *cell) ? WT_DIM : WT_ACCENT, cell, 1);
        fputc('\n', sheet->out);
    }
    const int ridge = column_of(plot, 1), hundredth = column_of(plot, 0.01);
    fprintf(sheet->out, "%*s%*s%*s%*s\n", MARGIN, "", hundredth + 3, "1/100", ridge - hundredth, "ridge",
            plot->columns - ridge - 3, "100x");
}

static void add_row(struct wt_sheet *sheet, const struct wt_profile_kernel *kernel, size_t index) {
    const struct wt_roofline *line = &kernel->measurements.items->roofline;
    wt_sheet_cell(sheet, WT_ACCENT, "%c", mark_of(index));
    wt_sheet_cell(sheet, WT_PLAIN, "%s", line->type);
    wt_sheet_figure(sheet, wt_show_real(line->intensity));
    wt_sheet_figure(sheet, wt_show_scaled(line->operations_per_s, "op/s"));
    wt_sheet_figure(sheet, wt_show_scaled(line->roof_operations_per_s, "op/s"));
    wt_sheet_figure(sheet, wt_show_percent(100 * line->operations_per_s / line->roof_operations_per_s));
    wt_sheet_cell(sheet, WT_PLAIN, "%s",
                  line->roof_operations_per_s < line->peak_operations_per_s ? "DRAM" : "arithmetic");
    wt_sheet_cell(sheet, WT_PLAIN, "%s", kernel->name);
}

void wt_section_roofline(struct wt_sheet *sheet, const struct wt_report *report) {
    static const struct wt_heading headings[] = {
        {"#", WT_NUMBERS, 0},    {"type", WT_WORDS, 1},      {"op/byte", WT_NUMBERS, 1}, {"reached", WT_NUMBERS, 0},
        {"roof", WT_NUMBERS, 2}, {"of roof", WT_NUMBERS, 0}, {"set by", WT_WORDS, 3},    {"kernel", WT_SYMBOLS, 1},
    };
    const struct wt_profile *profile = report->profile;
    struct plot plot = {.columns = (int)wt_min(sheet->width - MARGIN, MAX_COLUMNS)};
    draw_roof(&plot);
    for (size_t i = 0; profile && i < wt_sheet_rows(sheet, profile->kernels.count); i++) {
        const struct wt_profile_kernel *kernel = &profile->kernels.items[i];
        if (!kernel->measurements.count || !kernel->measurements.items->roofline.type) continue;
        draw_point(&plot, &kernel->measurements.items->roofline, mark_of(i));
        add_row(sheet, kernel, i);
    }
    if (!sheet->cells.count) return;
    wt_sheet_section(sheet, "Roofline", "operations a second, against operations a byte of DRAM; * is several");
    print_plot(sheet, &plot);
    wt_sheet_table(sheet, headings, WT_COUNT(headings));
}
