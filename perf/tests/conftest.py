from tests.conftest import store_folder  # noqa: F401
