"""Attributes PyTorch's kernels to their operator, module and Python line, backward pass included."""

from typing import TypeVar

from ._frameworks import Attachment
from ._upload import import_trace

__all__ = ["attach", "detach", "import_trace", "profile", "watch"]

_Model = TypeVar("_Model")
_attachment = Attachment(torch=True)
attach, detach, profile = _attachment.attach, _attachment.detach, _attachment.profile


def watch(model: _Model) -> _Model:
    """Attaches, and returns the model as it is."""
    attach()
    return model
