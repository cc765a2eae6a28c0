"""The manifest's types and format. The run time defines them, and the tool writes what it reads."""

from cubinet_runtime import FORMAT as FORMAT
from cubinet_runtime.manifest import *  # noqa: F403
