"""The other tests rely on the test host being a machine apart."""

from pathlib import Path

from support.ssh_host import ROOT_ID, SshHost


def test_its_root_is_unprivileged_here(lab_host: SshHost) -> None:
    lab_host.run("sudo", "touch", "/made-by-root")
    assert (lab_host.root / "made-by-root").stat().st_uid == ROOT_ID


def test_it_shares_no_namespace_with_this_machine(lab_host: SshHost) -> None:
    for kind in ("user", "net", "mnt", "pid", "ipc", "uts"):
        link = Path("/proc/self/ns", kind)
        assert lab_host.run("readlink", str(link)).strip() != str(link.readlink())


def test_its_sysfs_is_read_only(lab_host: SshHost) -> None:
    assert lab_host.run("findmnt", "--noheadings", "--output=OPTIONS", "/sys").startswith("ro,")


def test_its_only_route_is_the_veth_pair(lab_host: SshHost) -> None:
    (route,) = lab_host.run("ip", "-4", "route").splitlines()
    assert f"/24 dev {lab_host.interface} " in route
