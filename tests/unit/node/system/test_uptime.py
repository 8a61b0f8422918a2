import time

from ansible_collections.npuops.ascend.plugins.module_utils._system import boot


def test_the_uptime_is_known_to_a_python_that_was_built_without_the_name_of_its_clock(monkeypatch):
    monkeypatch.delattr(time, "CLOCK_BOOTTIME", raising=False)
    monkeypatch.setattr(time, "clock_gettime", {7: 12.5}.get)
    assert boot.uptime() == 12.5
