/* GPU work by operator, module and line, and the filters that go with them. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/origins.h"
#include "fixture.h"

enum { LAYERS = 48 };

static uint64_t now_ns;

static uint64_t chain(struct fixture *f, uint64_t outer, enum wt_origin_role role, const char *name, const char *place,
                      uint64_t line) {
    const struct wt_frame link = {outer, string(f, place), line, string(f, name), role};
    return wt_dictionary_add(&f->builder.dictionary, WT_KIND_FRAME, &link);
}

static uint64_t train_line(struct fixture *f, uint64_t line) {
    return chain(f, 0, WT_ORIGIN_LINE, "main", "/home/me/gpt/train.py", line);
}

static uint64_t in_operator(struct fixture *f, uint64_t outer, const char *name) {
    return chain(f, outer, WT_ORIGIN_OPERATOR, name, "", 0);
}

static void run(struct fixture *f, const char *symbol, uint64_t origin, uint64_t us) {
    ADD(f, CALL, wt_call, now_ns, 1, string(f, "cuLaunchKernel"), WT_CATEGORY_LAUNCH, 1, ++f->correlation,
        .origin = origin);
    ADD(f, KERNEL, wt_kernel, {now_ns, us * WT_US, .correlation = f->correlation}, shape(f, symbol), origin);
    now_ns += us * WT_US;
}

/* Its backward pass takes twice as long. */
static void layer(struct fixture *f, const char *path, const char *class_name, uint64_t line, uint64_t us) {
    const uint64_t call = chain(f, train_line(f, 40), WT_ORIGIN_LINE, "forward", "/home/me/gpt/model.py", line);
    const uint64_t module = chain(f, call, WT_ORIGIN_MODULE, path, class_name, 0);
    const bool linear = strcmp(class_name, "Linear") == 0;
    const uint64_t node = chain(f, module, WT_ORIGIN_BACKWARD, linear ? "AddmmBackward0" : "NormBackward", "", 0);
    run(f, linear ? "gemm" : "norm", in_operator(f, module, linear ? "aten::addmm" : "aten::native_layer_norm"), us);
    run(f, linear ? "gemm" : "norm_grad", linear ? in_operator(f, node, "aten::mm") : node, 2 * us);
}

/* 2,190 µs in the model, 100 in the optimizer, 6 in a copy, and 4 without an origin. */
static void write_training(struct fixture *f) {
    begin_stream(f, 1, 10);
    add_device(f, 0, "GPU-a");
    now_ns = T0;
    for (int i = 0; i < LAYERS; i++) {
        char path[64];
        snprintf(path, sizeof path, "GPT.blocks.%d", i);
        layer(f, path, "Block", 30, 1);
        for (int part = 1; part <= 2; part++) {
            snprintf(path, sizeof path, "GPT.blocks.%d.mlp.fc%d", i, part);
            layer(f, path, "Linear", 10 + (uint64_t)part, part == 1 ? 10 : 4);
        }
    }
    layer(f, "GPT.head", "Linear", 50, 10);
    run(f, "adam", in_operator(f, train_line(f, 42), "aten::_fused_adam_"), 100);
    run(f, "stray", 0, 4);
    const uint64_t loader = chain(f, train_line(f, 38), WT_ORIGIN_LINE, "batch", "/home/me/data/model.py", 7);
    ADD(f, COPY, wt_copy, {now_ns, 6 * WT_US, .correlation = ++f->correlation}, 64, .origin = loader);
    ADD(f, CALL, wt_call, now_ns, 9 * WT_US, string(f, "cuMemcpy"), WT_CATEGORY_COPY, .origin = loader);
    ADD(f, CALL, wt_call, now_ns, WT_MS, string(f, "cuStreamSynchronize"), WT_CATEGORY_SYNC,
        .origin = in_operator(f, train_line(f, 44), "aten::item"));
    end_stream(f, now_ns + WT_MS, WT_ENDING_EXIT);
}

