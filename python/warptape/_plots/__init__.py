"""The plots of a `Tape`. Importing this needs matplotlib."""

from .canvas import Canvas
from .resources import memory, utilization
from .timeline import timeline

__all__ = ["PLOTS", "Canvas"]

PLOTS = {"timeline": timeline, "memory": memory, "utilization": utilization}
