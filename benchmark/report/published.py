from benchmark.report.paper import published_table  # noqa: F401  # SHIM
