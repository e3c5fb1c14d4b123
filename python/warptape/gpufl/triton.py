"""Attributes Triton's kernels to the Python line that launched them."""

from ._frameworks import Attachment
from ._upload import import_trace

__all__ = ["attach", "detach", "import_trace", "profile"]

_attachment = Attachment(torch=False)
attach, detach, profile = _attachment.attach, _attachment.detach, _attachment.profile
