from benchmark.recipe.strategies import TUNING, Sweep, describe_setting, settings_of  # noqa: F401  # SHIM
