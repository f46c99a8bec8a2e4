"""cmake/backends.cmake in a project of a few empty files, so that it needs none of the libraries."""

import os
import subprocess

import pytest

from support.paths import CHECKOUT

PROJECT = """
cmake_minimum_required(VERSION 3.22)
project(small CXX)
add_library(upsi_dependencies INTERFACE)
set(backend_sources backends/miracl_classic.cc)
include("{cmake}")
file(WRITE ${{CMAKE_BINARY_DIR}}/libraries "${{backend_libraries}}")
"""


@pytest.fixture
def cmake(tmp_path):
    (tmp_path / "backends").mkdir()
    (tmp_path / "backends/miracl_classic.cc").touch()
    (tmp_path / "CMakeLists.txt").write_text(PROJECT.format(cmake=CHECKOUT / "cmake/backends.cmake"))
    plain = {name: value for name, value in os.environ.items() if not name.startswith(("LIBOTE_", "MIRACL_"))}

    def cmake(*arguments, **variables):
        """The libraries that would be linked, or the error."""
        done = subprocess.run(
            ["cmake", *arguments], cwd=tmp_path, env=plain | variables, capture_output=True, text=True, check=False
        )
        return " ".join(done.stderr.split()) if done.returncode else (tmp_path / "build/libraries").read_text()

    return cmake


def test_a_build_follows_the_variables(cmake, tmp_path):
    root = tmp_path / "with space"
    root.mkdir()
    (root / "miracl.h").touch()
    build = ("--build", "build", "--target", "upsi_backends")
    assert cmake("-B", "build", "-G", "Ninja") == ""
    assert "has none of: miracl.a" in cmake(*build, MIRACL_CLASSIC_ROOT=str(root))
    (root / "miracl.a").touch()
    assert cmake(*build, MIRACL_CLASSIC_ROOT=str(root)) == str(root / "miracl.a")
    assert cmake(*build) == ""
    assert "unset LIBOTE_ROOT" in cmake(*build, LIBOTE_ROOT=str(root))
    assert cmake(*build) == ""

    configured = (tmp_path / "build/libraries").stat().st_mtime_ns
    cmake(*build)
    assert (tmp_path / "build/libraries").stat().st_mtime_ns == configured


def test_a_cross_build_ignores_them(cmake):
    roots = dict.fromkeys(("LIBOTE_ROOT", "MIRACL_ROOT", "MIRACL_CLASSIC_ROOT"), "/nowhere")
    assert cmake("-B", "build", "-G", "Ninja", "-DCMAKE_SYSTEM_NAME=Linux", **roots) == ""
