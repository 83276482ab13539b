# SHIM
from benchmark.corpora.tables.save import write_manifest  # noqa: F401
