"""Live plots of what the normalizers in a PyTorch model do, a diagnosis of its test mode, and a way to change them."""

from .conversion import convert
from .diagnosis import diagnose
from .normalizers import register
from .report import Report
from .scope import Scope, watch

__all__ = ["Report", "Scope", "convert", "diagnose", "register", "watch"]
