"""Does an atomic whose result is unused become a reduction, which the thread need not wait for?"""

from warptape.testing.sass import atomic, reduction, result_of, store


def test_an_unused_result_gives_a_reduction(kernels):
    for kernel in kernels("count"):
        reduction("add", "s32", scope="device").assert_one(kernel)  # RED, or from sm_90 REDG
        atomic().assert_none(kernel)


def test_a_used_result_needs_an_atomic(kernels):
    for kernel in kernels("count_and_rank"):
        reduction().assert_none(kernel)
        store(value=result_of(atomic("add", "s32"))).assert_one(kernel)
