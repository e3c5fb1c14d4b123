/* What `doctor` makes of /dev and /proc, on copies of them. */
#include "fixture.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "sources/nvidia/doctor/examine.h"

static struct wt_checkup checkup;

static void put(const char *root, const char *name, const char *text) {
    char path[PATH_MAX];
    assert_true(wt_path(path, "%s/%s", root, name));
    wt_path_parent(path);
    assert_true(wt_make_directories(path));
    assert_true(wt_path(path, "%s/%s", root, name));
    FILE *file = fopen(path, "we");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

static void expect(const char *root, enum wt_check_name name, enum wt_check_state state, const char *found) {
    wt_examine_permissions(&checkup, root);
    assert_int_equal(checkup.checks[name].state, state);
    assert_non_null(strstr(checkup.checks[name].found, found));
}

static void the_first_missing_node_is_named(void **state) {
    const char *root = ((struct fixture *)*state)->directory;
    wt_checkup_init(&checkup);
    put(root, "dev/nvidiactl", "");
    expect(root, WT_CHECK_DEVICE_NODES, WT_CHECK_FAILED, "no /dev/nvidia[0-9]*");
    put(root, "dev/nvidia5", "");
    expect(root, WT_CHECK_DEVICE_NODES, WT_CHECK_FAILED, "no /dev/nvidia-uvm");
    put(root, "dev/nvidia-uvm", "");
    expect(root, WT_CHECK_DEVICE_NODES, WT_CHECK_OK, "can be read and written");
}

static void counters_follow_the_module_and_the_capabilities(void **state) {
    const char *root = ((struct fixture *)*state)->directory;
    wt_checkup_init(&checkup);
    expect(root, WT_CHECK_COUNTERS, WT_CHECK_SKIPPED, "does not say");
    put(root, "proc/driver/nvidia/params", "ResmanDebugLevel: 4294967295\nRmProfilingAdminOnly: 0\n");
    expect(root, WT_CHECK_COUNTERS, WT_CHECK_OK, "all users");
    put(root, "proc/driver/nvidia/params", "RmProfilingAdminOnly: 1\n");
    put(root, "proc/self/status", "CapPrm:\t000001ffffffffff\nCapEff:\t00000000a80425fb\n");
    expect(root, WT_CHECK_COUNTERS, WT_CHECK_LIMITED, "tracing needs none");
    put(root, "proc/self/status", "CapEff:\t0000004000000000\n");
    snprintf(checkup.driver_release, sizeof checkup.driver_release, "550.54.15");
    expect(root, WT_CHECK_COUNTERS, WT_CHECK_LIMITED, "administrators only");
    snprintf(checkup.driver_release, sizeof checkup.driver_release, "580.65.06");
    expect(root, WT_CHECK_COUNTERS, WT_CHECK_OK, "CAP_PERFMON");
    put(root, "proc/self/status", "CapEff:\t0000000000200000\n");
    put(root, "proc/self/uid_map", "         0          0 4294967295\n");
    expect(root, WT_CHECK_COUNTERS, WT_CHECK_OK, "CAP_SYS_ADMIN");
    put(root, "proc/self/uid_map", "         0       1000          1\n");
    expect(root, WT_CHECK_COUNTERS, WT_CHECK_LIMITED, "administrators only");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TAPE_TEST(the_first_missing_node_is_named),
        TAPE_TEST(counters_follow_the_module_and_the_capabilities),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
