# Needed only where warptape was not installed with pip.
pytest_plugins = ["pytest_warptape"]
