/* What the monitor shows of a host. */
#ifndef WT_TESTS_FUZZ_PICTURES_H
#define WT_TESTS_FUZZ_PICTURES_H

#include "harness.h"
#include "monitor/show.h"

/* Writes its metrics and its page, and checks each. */
static inline void fuzz_show_picture(const struct wt_picture *picture) {
    wt_show_metrics(fuzz_out(), picture);
    fuzz_expect_page();
    struct wt_sheet sheet = {.out = fuzz_out(), .width = 80, .top = SIZE_MAX};
    wt_show_page(&sheet, picture);
    wt_sheet_deinit(&sheet);
    fuzz_expect_page();
}

#endif
