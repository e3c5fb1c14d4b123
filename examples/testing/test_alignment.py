"""Does aligning a struct to its 16 bytes give 128-bit loads and stores?"""

from warptape.testing.sass import load, result_of, store


def test_an_aligned_pixel_moves_in_one_piece(kernels):
    for kernel in kernels("copy_aligned"):
        load().assert_one(kernel)
        store(bits=128, value=result_of(load(bits=128))).assert_one(kernel)


def test_a_plain_pixel_moves_in_four(kernels):
    for kernel in kernels("copy_plain"):
        load(bits=128).assert_none(kernel)
        store(bits=32, value=result_of(load(bits=32))).assert_count(kernel, 4)
