from benchmark.corpora.seen import is_named  # noqa: F401  # SHIM
