# SHIM
from benchmark.corpora.readers.archive import fetch_archive, is_taken  # noqa: F401
