"""Figures that a notebook shows exactly once. Importing this needs matplotlib."""

import matplotlib
import matplotlib.figure
from matplotlib import pyplot


def is_inline() -> bool:
    return "inline" in matplotlib.get_backend()


class Figure(matplotlib.figure.Figure):
    """A notebook shows a cell's value, and then each figure that is still open. So being shown closes this one."""

    def _repr_mimebundle_(self, **_: object) -> None:
        if is_inline():
            pyplot.close(self)
