"""Route the launches of the processes that a test starts, too."""

import os

if "CUBINET_CONFORMANCE_TEST" in os.environ:
    from conformance import routing

    routing.install()
