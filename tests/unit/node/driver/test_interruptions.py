"""Wherever a first install is killed, the next run finishes it."""

import itertools
import os
from pathlib import Path

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._driver import driver_state
from support.driver_node import HCCN_CONF, VERSION, DriverNode
from support.package_files import driver, firmware
from support.temporary_root import write

ADDRESSES = "netmask_0=255.255.255.0\n"
FLASH = {"npu_driver_firmware_version": "7.7.0"}


def is_killed_and_then_finished(node, mode, step):
    node.offer(driver(VERSION), firmware("7.7.0"))
    node.offer_bundle()
    write(HCCN_CONF, ADDRESSES)
    if not node.is_killed_in(lambda: node.converge(npu_driver_mode=mode, **FLASH), step):
        return False
    node.converge(npu_driver_mode=mode, **FLASH)
    assert driver_state.read().reboot_pending, step
    node.boot()
    assert (node.troubles(**FLASH), driver_state.read().mode) == ({}, mode), step
    assert (Path(HCCN_CONF).read_text(), os.listdir("/uploads")) == (ADDRESSES, []), step
    return True


@pytest.mark.parametrize("mode", ["os_managed", "precompiled"])
def test_an_install_that_is_killed_between_any_two_writes_is_finished_by_the_next_run(tmp_path, mode):
    for step in itertools.count():
        with pytest.MonkeyPatch.context() as patches:
            if not is_killed_and_then_finished(DriverNode(patches, tmp_path / str(step)), mode, step):
                break
    assert step > 5
