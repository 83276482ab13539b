from benchmark.audio.fingerprint import near_pairs  # noqa: F401  # SHIM