static void a_chain_resolves_to_its_innermost_links(void **state) {
    struct fixture *f = *state;
    const uint64_t outer = in_operator(f, chain(f, train_line(f, 3), WT_ORIGIN_MODULE, "a.b", "B", 0), "jit(f)");
    const uint64_t inner = in_operator(f, chain(f, outer, WT_ORIGIN_LINE, "g", "g.py", 9), "aten::mm");
    const struct wt_origin_parts parts = wt_origin_resolve(&f->builder.dictionary, inner);
    assert_int_equal(parts.file, string(f, "g.py"));
    assert_int_equal(parts.line, 9);
    assert_int_equal(parts.module_class, string(f, "B"));
    assert_int_equal(parts.operator_name, string(f, "aten::mm"));
    assert_int_equal(parts.backward, 0);
    assert_int_equal(wt_origin_resolve(&f->builder.dictionary, 0).line, WT_ABSENT);
}

static void each_view_adds_up_to_all_the_work(void **state) {
    struct fixture *f = *state;
    write_training(f);
    const struct wt_report *report = report_of(f, NULL);
    const struct wt_report_origins *origins = &report->origins;
    uint64_t operators = origins->without_operator.gpu_ns, lines = origins->without_line.gpu_ns;
    uint64_t modules = origins->without_module.gpu_ns;
    for (size_t i = 0; i < origins->operators.count; i++) operators += origins->operators.items[i].load.gpu_ns;
    for (size_t i = 0; i < origins->lines.count; i++) lines += origins->lines.items[i].load.gpu_ns;
    for (size_t i = 0; i < origins->modules.count; i++) modules += origins->modules.items[i].self_gpu_ns;
    assert_int_equal(report->totals.gpu_ns, 2300 * WT_US);
    assert_int_equal(operators, report->totals.gpu_ns);
    assert_int_equal(lines, report->totals.gpu_ns);
    assert_int_equal(modules, report->totals.gpu_ns);
    assert_int_equal(origins->modules.count, 3 + 4 * LAYERS);

    assert_contains(json_of(f),
                    "{\"path\": \"GPT\", \"name\": \"GPT\", \"depth\": 0, \"kernels\": 290, \"gpu_ns\": "
                    "2190000, \"backward_kernels\": 145, \"backward_gpu_ns\": 1460000, \"self_gpu_ns\": 0}");
    assert_contains(f->text,
                    "{\"path\": \"GPT.blocks.47.mlp.fc2\", \"name\": \"fc2\", \"class\": \"Linear\", \"depth\": 4");
    assert_contains(f->text,
                    "{\"name\": \"NormBackward\", \"kernels\": 48, \"gpu_ns\": 96000, \"backward_kernels\": 48");
    assert_contains(f->text, "\"operator\": {\"kernels\": 1, \"gpu_ns\": 10000,");
    assert_contains(f->text,
                    "\"line\": 44, \"function\": \"main\", \"kernels\": 0, \"gpu_ns\": 0, \"backward_kernels\": "
                    "0, \"backward_gpu_ns\": 0, \"sync_ns\": 1000000}");
    assert_contains(f->text,
                    "\"origins\": [{\"operator\": \"aten::mm\", \"backward\": \"AddmmBackward0\", \"module\": "
                    "\"GPT.blocks.*.mlp.fc1\", \"file\": \"/home/me/gpt/model.py\", \"line\": 11, \"function\": "
                    "\"forward\", \"calls\": 48, \"total_ns\": 960000}");
    assert_int_equal(report->kernels.items->origins.count, WT_MAX_KERNEL_ORIGINS);
}

