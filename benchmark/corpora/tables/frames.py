# SHIM
from benchmark.corpora.tables.save import is_frame, saved_frame  # noqa: F401
