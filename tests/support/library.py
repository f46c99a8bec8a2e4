"""Installs libupsi, and builds and runs its C example."""

import os
import re
import shlex
import subprocess

from support.paths import CHECKOUT

EXAMPLES = CHECKOUT / "examples/library"


def output_of(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install_library(build, prefix):
    output_of("cmake", "--install", build, "--component", "library", "--prefix", prefix)
    return prefix


def build_with_pkg_config(compiler, prefix, program):
    environment = os.environ | {"PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig")}
    flags = shlex.split(output_of("pkg-config", "--cflags", "--libs", "upsi", env=environment))
    strict = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"]
    output_of(compiler, *strict, EXAMPLES / "discover.c", *flags, f"-Wl,-rpath,{prefix}/lib", "-o", program)
    return program


def symbols_of(library, *options):
    """The names that nm lists, without their versions."""
    lines = output_of("nm", "--demangle", "--format=just-symbols", *options, library).splitlines()
    return {line.partition("@")[0] for line in lines}


def functions_of_the_header():
    return set(re.findall(r"^\w.* (upsi_\w+)\(", (CHECKOUT / "protocols/library/upsi.h").read_text(), re.MULTILINE))
