"""The set-up of a build: which packages are installed, and what the caches of the compiler and of clang-tidy skip."""

import json
import os
import shutil
import subprocess
import time

import pytest

from support.paths import CHECKOUT

TIDY = "clang-tidy-22"


def write(folder, files):
    """ccache does not store a result whose inputs are less than a second old."""
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    time.sleep(1.1)


@pytest.mark.parametrize(
    ("libraries", "installs"),
    [("-lcrypto -lz", ["g++"]), ("-lcrypto -l:libjitterentropy.a -lz", ["g++", "libjitterentropy3-dev"])],
)
def test_only_the_packages_that_this_release_lacks_are_installed(tmp_path, libraries, installs):
    stand_ins = {
        "dpkg-query": "echo 'installed libssl-dev, ,'; echo 'config-files g++, ,'; echo 'installed g++-14, ,';"
        "echo 'installed libprotobuf32t64, libprotobuf32 (= 3.21.12),'",
        "apt-get": 'if [ "$1" = install ]; then echo "$@"; fi',
        "pkg-config": f"echo {libraries}",
        "id": "echo 0",
    }
    for name, script in stand_ins.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    command = [CHECKOUT / "scripts/install-packages", "g++", "libssl-dev", "libprotobuf32"]
    output = subprocess.check_output(command, env={"PATH": f"{tmp_path}:{os.defpath}"}, text=True)
    assert [line.partition("Timeout=300 ")[2] for line in output.splitlines()] == installs


@pytest.mark.skipif(not shutil.which("ccache"), reason="ccache is not installed")
def test_a_checkout_in_another_folder_hits_the_compiler_cache_until_a_precompiled_header_changes(tmp_path):
    environment = {"PATH": os.environ["PATH"], "CCACHE_DIR": str(tmp_path / "cache")}
    project = """
        cmake_minimum_required(VERSION 3.22)
        project(small LANGUAGES CXX)
        include(cmake/ccache.cmake)
        add_executable(small main.cc)
        target_include_directories(small PRIVATE .)
        target_precompile_headers(small PRIVATE <answer.h>)
    """

    def run(*command):
        return subprocess.check_output(command, env=environment, text=True)

    def answer_and_hits(name, answer):
        source, build = tmp_path / name, tmp_path / name / "build"
        files = {"CMakeLists.txt": project, "cmake/ccache.cmake": (CHECKOUT / "cmake/ccache.cmake").read_text()}
        files["answer.h"] = f"constexpr int kAnswer = {answer};\n"
        write(source, files | {"main.cc": "int main() { return kAnswer; }\n"})
        run("cmake", "-S", source, "-B", build, "-G", "Ninja")
        run("ccache", "--zero-stats")
        for target in ("CMakeFiles/small.dir/cmake_pch.hxx.gch", "small"):
            write(source, {})
            run("cmake", "--build", build, "--target", target)
        counters = dict(line.split("\t") for line in run("ccache", "--print-stats").splitlines())
        return subprocess.run([build / "small"]).returncode, int(counters["direct_cache_hit"])

    assert answer_and_hits("first", 5) == (5, 0)
    assert answer_and_hits("another/my upsi", 5) == (5, 2)
    assert answer_and_hits("changed", 6) == (6, 0)


@pytest.mark.skipif(not shutil.which(TIDY), reason=f"{TIDY} is not installed")
@pytest.mark.parametrize("change", ["nothing", "comment", "header of one path", "checks", "flags"])
def test_clang_tidy_is_skipped_only_if_nothing_that_it_reads_has_changed(tmp_path, change):
    # Each change makes the check fail, except for "nothing".
    fault = "typedef int Number;"
    files = {
        ".clang-tidy": "Checks: -*,modernize-use-using\nHeaderFilterRegex: .*\n",
        "main.cc": '#include "both.h"\n#ifdef FIRST\n#include "first.h"\n#endif\nint* pointer = 0;\n',
        "both.h": f"{fault} // NOLINT\n#ifdef FAULT\n{fault}\n#endif\n",
        "first.h": "",
    }
    changes = {
        "comment": {"both.h": files["both.h"].replace("NOLINT", "nolint")},
        "header of one path": {"first.h": fault},
        "checks": {".clang-tidy": "Checks: -*,modernize-use-nullptr\n"},
    }
    spy = tmp_path / "tidy"
    spy.write_text(f'#!/bin/sh\n[ "$1" != --quiet ] || echo checked\nexec {TIDY} "$@"\n')
    spy.chmod(0o755)

    def check(folder, files, flags):
        folder.mkdir()
        main = str(folder / "main.cc")
        commands = [{"directory": str(folder), "command": f"c++ {each} -c {main}", "file": main} for each in flags]
        for name, text in (files | {"compile_commands.json": json.dumps(commands, indent=1)}).items():
            (folder / name).write_text(text)
        command = [CHECKOUT / "scripts/cached-clang-tidy", "compile_commands.json", spy, "main.cc", "-p", "."]
        environment = {"PATH": os.environ["PATH"], "XDG_CACHE_HOME": str(tmp_path / "cache")}
        runs = [subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True) for _ in range(2)]
        return [(run.returncode, "checked" in run.stdout) for run in runs]

    assert check(tmp_path / "first", files, ["-DFIRST", ""]) == [(0, True), (0, False)]
    flags = ["-DFIRST", "-DFAULT" if change == "flags" else ""]
    outcome = (0, False) if change == "nothing" else (1, True)
    assert check(tmp_path / "second", files | changes.get(change, {}), flags) == [outcome] * 2
