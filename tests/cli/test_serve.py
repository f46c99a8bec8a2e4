"""`upsi serve` and `upsi discover`. The limits and the proof of a name are tested in protocols/serve."""

import hashlib
import os
import shutil
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import pytest

from support.service import make_certificate, serving, write_lines
from upsi_bench.parties.catalogue import Catalogue
from upsi_bench.testbed.options import TestbedOptions

BOOKS = Path(__file__).parents[1] / "data" / "books"
USERS = [f"+4915123{n:06}" for n in range(0, 60, 2)]
CONTACTS = [f"+4915123{n:06}" for n in (9, 4, 101, 2)]
MATCHES = [CONTACTS[1], CONTACTS[3]]
FAST = "oprf-ristretto255"


def servable():
    parts = Catalogue(TestbedOptions()).native.parts()
    keyed = [part for part in parts if part.axis == "oprf" and {"server-key", "stored-state"} & set(part.offers)]
    lookups = [part for part in parts if part.axis == "lookup" and not part.default and "public-prf" not in part.needs]
    return [
        *(pytest.param([part.name], 1, id=part.name) for part in keyed if "public-prf" not in part.offers),
        *(pytest.param([FAST, "--lookup", p.name], 1 + ("two-servers" in p.offers), id=p.name) for p in lookups),
    ]


@pytest.fixture(autouse=True)
def files(tmp_path):
    write_lines(tmp_path / "users.txt", USERS)
    write_lines(tmp_path / "contacts.txt", CONTACTS)


def server(upsi, *arguments, **options):
    return serving(upsi, *(arguments or [FAST]), "--server-set", "users.txt", "--state", "server", **options)


def discover(upsi, address, *arguments, contacts="contacts.txt", code=0):
    """The matches, or the error."""
    command = ["discover", address, "--client-set", contacts, "--matches", "matches.txt", *arguments]
    done = replace(upsi, in_process=True)(*command, code=code)
    return done.stderr if code else (upsi.folder / "matches.txt").read_text().split()


@pytest.mark.parametrize(("protocol", "servers"), servable())
def test_every_protocol_serves_new_and_returning_clients_through_a_change(upsi, tmp_path, protocol, servers):
    with ExitStack() as stack:
        first = stack.enter_context(server(upsi, *protocol))
        arguments = ["--state", "client"]
        if servers == 2:
            second = stack.enter_context(serving(upsi, *protocol, "--follow", first.address, "--state", "second"))
            assert "--second-server" in discover(upsi, first.address, code=2)
            arguments += ["--second-server", second.address]
        if "filter-server" in protocol:  # A user who expects PIR must not get it on the server's word.
            assert "shows the client's PRF values" in discover(upsi, first.address, *arguments, code=1)
            arguments += ["--protocol", upsi.json("discover", first.address, "--terms")["protocol"]]
        assert discover(upsi, first.address, *arguments) == MATCHES
        write_lines(tmp_path / "users.txt", [*USERS[2:], CONTACTS[0]])
        assert "1 added, 2 removed" in first.reload()
        assert discover(upsi, first.address, *arguments) == CONTACTS[:2]


def test_an_address_book_over_tls_gives_what_a_run_gives(upsi, tmp_path):
    phone = ["--items", "phone", "--region", "DE"]
    shutil.copy(BOOKS / "registered.txt", tmp_path / "users.txt")
    upsi("run", FAST, "--server-set", "users.txt", "--client-set", BOOKS / "phone.vcf", "--matches", "run.txt", *phone)
    expected = (tmp_path / "run.txt").read_text().split()
    assert expected
    certificate, key = make_certificate(tmp_path)
    with server(upsi, FAST, "--cert", certificate, "--key", key, *phone, listen="localhost:0") as served:
        book = {"contacts": BOOKS / "phone.vcf"}
        assert discover(upsi, served.address, "--ca", certificate, "--region", "DE", **book) == expected
        assert "phone numbers" in discover(upsi, served.address, "--ca", certificate, "--items", "text", code=2)
        other = make_certificate(tmp_path, stem="other")[0]
        assert "not trusted" in discover(upsi, served.address, "--ca", other, code=1)
        assert "TLS" in discover(upsi, served.address, code=1)


def test_state_and_quota_outlive_kill_9(upsi, tmp_path):
    protocol = ["gc-lowmc", "--set", "precomputed=8", "--set", "query_limit=5"]
    with server(upsi, *protocol) as served:
        assert discover(upsi, served.address, "--state", "client") == MATCHES
        party = served.party_pid
        served.process.kill()
        served.process.wait()
        while Path(f"/proc/{party}/fd/0").exists():
            time.sleep(0.01)
    write_lines(tmp_path / "contacts.txt", [*CONTACTS, USERS[9]])
    with server(upsi, *protocol, listen=served.address):
        command = ["discover", served.address, "--client-set", "contacts.txt", "--matches", "m", "--state", "client"]
        result = upsi.json(*command)
        assert (result["matches"], result["evaluated"]) == (3, 1)
        assert result["received"] < 4096  # Neither circuits nor the filter.
        write_lines(tmp_path / "contacts.txt", [USERS[10]])
        assert "0 left of its query limit of 5" in upsi(*command, code=1).stderr


