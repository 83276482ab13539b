from .method import Auto

__all__ = ["Auto"]
