"""warptape's pytest plugin.

pytest loads it in every run, so it stands outside the package and imports that only for a test that asks. Each of its
fixtures, markers and options has warptape in its name.
"""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from warptape.testing import Cache, CMakeBuild, Gpu, Run


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("warptape").addoption
    add("--warptape-build", metavar="DIR", help="the CMake build directory of the warptape_cmake fixture")
    add("--warptape-config", metavar="NAME", help="its configuration, if it has several")
    add("--warptape-require-gpu", action="store_true", help="fail, and do not skip, tests that lack their GPU")
    add("--warptape-no-cache", action="store_true", help="record every run anew, and store none")
    parser.addini("warptape_build", "the default of --warptape-build, from the root directory")
    parser.addini("warptape_cache_dir", "where recorded runs are kept, from the root directory")
    parser.addini("warptape_cache_size", "how much they may take up, such as 500M")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "warptape_gpu(count=1, at_least=None): skip, with the reason, without such GPUs that can be traced"
    )


def _need_gpus(config: pytest.Config, *arguments: Any, **wanted: Any) -> None:
    __tracebackhide__ = True
    from warptape.testing import machine

    if (reason := machine().lacks(*arguments, **wanted)) is None:
        return
    if config.getoption("warptape_require_gpu"):
        pytest.fail(reason, pytrace=False)
    # As skipif does, this makes the summary name the test and not this file.
    raise pytest.skip.Exception(reason, _use_item_location=True)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item: pytest.Item) -> None:
    for marker in item.iter_markers("warptape_gpu"):
        _need_gpus(item.config, *marker.args, **marker.kwargs)


@pytest.fixture(scope="session")
def warptape_gpu(pytestconfig: pytest.Config) -> Gpu:
    """The first GPU. Without one that can be traced, the test is skipped."""
    from warptape.testing import machine

    _need_gpus(pytestconfig)
    return machine().gpus[0]


@pytest.fixture(scope="session")
def warptape_cmake(pytestconfig: pytest.Config) -> CMakeBuild:
    """The CMake build that --warptape-build, $CMAKE_BINARY_DIR or the setting warptape_build names."""
    from warptape.testing import CMakeBuild

    if given := pytestconfig.getoption("warptape_build") or os.environ.get("CMAKE_BINARY_DIR"):
        directory = pytestconfig.invocation_params.dir / given
    elif given := pytestconfig.getini("warptape_build"):
        directory = pytestconfig.rootpath / given
    else:
        pytest.fail("warptape_cmake needs a build directory: pass --warptape-build=DIR", pytrace=False)
    return CMakeBuild(directory, pytestconfig.getoption("warptape_config"))


@pytest.fixture(scope="session")
def warptape_cache(pytestconfig: pytest.Config) -> Cache | None:
    """The cache of warptape_run, or None with --warptape-no-cache."""
    from warptape.testing import Cache

    if pytestconfig.getoption("warptape_no_cache"):
        return None
    directory = pytestconfig.getini("warptape_cache_dir")
    size = pytestconfig.getini("warptape_cache_size")
    return Cache(pytestconfig.rootpath / os.path.expanduser(directory) if directory else None, size or None)


@pytest.fixture(scope="session")
def warptape_run(
    warptape_gpu: Gpu, warptape_cache: Cache | None, tmp_path_factory: pytest.TempPathFactory
) -> Callable[..., Run]:
    """warptape.testing.run, with the cache, and with recordings among pytest's temporary files. It needs a GPU."""
    from warptape.testing import run

    @functools.wraps(run)
    def run_here(*command: Any, **how: Any) -> Run:
        __tracebackhide__ = True
        if "directory" not in how:
            how["directory"] = tmp_path_factory.mktemp("warptape")
        return run(*command, **{"cache": warptape_cache, **how})

    return run_here
