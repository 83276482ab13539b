from benchmark.recipe.schema import READY_MADE, ModelSpec  # noqa: F401  # SHIM
