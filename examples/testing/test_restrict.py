"""Does `__restrict__` give read-only loads, and spare the repeated ones?"""

from warptape.testing.sass import load, sequence, store


def test_restrict_loads_each_input_once_and_read_only(kernels):
    for kernel in kernels("sums_restrict"):
        load().assert_count(kernel, 2)
        load().assert_all(kernel, load(read_only=True))


def test_without_it_the_inputs_are_loaded_again_after_the_first_store(kernels):
    for kernel in kernels("sums_plain"):
        load(read_only=True).assert_none(kernel)
        sequence(load(), load(), store(), load(), load(), store(), gaps=True).assert_one(kernel)
