"""How the faults of a device are counted. tests/lab has the runs on phones."""

from collections import Counter
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from upsi_bench.measure.device_faults import RETRIES, TooManyFaults, retry_on_device_fault
from upsi_devices.attached import DeviceError

UNPLUGGED = DeviceError("unplugged")


@pytest.fixture
def device():
    guard = SimpleNamespace(diagnose=str)
    return SimpleNamespace(name="phone", faults=Counter(), guard=guard, await_ready=lambda: None)


def test_faults_of_work_that_succeeded_do_not_count_against_later_work_of_the_same_name(device):
    for build in range(RETRIES + 2):
        assert retry_on_device_fault(device, "loading a program", Mock(side_effect=[UNPLUGGED, build])) == build


def test_work_that_always_brings_the_device_down_is_given_up(device):
    action = Mock(side_effect=UNPLUGGED)
    with pytest.raises(TooManyFaults):
        retry_on_device_fault(device, "loading a program", action)
    assert action.call_count == RETRIES + 1
