import pytest
import warptape

# Needed only where warptape was not installed with pip.
pytest_plugins = ["pytest_warptape"]


@pytest.fixture(scope="session")
def kernels(warptape_cmake):
    """`kernels(name)` is that kernel of kernels.cu, once for each architecture."""
    binary = warptape.inspect(warptape_cmake["kernels"])
    binary.sass()  # All at once is faster than one by one.
    return lambda name: [binary.kernel(name, arch=arch) for arch in binary.arches]
