from benchmark.audio.degradations import DEGRADATIONS as CHANNELS  # noqa: F401  # SHIM
from benchmark.audio.degradations import telephone  # noqa: F401
