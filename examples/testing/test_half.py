"""Does half-precision code stay in FP16, or fall back to FP32?"""

from warptape.testing.sass import Architecture, arithmetic, convert, maximum, multiply, result_of


def through_f32(operation):
    widened = result_of(convert("f16", "f32"))
    return convert("f32", "f16", source=result_of(operation("f32", sources=(widened, ...))))


def test_a_half_factor_stays_in_f16(kernels):
    for kernel in kernels("scale_half"):
        multiply("f16").assert_one(kernel)
        (arithmetic("f32") | convert()).assert_none(kernel)


def test_a_float_factor_falls_back(kernels):
    for kernel in kernels("scale_float"):
        arithmetic("f16").assert_none(kernel)
        through_f32(multiply).assert_one(kernel)


def test_a_maximum_falls_back_only_where_the_gpu_has_none(kernels):
    for kernel in kernels("clamp_half"):
        if Architecture(kernel).has("f16 min/max"):
            maximum("f16").assert_one(kernel)
            arithmetic("f32").assert_none(kernel)
        else:
            through_f32(maximum).assert_one(kernel)
