# SHIM
from benchmark.corpora.tables.columns import OUTPUT_KEYS, output_names  # noqa: F401
from benchmark.corpora.tables.names import clear_of  # noqa: F401
