"""How a test starts another pytest, with the plugin loaded."""

import sys

PYTEST = [sys.executable, "-m", "pytest", "-p", "mock_computer", "-p", "no:cacheprovider"]
# Other installed plugins would take longer to load than these tests take to run.
ONLY_NAMED_PLUGINS = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
