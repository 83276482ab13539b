# SHIM
from benchmark.corpora.tables.names import class_name, is_emotion  # noqa: F401
