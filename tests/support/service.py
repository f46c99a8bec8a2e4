"""Runs `upsi serve` for a test."""

import signal
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Served:
    process: subprocess.Popen
    address: str

    @property
    def port(self):
        return int(self.address.rpartition(":")[2])

    @property
    def party_pid(self):
        return int(Path(f"/proc/{self.process.pid}/task/{self.process.pid}/children").read_text())

    def reload(self):
        """Makes the server read its files again, and returns what it says."""
        self.process.send_signal(signal.SIGHUP)
        return self.next_change()

    def next_change(self):
        return next(line for line in self.process.stderr if line.startswith(("Serving", "The set")))


@contextmanager
def serving(upsi, *arguments, listen="127.0.0.1:0"):
    with upsi.start("serve", *arguments, "--listen", listen) as process:
        line = process.stdout.readline()
        assert line.startswith("listening on "), process.stderr.read()
        yield Served(process, line.split()[-1])


def make_certificate(folder, names="DNS:localhost,IP:127.0.0.1", stem="server"):
    """A self-signed certificate and its key."""
    certificate, key = folder / f"{stem}.crt", folder / f"{stem}.key"
    request = ["openssl", "req", "-x509", "-nodes", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
    request += ["-subj", f"/CN={stem}", "-addext", f"subjectAltName={names}", "-days", "2"]
    subprocess.run([*request, "-out", certificate, "-keyout", key], check=True, capture_output=True)
    return certificate, key


def write_lines(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return path
