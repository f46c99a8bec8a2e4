"""The C example on the ARM64 libupsi, under qemu, against the native server."""

from pathlib import Path

import pytest

from support.library import build_with_pkg_config, functions_of_the_header, install_library, output_of, symbols_of
from support.paths import CHECKOUT
from support.service import serving, write_lines

COMPILER = "aarch64-linux-gnu-gcc"


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    return install_library(CHECKOUT / "build/arm64/cmake", tmp_path_factory.mktemp("library"))


def test_it_hides_the_libraries_that_it_contains_and_is_aligned_for_large_pages(prefix):
    library = prefix / "lib/libupsi.so"
    assert symbols_of(library, "--dynamic", "--defined-only") == {"UPSI_1", *functions_of_the_header()}
    rows = [line.split() for line in output_of("readelf", "-lW", library).splitlines() if line.strip()]
    assert min(int(row[-1], 16) for row in rows if row[0] == "LOAD") >= 16384


@pytest.mark.parametrize("protocol", ["oprf-ristretto255", "gc-aes"])
def test_a_client_with_state_follows_the_native_server(prefix, protocol, upsi, tmp_path):
    program = build_with_pkg_config(COMPILER, prefix, tmp_path / "discover")
    root = Path(output_of(COMPILER, "-print-file-name=ld-linux-aarch64.so.1").strip()).parents[1]
    users = write_lines(tmp_path / "users.txt", ["a", "b", "c"])
    with serving(upsi, protocol, "--server-set", users, "--state=server") as server:
        client = ["qemu-aarch64", "-cpu", "cortex-a53", "-L", root, program, "-s", tmp_path / "client", server.port]
        assert output_of(*client, "c", "d", "a").split() == ["c", "a"]
        write_lines(users, ["b", "c", "d"])
        assert "Serving" in server.reload()
        assert output_of(*client, "c", "d", "a", "b").split() == ["c", "d", "b"]
