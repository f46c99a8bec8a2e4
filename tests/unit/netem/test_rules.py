"""What can be checked of the tc and packet shapers without privileges. tests/lab has the rest."""

import json
import os
import signal
from ipaddress import IPv4Address, IPv4Network

import pytest

from upsi_devices.target import Address
from upsi_netem import tc_rules
from upsi_netem.namespace import free_addresses
from upsi_netem.profiles import LinkProfile, parse_link
from upsi_netem.shaper import ShaperError
from upsi_netem.shell import uninterrupted

SERVER = Address("192.0.2.7", 0x1234)


def test_addresses_avoid_the_routes():
    for address in free_addresses(["default", "0.0.0.0/1", "198.18.0.0/15", "100.64.0.0/11", "192.0.2.7"]):
        assert IPv4Address(address) in IPv4Network("100.96.0.0/11")
    with pytest.raises(ShaperError, match="no addresses free"):
        free_addresses(["198.0.0.0/8", "100.0.0.0/8", "10.0.0.0/8"])


def test_queue_and_burst_grow_with_the_link():
    rule = tc_rules.rule_for(parse_link("kales19-wifi"), "down", mtu=1500)
    assert rule.limit_packets * 1460 > 2 * 230e6 / 8 * 0.070
    assert rule.burst_bytes == pytest.approx(rule.kbit * 1000 / 8 * 0.01, abs=10)
    assert rule.kbit == int(230_000 * 1514 / 1460)


def test_tcconfig_writes_a_filter_for_the_server_alone():
    rule = tc_rules.rule_for(LinkProfile("rough", 20, 5, 40, jitter_ms=2, loss_percent=0.5), "up", mtu=1500)
    lines = [" ".join(command) for command in tc_rules.commands_for(rule, "eth1", SERVER, ifb="upsi-ifb3")]
    assert "tc qdisc add dev eth1 ingress" in lines
    assert any("netem loss 0.500000% delay 20.0ms 2.0ms" in line for line in lines)
    assert lines[-1].startswith("tc filter add dev upsi-ifb3 ")
    assert "match ip dst 192.0.2.7/32" in lines[-1]
    assert "match ip dport 4660 " in lines[-1]


def test_rules_that_are_only_half_there_are_noticed():
    rule = tc_rules.rule_for(parse_link("lte"), "down", mtu=1500)
    htb = {"kind": "htb", "handle": "1a0e:"}
    netem = {"kind": "netem", "parent": "1a0e:2", "options": {"limit": 1000, "delay": {"delay": 0.02465}}}
    text = f"\nclass htb 1a0e:2 root leaf 2d12: prio 0 rate {rule.kbit}Kbit ceil {rule.kbit}Kbit"
    assert tc_rules.differences(rule, SERVER, json.dumps([htb]) + text) == ["there is no netem qdisc"]
    assert tc_rules.differences(rule, SERVER, json.dumps([htb, netem]) + text) == [
        f"the queue in packets is 1000, not {rule.limit_packets}",
        "no filter sends port 4660 through netem",
    ]


def test_ctrl_c_waits_until_the_rules_are_whole():
    steps = []

    @uninterrupted()
    def change_rules():
        os.kill(os.getpid(), signal.SIGINT)
        steps.append("done")

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            change_rules()
    finally:
        signal.signal(signal.SIGINT, before)
    assert steps == ["done"]
