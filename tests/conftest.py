"""Makes the checkout importable under the collection's name, and keeps property tests seeded."""

import sys
import types
from pathlib import Path

import hypothesis

for name, folders in (
    ("ansible_collections", []),
    ("ansible_collections.npuops", []),
    ("ansible_collections.npuops.ascend", [str(Path(__file__).resolve().parent.parent)]),
):
    sys.modules[name] = types.ModuleType(name)
    sys.modules[name].__path__ = folders

hypothesis.settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(hypothesis.HealthCheck)
)
hypothesis.settings.load_profile("seeded")
