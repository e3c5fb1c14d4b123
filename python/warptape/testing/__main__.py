"""`python -m warptape.testing` prints the architectures of this machine's GPUs, for a build to compile for."""

import argparse
import sys

from ._machine import machine

if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m warptape.testing", description=__doc__)
    parser.add_argument("--numbers", action="store_true", help="print 90 and not sm_90, as CMake wants")
    parser.add_argument("--separator", default=";", help="between architectures; by default ;")
    options = parser.parse_args()
    if not machine().gpus:
        sys.exit(f"warptape: there is no GPU: {machine().problem}")
    capabilities = sorted({gpu.capability for gpu in machine().gpus})
    print(options.separator.join(str(number) if options.numbers else f"sm_{number}" for number in capabilities))
