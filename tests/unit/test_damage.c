/* A hurt tape names the cause, gives up what it still holds, and counts the rest. */
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "fixture.h"

enum { SEGMENTS = 3, PER_SEGMENT = 10, EVENTS = 2 * SEGMENTS * PER_SEGMENT, MAX_BYTES = 8192 };

static char paths[SEGMENTS][PATH_MAX];

static void write_tape(struct fixture *f) {
    begin_stream(f, 1, 10);
    for (uint64_t segment = 0; segment < SEGMENTS; segment++) {
        if (segment) next_segment(f);
        memcpy(paths[segment], f->segment, PATH_MAX);
        for (uint64_t i = 0; i < PER_SEGMENT; i++) {
            add_launch(f, "k", 0, T0 + 100 * (segment * PER_SEGMENT + i), 50);
            if (i == PER_SEGMENT / 2) flush(f);
        }
    }
    end_stream(f, T0 + WT_SECOND, WT_ENDING_EXIT);
}

static uint64_t stored(const struct wt_report *report) { return report->totals.kernels + report->totals.launches; }

static off_t size_of(const char *path) {
    char bytes[MAX_BYTES];
    return wt_read_file(path, bytes, sizeof bytes);
}

static void flip(const char *path, uint64_t offset, uint8_t bits) {
    const int fd = open(path, O_RDWR);
    uint8_t byte = 0;
    assert_true(wt_read_at(fd, &byte, 1, offset));
    byte ^= bits;
    assert_true(wt_write_at(fd, &byte, 1, offset));
    close(fd);
}

static void a_missing_empty_or_foreign_tape_says_so(void **state) {
    struct fixture *f = *state;
    assert_true(wt_path(f->segment, "%s/notes.txt", f->directory));
    assert_contains(try_open(f, f->segment), "notes.txt: No such file");
    assert_contains(try_open(f, f->directory), "holds no recording");
    append_bytes(f, &(char[100]){0}, 100);
    assert_contains(try_open(f, f->segment), "is not a warptape segment");
    begin_stream(f, 1, 10);
    assert_contains(try_open(f, f->directory), "hold no records");
    assert_int_equal(truncate(f->segment, 0), 0);
    assert_contains(try_open(f, f->directory), "empty or truncated");
}

static void the_last_segment_cut_at_any_byte_is_incomplete(void **state) {
    struct fixture *f = *state;
    write_tape(f);
    assert_true(report_of(f, NULL)->complete);
    uint64_t previous = EVENTS;
    for (off_t size = size_of(paths[2]); size-- > 0;) {
        assert_int_equal(truncate(paths[2], size), 0);
        const struct wt_report *report = report_of(f, NULL);
        assert_false(report->complete);
        assert_in_range(stored(report), EVENTS - 2 * PER_SEGMENT, previous);
        assert_true(stored(report) + report->totals.lost <= EVENTS);
        if (report->problems.count) assert_contains(report->problems.items[0], "truncated");
        previous = stored(report);
    }
}

static void an_earlier_segment_cut_at_any_byte_is_accounted_for(void **state) {
    struct fixture *f = *state;
    write_tape(f);
    for (off_t size = size_of(paths[1]); size-- > 0;) {
        assert_int_equal(truncate(paths[1], size), 0);
        const struct wt_report *report = report_of(f, NULL);
        assert_false(report->complete);
        assert_true(stored(report) >= EVENTS - 2 * PER_SEGMENT);
        assert_int_equal(stored(report) + report->totals.lost, EVENTS);
        assert_contains(report->problems.items[0], "truncated");
    }
}

static void any_corrupted_byte_costs_one_chunk(void **state) {
    enum { VERSION_OFFSET = 8 };
    struct fixture *f = *state;
    write_tape(f);
    for (uint64_t offset = 0, size = (uint64_t)size_of(paths[1]); offset < size; offset++) {
        const bool version = offset >= VERSION_OFFSET && offset < VERSION_OFFSET + 4;
        flip(paths[1], offset, 0x40);
        const struct wt_report *report = report_of(f, NULL);
        assert_false(report->complete);
        assert_contains(report->problems.items[0], version ? "newer" : "corrupted");
        assert_contains(report->problems.items[0], "00000002.wts");
        assert_int_equal(stored(report) + report->totals.lost, EVENTS);
        assert_true(report->totals.lost <= (version ? 2 * PER_SEGMENT : PER_SEGMENT / 2 + 1));
        flip(paths[1], offset, 0x40);
    }
}

static void a_newer_tape_asks_for_an_upgrade(void **state) {
    struct fixture *f = *state;
    write_tape(f);
    for (int i = 0; i < SEGMENTS; i++) flip(paths[i], 8, WT_RECORDED_VERSION ^ (WT_FORMAT_VERSION + 1));
    assert_contains(try_open(f, f->directory), "upgrade warptape");
    assert_int_equal(f->error->code, WT_ERROR_VERSION);
}

static void evicted_segments_are_a_loss_but_no_damage(void **state) {
    struct fixture *f = *state;
    write_tape(f);
    assert_int_equal(unlink(paths[0]), 0);
    const struct wt_report *report = report_of(f, NULL);
    assert_true(report->complete);
    assert_string_equal(report->kernels.items[0].name, "k");
    assert_string_equal(report->losses.items[0].reason, "evicted");
    assert_int_equal(report->totals.lost, 2 * PER_SEGMENT);
    assert_int_equal(stored(report), EVENTS - 2 * PER_SEGMENT);
}

static void a_hole_between_segments_is_damage(void **state) {
    struct fixture *f = *state;
    write_tape(f);
    assert_int_equal(unlink(paths[1]), 0);
    const struct wt_report *report = report_of(f, NULL);
    assert_false(report->complete);
    assert_contains(report->problems.items[0], "missing");
    assert_string_equal(report->losses.items[0].reason, "damaged");
    assert_int_equal(stored(report) + report->totals.lost, EVENTS);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TAPE_TEST(a_missing_empty_or_foreign_tape_says_so),
        TAPE_TEST(the_last_segment_cut_at_any_byte_is_incomplete),
        TAPE_TEST(an_earlier_segment_cut_at_any_byte_is_accounted_for),
        TAPE_TEST(any_corrupted_byte_costs_one_chunk),
        TAPE_TEST(a_newer_tape_asks_for_an_upgrade),
        TAPE_TEST(evicted_segments_are_a_loss_but_no_damage),
        TAPE_TEST(a_hole_between_segments_is_damage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
