"""Which phones may run at the same time. tests/lab has the runs themselves."""

from types import SimpleNamespace

import pytest

from upsi_bench.schedule.farm import lanes, needs
from upsi_bench.testbed.lab import Lab, LabHost

LAB = Lab(
    hosts={
        "low": LabHost(cores=[0, 1]),
        "high": LabHost(cores=[2, 3]),
        "middle": LabHost(cores=[1, 2]),
        "far": LabHost(ssh="far", cores=[0]),
        "farther": LabHost(ssh="farther", cores=[0]),
    }
)


def phone(server, bus, via="usb"):
    target = SimpleNamespace(host=LabHost().host, connection=via, facts=SimpleNamespace(emulated=False))
    return SimpleNamespace(server=server, attached=SimpleNamespace(usb_bus=bus), target=target)


@pytest.mark.parametrize(
    ("phones", "sizes"),
    [
        ([phone(None, "1"), phone(None, "2")], [2]),
        ([phone("low", "1"), phone("high", "2")], [1, 1]),
        ([phone("low", "1"), phone("high", "1")], [2]),
        ([phone("low", "1", "wifi"), phone("high", "2")], [1, 1]),
        ([phone("low", "1", "wifi"), phone("high", "2", "wifi")], [2]),
        ([phone("low", "1", "wifi"), phone("high", None)], [2]),
        ([phone("low", "1"), phone("high", "2"), phone("middle", "3")], [3]),
        ([phone("low", "1"), phone("far", "2")], [1, 1]),
        ([phone("far", "1"), phone("farther", "2")], [2]),
    ],
)
def test_phones_that_share_a_core_or_a_link_take_turns(phones, sizes):
    assert list(map(len, lanes(phones, lambda each: needs(each, "low", LAB)))) == sizes
