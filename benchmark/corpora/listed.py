# SHIM
from benchmark.corpora.load import listed_clips  # noqa: F401
from benchmark.corpora.tables.formats import is_table  # noqa: F401
