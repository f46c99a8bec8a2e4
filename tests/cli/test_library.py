"""The installed libupsi and its Java binding, against real servers. upsi_test.cc has the cases without a server."""

import fcntl
import os
import re
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager

import pytest

from support.command import Upsi
from support.library import (
    EXAMPLES,
    build_with_pkg_config,
    functions_of_the_header,
    install_library,
    output_of,
    symbols_of,
)
from support.paths import CHECKOUT, DATA
from support.service import make_certificate, serving, write_lines

NUMBERS = [f"+49302312{number:04}" for number in range(3000)]
# In JNI's modified UTF-8, the emoji would have other bytes.
USERS = [*NUMBERS, "zoë", "😀", "?"]
A, B, ABSENT = NUMBERS[1], NUMBERS[2], "+12025550100"


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """It is moved after the installation, and its path has a space."""
    folder = tmp_path_factory.mktemp("library")
    return install_library(CHECKOUT / "build", folder / "first").rename(folder / "the prefix")


def build_with_cmake(source, prefix, folder):
    output_of("cmake", "-S", source, "-B", folder, "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}")
    output_of("cmake", "--build", folder)
    return folder


@pytest.fixture(scope="module")
def example(prefix):
    return build_with_cmake(EXAMPLES, prefix, prefix.parent / "example") / "discover"


@contextmanager
def server_in(folder, protocol, *options, users=USERS):
    write_lines(folder / "users.txt", users)
    with serving(Upsi(folder), protocol, "--server-set=users.txt", "--state=server", *options) as server:
        yield server


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    limits = ["--max-contacts=8", "--set=query_limit=4"]
    with server_in(tmp_path_factory.mktemp("server"), "oprf-ristretto255", *limits) as server:
        yield server.port


@pytest.fixture(scope="module")
def two_ports(tmp_path_factory):
    folder = tmp_path_factory.mktemp("servers")
    with (
        server_in(folder, "gc-aes", "--lookup=dpf") as first,
        serving(Upsi(folder), "gc-aes", "--lookup=dpf", "--state=second", "--follow", first.address) as second,
    ):
        yield first.port, second.port


def run(program, *arguments):
    return subprocess.run([program, *map(str, arguments)], capture_output=True, text=True)


