"""The build on demand: the real scripts and cross compiler, mostly on a program of one line."""

import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.paths import CHECKOUT
from upsi_bench.base.errors import RunError, UsageError
from upsi_bench.testbed.programs import build_arm64

SYSROOT = CHECKOUT / "build" / "arm64" / "sysroot"


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.setenv("UPSI_ARM64_SYSROOT", str(SYSROOT))
    monkeypatch.delenv("UPSI_ARM64_TOOLCHAIN", raising=False)
    source = tmp_path / "the source"
    for folder in ("cmake", "scripts"):
        shutil.copytree(CHECKOUT / folder, source / folder)
    (source / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.22)\nproject(one CXX)\nadd_executable(upsi-party main.cc)\n"
        "set_target_properties(upsi-party PROPERTIES RUNTIME_OUTPUT_DIRECTORY protocols)\n"
    )
    returning(source, "7")
    return source


def returning(source, code):
    (source / "main.cc").write_text(f"int main() {{ return {code}; }}\n")


def exit_code(program):
    return subprocess.run(["qemu-aarch64", program]).returncode


def test_runs_that_ask_at_once_share_one_build(source, tmp_path, capsys):
    with ThreadPoolExecutor() as pool:
        programs = list(pool.map(lambda _: build_arm64(source, tmp_path / "out"), range(3)))
    assert [exit_code(program) for program in programs] == [7, 7, 7]
    assert capsys.readouterr().err.count("Building the ARM64 client") == 1


def test_a_change_is_built_and_a_broken_one_is_an_error(source, tmp_path):
    program = build_arm64(source, tmp_path / "out")
    old = program.read_bytes()
    with program.open("rb") as being_pushed:
        returning(source, "8")
        assert exit_code(build_arm64(source, tmp_path / "out")) == 8
        assert being_pushed.read() == old
    returning(source, "undeclared_name")
    with pytest.raises(RunError, match=r"(?s)did not build.*undeclared_name"):
        build_arm64(source, tmp_path / "out")


def test_another_toolchain_is_taken_and_told_the_abi(source, tmp_path, monkeypatch):
    build_arm64(source, tmp_path / "out")
    toolchain = tmp_path / "android.toolchain.cmake"
    toolchain.write_text(
        "set(CMAKE_SYSTEM_NAME Linux)\nset(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)\n"
        "if(ANDROID_ABI STREQUAL arm64-v8a)\nset(CMAKE_CXX_FLAGS_INIT -DCODE=9)\nendif()\n"
    )
    monkeypatch.setenv("UPSI_ARM64_TOOLCHAIN", str(toolchain))
    returning(source, "CODE")
    assert exit_code(build_arm64(source, tmp_path / "out")) == 9


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"UPSI_ARM64_TOOLCHAIN": "absent.cmake"}, "UPSI_ARM64_TOOLCHAIN is not a file: absent.cmake"),
        ({"UPSI_ARM64_TOOLCHAIN": __file__, "UPSI_ARM64_SYSROOT": ""}, "needs UPSI_ARM64_SYSROOT"),
        ({"UPSI_ARM64_SYSROOT": "absent"}, "UPSI_ARM64_SYSROOT has no usr/include: absent"),
    ],
)
def test_a_wrong_setting_is_named(source, tmp_path, monkeypatch, settings, message):
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(UsageError, match=message):
        build_arm64(source, tmp_path / "out")


def test_a_missing_compiler_comes_with_its_package(source, tmp_path, monkeypatch):
    for tool in ("sh", "dirname", "realpath", "mkdir", "flock", "cmake", "ninja", "pkg-config"):
        (tmp_path / tool).symlink_to(shutil.which(tool))
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(UsageError, match=r"apt-get install g\+\+-aarch64-linux-gnu$"):
        build_arm64(source, tmp_path / "out")


def test_what_a_wheel_carries_is_enough_for_the_party(tmp_path):
    def run(*command):
        return subprocess.run(command, cwd=tmp_path, check=True, stdout=subprocess.PIPE, text=True).stdout

    def steps(source, folder):
        toolchain = ["--toolchain", source / "cmake" / "arm64.cmake", f"-DUPSI_ARM64_SYSROOT={SYSROOT}"]
        run("cmake", "-S", source, "-B", folder, "-G", "Ninja", "-DUPSI_PARTY_ONLY=ON", "-DSKBUILD=2", *toolchain)
        return run("ninja", "-C", folder, "-t", "commands", "upsi-party").count("\n")

    from_checkout = steps(CHECKOUT, "checkout")
    run("cmake", "--install", "checkout", "--component", "source", "--prefix", "wheel")
    carried = tmp_path / "wheel" / "upsi_bench" / "source"
    assert steps(carried, "carried") == from_checkout
    headers = {path.relative_to(CHECKOUT) for path in CHECKOUT.glob("protocols/*/*.h") if "testing" not in path.parts}
    assert all((carried / path).is_file() for path in [*headers, "scripts/build-arm64"])
