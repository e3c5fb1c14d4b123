"""Assertions on what a CUDA program does, and on its code. They need no pytest; `pytest_warptape` is the plugin."""

from ._cmake import CMakeBuild, Compiler, Target
from ._machine import Gpu, Machine, machine

__all__ = ["CMakeBuild", "Compiler", "Gpu", "Machine", "Target", "machine"]