def discover(program, *arguments):
    """The items that were found, and the number that were evaluated."""
    done = run(program, *arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines(), int(re.search(r"^evaluated: (\d+)", done.stderr, re.MULTILINE)[1])


def status_of(program, *arguments):
    done = run(program, *arguments)
    assert (done.returncode, done.stdout) == (1, "")
    return re.fullmatch(r"(UPSI_\w+): .+\n", done.stderr)[1]


def test_only_its_own_component_installs_the_library(prefix, tmp_path):
    assert {path.name for path in prefix.iterdir()} == {"include", "lib"}
    assert [path.name for path in (prefix / "include").iterdir()] == ["upsi.h"]
    output_of("cmake", "--install", CHECKOUT / "build", "--prefix", tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {"upsi_bench", "upsi_netem"}


def test_it_exports_the_header_and_nothing_else(prefix):
    library = prefix / "lib/libupsi.so"
    assert symbols_of(library, "--dynamic", "--defined-only") == {"UPSI_1", *functions_of_the_header()}
    assert "soname: [libupsi.so.1]" in output_of("readelf", "--dynamic", library, env=os.environ | {"LC_ALL": "C"})


@pytest.mark.parametrize(
    "pattern",
    [
        "^main$",
        "nlohmann",
        "Synthetic",
        "upsi::serve::",
        "^SSL_",
        "^(socket|connect|bind|listen)$",
        "^(signal|sigaction|getenv|exit|umask|std::cout)$",
    ],
)
def test_it_lacks_what_only_the_benchmark_needs(prefix, pattern):
    def matches(path):
        return [name for name in symbols_of(path) if re.search(pattern, name)]

    assert matches(CHECKOUT / "build/protocols/upsi-party")
    assert matches(prefix / "lib/libupsi.so") == []


def test_a_program_links_by_pkg_config(prefix, port, tmp_path):
    program = build_with_pkg_config("cc", prefix, tmp_path / "discover")
    assert discover(program, port, A, ABSENT, "😀") == ([A, "😀"], 3)


def test_duplicates_are_evaluated_once_and_no_items_are_fine(example, port):
    assert discover(example, port, B, ABSENT, A, B, "", ABSENT) == ([B, A, B], 4)
    assert discover(example, port) == ([], 0)


def test_state_saves_queries_and_outlasts_a_refusal(example, port, tmp_path):
    client = [example, "-s", tmp_path / "state", port]
    assert discover(*client, A, ABSENT) == ([A], 2)
    assert status_of(*client, *NUMBERS[:5]) == "UPSI_OVER_QUOTA"
    assert status_of(*client, *NUMBERS[:9]) == "UPSI_TOO_MANY_ITEMS"
    assert discover(*client, A, B, ABSENT) == ([A, B], 1)


def test_a_restored_backup_is_refused_until_its_discovery_is_removed(example, port, tmp_path):
    discover(example, "-s", tmp_path / "state", port, A)
    restored = shutil.copytree(tmp_path / "state", tmp_path / "restored")
    discover(example, "-s", tmp_path / "state", port, A, B)
    assert status_of(example, "-s", restored, port, A, B) == "UPSI_STALE_STATE"
    shutil.rmtree(restored / "discovery")
    assert discover(example, "-s", restored, port, A, B) == ([A, B], 2)
    assert status_of(example, "-s", restored, port, A, B, ABSENT) == "UPSI_OVER_QUOTA"


def test_a_pinned_protocol_is_the_only_one_taken(example, port, two_ports):
    protocol = re.search(r"protocol: (.+)", run(example, port).stderr)[1]
    assert discover(example, "-p", protocol, port, A) == ([A], 1)
    assert status_of(example, "-p", protocol, two_ports[0], A) == "UPSI_UNSAFE_PROTOCOL"


def test_a_lookup_with_two_servers_needs_both(example, two_ports):
    first, second = two_ports
    assert discover(example, "-2", second, first, ABSENT, B) == ([B], 2)
    assert status_of(example, first, B) == "UPSI_UNUSABLE"


def test_a_server_that_is_down_is_a_failure_of_the_transport(example):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        assert status_of(example, not_listening.getsockname()[1], A) == "UPSI_TRANSPORT_FAILED"


def test_a_folder_that_cannot_be_used_is_left_alone(example, port, tmp_path):
    foreign = write_lines(tmp_path / "identity", ["mine"])
    for folder in (foreign, tmp_path / "absent/state", tmp_path):
        assert status_of(example, "-s", folder, port, A) == "UPSI_UNUSABLE"
    assert (list(tmp_path.iterdir()), foreign.read_text()) == ([foreign], "mine\n")


def test_a_folder_is_held_by_one_call(example, port, tmp_path):
    held = os.open(tmp_path, os.O_RDONLY)
    fcntl.flock(held, fcntl.LOCK_EX)
    assert status_of(example, "-s", tmp_path, port, A) == "UPSI_FOLDER_IN_USE"
    os.close(held)
    assert discover(example, "-s", tmp_path, port, A) == ([A], 1)


@pytest.fixture(scope="module")
def java(prefix):
    """The start of a command that runs a class of the sample or of the checks."""
    folder = build_with_cmake(CHECKOUT / "java", prefix, prefix.parent / "java")
    output_of("cmake", "--install", folder, "--prefix", prefix)
    jar, classes = prefix / "share/java/upsi.jar", folder / "classes"
    sources = [*EXAMPLES.glob("*.java"), DATA / "library/BindingChecks.java"]
    output_of("javac", "--release", "8", "-cp", jar, "-d", classes, *sources)
    # -Xcheck:jni writes its warnings to standard output, all of which the tests compare.
    return ["java", "-Xcheck:jni", f"-Djava.library.path={prefix}/lib", "-cp", f"{jar}:{classes}"]


def test_java_has_every_status_of_the_header(prefix):
    in_c = re.findall(r"^  UPSI_(\w+) = [1-9]", (prefix / "include/upsi.h").read_text(), re.MULTILINE)
    in_java = re.findall(r"^    ([A-Z_]+),$", (CHECKOUT / "java/upsi/UpsiException.java").read_text(), re.MULTILINE)
    assert in_java == in_c != []


@pytest.mark.parametrize("check", ["text", "terms", "arguments", "exceptions", "threads"])
def test_the_java_binding(java, check, port, two_ports, tmp_path):
    output = output_of(*java, "BindingChecks", check, port, *two_ports, cwd=tmp_path)
    assert output == "passed\n"
    if check == "text":
        assert [os.fsencode(path.name) for path in tmp_path.iterdir()] == ["state-😀".encode()]


def test_the_contact_sync_follows_the_address_book_and_the_server(java, tmp_path):
    certificate, key = make_certificate(tmp_path, names="DNS:localhost")
    book = write_lines(tmp_path / "book.txt", [A, ABSENT])
    with server_in(tmp_path, "gc-aes", "--items=phone", "--cert", certificate, "--key", key, users=NUMBERS) as server:
        files = [tmp_path / "state", book]

        def command(host, authority):
            return [*java, "ContactSync", host, str(server.port), authority, *files]

        with subprocess.Popen(
            command("localhost", certificate), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        ) as app:

            def outcome():
                changes = []
                while (line := app.stdout.readline()).startswith(("added ", "removed ")):
                    changes.append(line.strip())
                counts = re.fullmatch(r"synced: (\d+) new contacts, (\d+) bytes received\n", line)
                assert counts, line
                return changes, int(counts[1]), int(counts[2])

            def sync():
                print(file=app.stdin, flush=True)
                return outcome()

            changes, evaluated, first_bytes = outcome()
            assert (changes, evaluated) == ([f"added {A}"], 2)
            write_lines(book, [A, ABSENT, B])
            assert sync()[:2] == ([f"added {B}"], 1)
            write_lines(tmp_path / "users.txt", [ABSENT, *NUMBERS[2:]])
            assert "Serving" in server.reload()
            changes, evaluated, update_bytes = sync()
            assert (changes, evaluated) == ([f"added {ABSENT}", f"removed {A}"], 0)
            assert update_bytes < first_bytes / 10
            assert (app.communicate()[0], app.returncode) == ("", 0)

        stranger, _ = make_certificate(tmp_path, stem="stranger")
        for host, authority, cause in [
            ("127.0.0.1", certificate, "alternative names"),
            ("localhost", stranger, "PKIX"),
        ]:
            output = output_of(*command(host, authority), input="")
            assert re.fullmatch(rf"failed: javax.net.ssl.SSLHandshakeException: .*{cause}.*\n", output)


def test_the_soak_run_survives_a_change_and_a_restart(prefix, tmp_path):
    (library,) = prefix.glob("lib*/**/libupsi.so")
    soak = Upsi(tmp_path, program=(sys.executable, CHECKOUT / "bench/soak/soak.py"))
    figures = soak(library, "--seconds=6", "--users=2^12").json
    assert (figures["wrong_results"], figures["evaluations_used_twice"]) == (0, 0)
    assert figures["evaluations_used"] > 0
    assert figures["outcomes"]["return: UPSI_OK"] > 0
