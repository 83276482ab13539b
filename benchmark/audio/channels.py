from benchmark.audio.degradations import CHANNELS, telephone  # noqa: F401  # SHIM
