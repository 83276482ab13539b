"""The recommended method: it needs no target labels and has nothing to tune."""

from .method import Auto

__all__ = ["Auto"]
