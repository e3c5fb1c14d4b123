/* Names on their way to a terminal: demangled, made harmless, and shortened. */
#include <stdlib.h>
#include <string.h>

#include "analysis/demangle.h"
#include "analysis/match.h"
#include "fixture.h"
#include "render/short_name.h"
#include "render/text.h"

static void expect(char *text, const char *expected) {
    assert_string_equal(text, expected);
    free(text);
}

static void only_cpp_symbols_are_demangled(void **state WT_UNUSED) {
    expect(wt_demangle("_Z5saxpyIfEvPT_"), "void saxpy<float>(float*)");
    expect(wt_demangle("f"), "f");
    expect(wt_demangle("_Z9short"), "_Z9short");
}

static void a_symbol_of_exponential_length_stays_mangled(void **state WT_UNUSED) {
    /* Each parameter is a pair of the one before. */
    char symbol[512] = "_Z1f1PIiiE";
    for (const char *digit = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *digit; digit++) {
        sprintf(symbol + strlen(symbol), "S_IS%c_S%c_E", *digit, *digit);
        if (*digit == '0') expect(wt_demangle(symbol), "f(P<int, int>, P<P<int, int>, P<int, int> >)");
    }
    expect(wt_demangle(symbol), symbol);
}

#define GELU                                                                                                           \
    "void at::native::vectorized_elementwise_kernel<8, at::native::GeluCUDAKernelImpl(at::TensorIteratorBase&, "       \
    "at::native::GeluType)::{lambda()#2}::operator()() const::{lambda()#4}::operator()() "                             \
    "const::{lambda(c10::BFloat16)#1}, std::array<char*, 2ul> >(int, std::array<char*, 2ul>)"

static void short_names_keep_what_tells_kernels_apart(void **state WT_UNUSED) {
    static const struct {
        const char *name;
        size_t width;
        const char *expected;
    } cases[] = {
        {GELU, 100, "vectorized_elementwise_kernel<8, GeluCUDAKernelImpl(BFloat16), array<char*, 2ul>>"},
        {GELU, 60, "vectorized_elementwise_kernel<GeluCUDAKernelImpl, BFloat16>"},
        {GELU, 50, "vectorized_elementwise_kernel<GeluCUDAKernelImpl>"},
        {GELU, 32, "vectorized_…<GeluCUDAKernelImpl>"},
        {"void at::native::reduce_kernel<512, 1, at::native::ReduceOp<float, at::native::MeanOps<float, float>, "
         "unsigned int, float, 4> >(int)",
         40, "reduce_kernel<MeanOps, float>"},
        {"void (anonymous namespace)::scan<(Mode)1, true>(int*) [clone .kd]", 40, "scan<1, true>"},
        {"solver::step(float*, int)", 40, "solver::step"},
        {"nvjet_sm90_tst_192x192_64x4_2x1_v_bz_coopB_bias_TNN", 28, "nvjet_sm90_tst_192…_bias_TNN"},
        {"_ZN7cutlass6KernelINS_4conv6kernel12ImplicitGemmILi128ENS_9GemmShapeILi32EEEEEEEvT_", 60,
         "cutlass::Kernel<ImplicitGemm, GemmShape>"},
        {"Memcpy HtoD (Pageable -> Device)", 40, "Memcpy HtoD (Pageable -> Device)"},
        {"(unknown)", 40, "(unknown)"},
    };
    for (size_t i = 0; i < WT_COUNT(cases); i++)
        expect(wt_short_name(cases[i].name, cases[i].width), cases[i].expected);
}

static void any_name_fits_any_width(void **state WT_UNUSED) {
    static const char *const pieces[] = {"<",      ">",     "(",     ")",  "::",        "{lambda(", "}",
                                         " const", "void ", "_Z",    "3",  "I",         "Li",       "Abc1",
                                         "S",      "漢字",  "[abi:", ", ", "e\xcc\x81", "x",        "::operator()"};
    for (int round = 0; round < 20000; round++) {
        char name[1024] = "", *end = name;
        for (uint64_t i = random_below(40); i > 0; i--) end = stpcpy(end, pieces[random_below(WT_COUNT(pieces))]);
        const size_t width = random_below(60);
        char *fitted = wt_short_name(name, width);
        assert_true(wt_text_width(fitted) <= width);
        expect(wt_text_clean(fitted), fitted);
        free(fitted);
        char *rival = strndup(name, wt_text_head(name, random_below(80)));
        fitted = wt_short_name_unlike(name, rival, width);
        assert_true(wt_text_width(fitted) <= width);
        expect(wt_text_clean(fitted), fitted);
        free(fitted);
        free(rival);
    }
}

static void cleaning_disarms_controls_and_bad_utf8(void **state WT_UNUSED) {
    expect(wt_text_clean("a\x1b[2J\n\x7f\xc2\x9b"), "a\\x1b[2J\\x0a\\x7f\\x9b");
    expect(wt_text_clean("\xe2\x80\xa8"), "\\u2028");
    expect(wt_text_clean("é漢😀"), "é漢😀");
    expect(wt_text_clean("\xff|\xc0\x80|\xed\xa0\x80|\xf4\x90\x80\x80|\xe2\x82"), "�|��|���|����|��");
    assert_int_equal(wt_text_width("e\xcc\x81漢😀"), 5);
}

static void scopes_are_known_by_the_words_of_their_names(void **state WT_UNUSED) {
    static const struct {
        const char *name;
        bool step, input;
    } cases[] = {
        {"ProfilerStep#3", true, false},
        {"timestep", true, false},
        {"train_iter", true, false},
        {"trainIteration", true, false},
        {"ITER 7", true, false},
        {"criterion", false, false},
        {"CRITERION", false, false},
        {"writer", false, false},
        {"Optimizer.step#SGD.step", false, false},
        {"IteratorGetNext", false, true},
        {"enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__", false, true},
        {"fetch_batch", false, true},
        {"getData", false, true},
        {"load_checkpoint", false, false},
        {"upload_metadata", false, false},
        {"batch 3", false, false},
    };
    for (size_t i = 0; i < WT_COUNT(cases); i++)
        if (wt_name_suggests_step(cases[i].name) != cases[i].step ||
            wt_name_suggests_input(cases[i].name) != cases[i].input)
            fail_msg("%s", cases[i].name);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_cpp_symbols_are_demangled),
        cmocka_unit_test(a_symbol_of_exponential_length_stays_mangled),
        cmocka_unit_test(short_names_keep_what_tells_kernels_apart),
        cmocka_unit_test(any_name_fits_any_width),
        cmocka_unit_test(cleaning_disarms_controls_and_bad_utf8),
        cmocka_unit_test(scopes_are_known_by_the_words_of_their_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