static void the_page_folds_numbered_siblings(void **state) {
    struct fixture *f = *state;
    write_training(f);
    report_of(f, NULL);
    page_of(f, (struct wt_page_options){80, 10, false});
    assert_contains(f->text, "288      * ×48 (Block)\n");
    assert_contains(f->text, "62.6%  1.44 ms   480 µs    960 µs       96          fc1 (Linear)\n");
    assert_contains(f->text, "2  (outside any module)\n");
    assert_contains(f->text, "gpt/model.py:11 in forward\n");
    assert_contains(f->text, "9.00 µs  data/model.py:7 in batch\n");
    assert_contains(f->text, "1.00 ms        -  train.py:44 in main\n");
    assert_contains(page_of(f, (struct wt_page_options){80, SIZE_MAX, false}), "6      47 (Block)\n");
    assert_lacks(f->text, "×48");
}

static void siblings_of_different_classes_stay_apart(void **state) {
    struct fixture *f = *state;
    begin_stream(f, 1, 10);
    now_ns = T0;
    for (int i = 0; i < 9; i++) {
        char path[64];
        snprintf(path, sizeof path, "Sequential.%d", i);
        layer(f, path, i == 8 ? "Softmax" : i % 2 ? "LayerNorm" : "Linear", 1, 1);
    }
    end_stream(f, now_ns, WT_ENDING_EXIT);
    report_of(f, NULL);
    assert_contains(page_of(f, (struct wt_page_options){80, 10, false}), "  * ×4 (Linear)\n");
    assert_contains(f->text, "  * ×4 (LayerNorm)\n");
    assert_contains(f->text, "  8 (Softmax)\n");
}

static void filters_take_all_inside_what_they_name(void **state) {
    static const struct {
        const char *module, *operator_name, *line;
        uint64_t us, launches;
    } cases[] = {
        {"blocks.1", NULL, NULL, 45, 6},       {"GPT", NULL, NULL, 2190, 290},
        {"blocks.*.fc2", NULL, NULL, 576, 96}, {NULL, "mm", NULL, 1364, 97},
        {NULL, "*Backward*", NULL, 1460, 145}, {NULL, NULL, "train.py:40", 2190, 290},
        {NULL, NULL, "data/model.py", 6, 0},   {"blocks.1", "aten::addmm", "model.py:12", 4, 1},
    };
    struct fixture *f = *state;
    write_training(f);
    struct wt_filter filter = WT_NO_FILTER;
    for (size_t i = 0; i < WT_COUNT(cases); i++) {
        filter.module = cases[i].module;
        filter.operator_name = cases[i].operator_name;
        filter.line = cases[i].line;
        assert_int_equal(report_of(f, &filter)->totals.gpu_ns, cases[i].us * WT_US);
        assert_int_equal(f->report->totals.launches, cases[i].launches);
        assert_int_equal(f->report->time.idle_ns, WT_ABSENT);
    }
    filter.line = "rain.py:40";
    assert_contains(try_report(f, &filter), "no line matches 'rain.py:40'; the recording has train.py:40, model.py:30");
    filter.module = "block";
    assert_contains(try_report(f, &filter), "no module matches 'block'; the recording has 'GPT.blocks.0'");
}

static void a_tape_without_origins_says_nothing_of_them(void **state) {
    struct fixture *f = *state;
    begin_stream(f, 1, 10);
    chain(f, 0, 0, "main", "/bin/program", 64);
    add_launch(f, "gemm", 0, T0, 1000);
    end_stream(f, T0 + 1000, WT_ENDING_EXIT);
    report_of(f, NULL);
    assert_lacks(json_of(f), "unattributed");
    assert_lacks(page_of(f, (struct wt_page_options){80, 10, false}), "outside any");
    struct wt_filter filter = WT_NO_FILTER;
    filter.operator_name = "main";
    assert_contains(try_report(f, &filter), "the recording has none, and `record --torch` adds them");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TAPE_TEST(a_chain_resolves_to_its_innermost_links), TAPE_TEST(each_view_adds_up_to_all_the_work),
        TAPE_TEST(the_page_folds_numbered_siblings),        TAPE_TEST(siblings_of_different_classes_stay_apart),
        TAPE_TEST(filters_take_all_inside_what_they_name),  TAPE_TEST(a_tape_without_origins_says_nothing_of_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
