"""The addresses of long-running servers, as users type them and as upsi-party takes them."""

import ipaddress
import re
import socket
import ssl
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from upsi_bench.base.errors import UsageError
from upsi_bench.base.text_file import read_text
from upsi_devices.pipe import Message

_MAX_PEM_BYTES = 1 << 22


@dataclass(frozen=True)
class Address:
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> Self:
        match = re.fullmatch(r"(?:\[([0-9A-Fa-f:.]+)\]|([\w.-]+)):([0-9]{1,5})", text.strip())
        if not match or int(match[3]) > 65535:
            raise UsageError(
                f"{text!r} is not an address: write it like example.org:7000, 127.0.0.1:7000 or [::1]:7000"
            )
        return cls(match[1] or match[2], int(match[3]))

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def numeric_host(self) -> str:
        """upsi-party is static, and so has no resolver. IPv4 comes first."""
        try:
            found = socket.getaddrinfo(self.host, self.port, type=socket.SOCK_STREAM)
        except (OSError, UnicodeError) as error:
            raise UsageError(f"cannot find the host {self.host}: {error}") from error
        return str(min(found, key=lambda entry: entry[0] != socket.AF_INET)[4][0])

    def remote(self, authorities: Path | None) -> Message:
        """How a party connects: by TLS, unless this is loopback and no authorities are named."""
        host = self.numeric_host()
        remote: Message = {"host": host, "port": self.port}
        # Any other name needs TLS, whatever it resolves to.
        is_typed_as_address = self.host in ("localhost", host) or ":" in self.host
        if not authorities and is_typed_as_address and ipaddress.ip_address(host).is_loopback:
            return remote
        if not (path := authorities or ssl.get_default_verify_paths().cafile):
            raise UsageError("this system has no list of certificate authorities: name one with --ca")
        return remote | {"authorities": read_pem(Path(path)), "name": self.host}


def read_pem(path: Path) -> str:
    try:
        return read_text(path, _MAX_PEM_BYTES)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from error
    except ValueError as error:
        raise UsageError(f"{path} is not in the format PEM: {error}") from error
