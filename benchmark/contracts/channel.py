"""A seeded degradation of audio."""

from typing import NamedTuple


class Channel(NamedTuple):
    """`name` is a built-in channel, or 'module:function' or 'file.py:function'.

    The function takes a 16 kHz wave and a NumPy generator, and returns a wave of the same length. Like
    a plugin, it is run afresh in each run unless it has a `version`.
    """

    name: str
    seed: int = 0
