from benchmark.recipe.yaml_files import Tally  # noqa: F401  # SHIM
