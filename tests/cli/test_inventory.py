import json

import pytest

LAB = """
[hosts.big]
ssh = "me@big.example"
docker = true
quiet = true

[hosts.router]
ssh = "ssh://admin@router.example:2222"
interface = "eth1"

[hosts.desk]

[phones.pixel]
serial = "A1"
"""


def test_the_inventory_follows_the_lab_file(upsi, tmp_path, monkeypatch):
    monkeypatch.delenv("UPSI_SSH_CONFIG", raising=False)
    (tmp_path / "lab.toml").write_text(LAB)
    everything = json.loads(upsi("inventory", "--lab", "lab.toml").stdout)["all"]
    assert everything["hosts"] == {
        "big": {"ansible_host": "big.example", "ansible_user": "me", "quiet_enabled": True},
        "router": {
            "ansible_host": "router.example",
            "ansible_user": "admin",
            "ansible_port": 2222,
            "quiet_enabled": False,
        },
        "desk": {"ansible_connection": "local", "quiet_enabled": False},
    }
    groups = {name: list(group["hosts"]) for name, group in everything["children"].items()}
    assert groups == {"server_hosts": ["big"], "link_hosts": ["router"], "phone_hosts": ["desk"]}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "at least one host"),
        ("[hosts.all]", "hosts.all"),
        ('[hosts.a]\nssh = "ssh://a:b"', "not an ssh destination"),
    ],
)
def test_a_lab_that_ansible_cannot_take_is_refused(upsi, tmp_path, text, cause):
    (tmp_path / "lab.toml").write_text(text)
    assert cause in upsi("inventory", "--lab", "lab.toml", code=2).stderr