def test_a_bad_file_changes_nothing_and_the_list_of_clients_is_read_again(upsi, tmp_path):
    write_lines(tmp_path / "admitted.txt", ["# nobody yet"])
    with server(upsi, FAST, "--admit", "admitted.txt") as served:
        name = upsi.json("discover", served.address, "--terms", "--state", "client")["name"]
        assert f"does not admit the client {name}" in discover(upsi, served.address, "--state", "client", code=1)
        write_lines(tmp_path / "admitted.txt", [f" {name.upper()}  # a comment"])
        assert "0 added" in served.reload()
        (tmp_path / "users.txt").write_bytes(b"\x1f\x8b\x08")
        assert "has not changed: users.txt" in served.reload()
        (tmp_path / "users.txt").write_bytes(b"")
        assert "has not changed: the set's file has no items" in served.reload()
        assert discover(upsi, served.address, "--state", "client") == MATCHES
        write_lines(tmp_path / "admitted.txt", [])
        assert "has not changed" in served.reload()
        assert "does not admit" in discover(upsi, served.address, "--state", "client", code=1)


def test_a_set_may_be_split_into_regions(upsi):
    with server(upsi, FAST, "--set", f"regions=some:{USERS[1]}") as served:
        assert discover(upsi, served.address, "--state", "client") == MATCHES


def test_clients_are_served_beside_stalled_and_malformed_ones(upsi):
    with server(upsi) as served, ExitStack() as stack:
        for garbage in (b"", b"\x10", b"GET / HTTP/1.1\r\n\r\n", os.urandom(4096)):
            stack.enter_context(socket.create_connection(("127.0.0.1", served.port))).sendall(garbage)
        command = ["discover", served.address, "--client-set", "contacts.txt", "--matches", "-", "--state"]
        with ThreadPoolExecutor() as pool:
            assert [done.stdout.split() for done in pool.map(lambda name: upsi(*command, name), "abc")] == [MATCHES] * 3


@contextmanager
def capturing(port):
    """A relay to that port of loopback: its address, and all bytes that pass."""
    captured = bytearray()

    def copy(source, sink):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                captured.extend(data)
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    def relay():
        with suppress(OSError), ExitStack() as stack:
            while True:
                ends = [listener.accept()[0], socket.create_connection(("127.0.0.1", port))]
                for pair in ([*map(stack.enter_context, ends)], ends[::-1]):
                    threading.Thread(target=copy, args=pair, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=relay, daemon=True).start()
        yield f"127.0.0.1:{listener.getsockname()[1]}", captured
        listener.shutdown(socket.SHUT_RDWR)


def memory_of(pid):
    """All that the process can write to."""
    dump = bytearray()
    with Path(f"/proc/{pid}/mem").open("rb") as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            if line.split()[1].startswith("rw"):
                start, end = (int(address, 16) for address in line.split()[0].split("-"))
                dump += os.pread(memory.fileno(), end - start, start)
    return bytes(dump)


def forms_of(contact):
    digest = hashlib.sha256(contact.encode()).digest()[:15]
    return [contact[1:].encode(), digest, digest.hex().encode()]


@pytest.mark.parametrize("protocol", [["gc-lowmc"], [FAST, "--lookup", "rlwe"]])
def test_no_contact_outside_the_set_reaches_the_server(upsi, tmp_path, protocol):
    # Without TLS, so that the capture shows what the server gets.
    with server(upsi, *protocol) as served, capturing(served.port) as (address, captured):
        assert discover(upsi, address, "--state", "client") == MATCHES
        seen = {"capture": captured, "memory": memory_of(served.party_pid) + memory_of(served.process.pid)}
        served.process.terminate()
        seen["log"] = "".join(served.process.communicate()).encode()
    seen["state"] = b"".join(path.read_bytes() for path in (tmp_path / "server").rglob("*") if path.is_file())
    for contact in set(CONTACTS) - set(USERS):
        assert [place for place, data in seen.items() for form in forms_of(contact) if form in data] == []
    # The search does find what is there.
    assert b"upsiserv" in captured
    assert b"psi.query_limit=0" in seen["memory"]
    assert forms_of(USERS[0])[1] in seen["state"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([FAST, "--listen", "0.0.0.0:0"], "only on loopback"),
        ([FAST, "--listen", "7000"], "is not an address"),
        ([FAST, "--cert", "users.txt"], "go together"),
        ([FAST, "--cert", "users.txt", "--key", "users.txt"], "holds no certificate"),
        ([FAST, "--state", "."], "which upsi did not write"),
        ([FAST, "--admit", "users.txt"], "line 1: a client's name"),
        ([FAST, "--set", "update_method=waterfall"], "leave out psi.updates and psi.update_method"),
        ([FAST, "--max-connections", "0"], "from 1 to"),
        (["naive-hash"], "does not hide the client's items"),
        (["pir-psi"], "has no key of the server's"),
        (["openmined-psi"], "external party"),
    ],
)
def test_what_cannot_be_served_is_refused(upsi, arguments, message):
    usual = ["--server-set", "users.txt", "--state", "server", "--listen", "127.0.0.1:0"]
    assert message in replace(upsi, in_process=True)("serve", *usual, *arguments, code=2).stderr


def test_a_folder_serves_one_server_at_a_time(upsi):
    with server(upsi):
        upsi("serve", FAST, "--server-set", "users.txt", "--state", "server", "--listen", "127.0.0.1:0", code=3)
