"""Runs `upsi serve` at twice its capacity, with clients that vanish, stall, send garbage and go back to old state.

On the way the set changes, and the server is killed with SIGKILL and started again. It prints the figures as JSON, and
exits with 1 after a wrong result, a precomputed evaluation that was used twice, or a server that ended by itself.
"""

import argparse
import json
import math
import os
import queue
import random
import shutil
import signal
import socket
import ssl
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from clients import Connection, Fault, Library

from upsi_bench.base.sizes import parse_size

# Both parties keep precomputation, and a table that is not expanded makes the server slower than its clients.
PROTOCOL = ["gc-lowmc", "--lookup", "rlwe", "--set", "precomputed=100", "--set", "expanded_mib=1"]
CONNECTIONS, IDLE_SECONDS = 16, 3
CONTACTS, NEW_CONTACTS = 35, 5
# What an arrival does, with its weight.
BEHAVIOURS = {"return": 65, "anonymous": 15, "vanish": 10, "garbage": 4, "raw garbage": 2, "stall": 2, "old state": 2}
FAULTS: dict[str, Fault] = {"vanish": "vanish", "stall": "stall", "garbage": "garbage"}
# The server gets the first, and the clients the others.
CORES = os.sched_getaffinity(0)
# As shares of the run.
CHANGE_AT, KILL_AT = 0.1, 0.35


def is_user(number: int, users: int, changed: bool) -> bool:
    """The even numbers. In the change, the first 2,000 numbers join or leave."""
    return number < 2 * users and (number % 2 == 1) == (changed and number < 2000)


class Server:
    def __init__(self, folder: Path, users: int) -> None:
        self.folder, self.users, self.port = folder, users, 0
        # A discovery that overlaps the time between these may give the result of either set.
        self.change_asked = self.change_done = math.inf
        request = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=localhost"
        subprocess.run([*request.split(), "-out=crt", "-keyout=key"], cwd=folder, check=True, capture_output=True)
        self.tls = ssl.create_default_context(cafile=folder / "crt")
        self._write_set(changed=False)
        self.start()

    def _write_set(self, changed: bool) -> None:
        with (self.folder / "users").open("w") as file:
            file.writelines(f"{n + (changed and n < 2000)}\n" for n in range(0, 2 * self.users, 2))

    def start(self) -> None:
        command = ["taskset", "-c", str(min(CORES)), sys.executable, "-m", "upsi_bench", "serve", *PROTOCOL]
        command += [
            "--server-set=users",
            "--state=server",
            f"--listen=127.0.0.1:{self.port}",
            "--cert=crt",
            "--key=key",
        ]
        command += [f"--max-connections={CONNECTIONS}", f"--max-idle={IDLE_SECONDS}s"]
        self.process = subprocess.Popen(
            command, cwd=self.folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        self.port = int(self._await("listening on").rpartition(":")[2])

    def _await(self, start: str) -> str:
        lines = []
        for line in self.process.stdout or ():
            if line.startswith(start):
                return line
            lines.append(line)
        raise RuntimeError(f"the server has ended: {''.join(lines)}")

    def change(self) -> None:
        self._write_set(changed=True)
        self.change_asked = time.monotonic()
        self.process.send_signal(signal.SIGHUP)
        self._await("Serving")
        self.change_done = time.monotonic()

    def kill(self) -> None:
        with suppress(FileNotFoundError, ProcessLookupError, ValueError):
            os.kill(self._party(), signal.SIGKILL)
        self.process.kill()
        self.process.communicate()

    def _party(self) -> int:
        return int(Path(f"/proc/{self.process.pid}/task/{self.process.pid}/children").read_text())

    def memory_mib(self) -> float:
        return int(Path(f"/proc/{self._party()}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 2**20

    def cpu_seconds(self) -> float:
        return sum(map(int, Path(f"/proc/{self._party()}/stat").read_text().split()[13:15])) / os.sysconf("SC_CLK_TCK")


@dataclass
class Client:
    state: Path | None
    numbers: list[int]


class Clients:
    def __init__(self, library: Library, server: Server, count: int) -> None:
        self.library, self.server = library, server
        self.outcomes: Counter[str] = Counter()
        self.used: Counter[tuple[int, int]] = Counter()
        self._lock = threading.Lock()
        self._idle: queue.Queue[Client] = queue.Queue()
        for n in range(count):
            self._idle.put(Client(server.folder / f"client-{n}", self._draw(CONTACTS)))

    def _draw(self, count: int) -> list[int]:
        return [random.randrange(random.choice([2000, 2 * self.server.users])) for _ in range(count)]

    def arrive(self, behaviour: str) -> str:
        if behaviour == "raw garbage":
            with suppress(OSError), socket.create_connection(("127.0.0.1", self.server.port)) as connection:
                connection.sendall(os.urandom(random.randrange(1, 5000)))
            return self._note(behaviour, "sent", [])
        if behaviour in ("anonymous", "garbage"):
            return self._discover(Client(None, self._draw(CONTACTS)), behaviour)
        client = self._idle.get()
        try:
            if behaviour == "old state":
                return self._go_back(client)
            return self._discover(client, behaviour)
        finally:
            self._idle.put(client)

    def _go_back(self, client: Client) -> str:
        """Two discoveries from the same files."""
        assert client.state
        own, copy = client.state / "discovery", client.state.with_suffix(".old")
        if own.exists():
            shutil.copytree(own, copy)
            self._discover(client, "return")
            shutil.rmtree(own, ignore_errors=True)  # A refusal has removed it already.
            copy.rename(own)
        return self._discover(client, "old state")

    def _discover(self, client: Client, behaviour: str) -> str:
        numbers = client.numbers[NEW_CONTACTS:] + self._draw(NEW_CONTACTS)
        fault = FAULTS.get(behaviour)
        connection = Connection(self.server.port, self.server.tls, fault, random.randrange(8), IDLE_SECONDS + 1)
        began = time.monotonic()
        status, found = self.library.discover(connection, list(map(str, numbers)), client.state)
        if status == "UPSI_OK" and fault != "garbage":
            client.numbers = numbers
            may_be = {False: began < self.server.change_done, True: time.monotonic() > self.server.change_asked}
            truths = [
                [is_user(n, self.server.users, changed) for n in numbers] for changed in may_be if may_be[changed]
            ]
            status = status if found in truths else "WRONG"
        if status == "UPSI_STALE_STATE" and client.state:
            shutil.rmtree(client.state / "discovery")
        return self._note(behaviour, status, connection.used_evaluations() if client.state else [])

    def _note(self, behaviour: str, status: str, used: list[tuple[int, int]]) -> str:
        with self._lock:
            self.outcomes[f"{behaviour}: {status}"] += 1
            self.used.update(used)
        return status


def median_latency(clients: Clients, count: int) -> float:
    """Of one client at a time. Each is new, so that all do the same work."""
    seconds = []
    for _ in range(count):
        began = time.monotonic()
        if (status := clients.arrive("anonymous")) != "UPSI_OK":
            raise RuntimeError(f"an idle server failed a discovery: {status}")
        seconds.append(time.monotonic() - began)
    return statistics.median(seconds)


def capacity(clients: Clients, seconds: float) -> tuple[float, float]:
    """Discoveries a second in a closed loop, and the share of its core that the server took."""
    began, cpu_before = time.monotonic(), clients.server.cpu_seconds()

    def loop(_: int) -> int:
        done = 0
        while time.monotonic() < began + seconds:
            done += clients.arrive(random.choices(["return", "anonymous"], [80, 20])[0]) == "UPSI_OK"
        return done

    with ThreadPoolExecutor(CONNECTIONS) as pool:
        done = sum(pool.map(loop, range(CONNECTIONS - 2)))
    elapsed = time.monotonic() - began
    return done / elapsed, (clients.server.cpu_seconds() - cpu_before) / elapsed


def disturb(server: Server, began: float, seconds: float) -> tuple[list[float], float]:
    """Changes the set and restarts the server.

    Returns its memory from then on, about once a second, and the share of its core that it took.
    """
    time.sleep(CHANGE_AT * seconds)
    server.change()
    time.sleep(max(0, began + KILL_AT * seconds - time.monotonic()))
    server.kill()
    server.start()
    memory, restarted, cpu_before = [server.memory_mib()], time.monotonic(), server.cpu_seconds()
    while time.monotonic() < began + seconds or len(memory) < 3:
        time.sleep(min(1, seconds / 20))
        memory.append(server.memory_mib())
    return memory, (server.cpu_seconds() - cpu_before) / (time.monotonic() - restarted)


def soak(library: Library, server: Server, seconds: float) -> dict[str, object]:
    clients = Clients(library, server, 8 * CONNECTIONS)
    capacity(clients, seconds / 30)  # Most clients get their state.
    rate, busy_share = capacity(clients, seconds / 20)
    samples = max(3, round(seconds / 5))
    before = median_latency(clients, samples), server.memory_mib()

    clients.outcomes = Counter({key: n for key, n in clients.outcomes.items() if key.endswith("WRONG")})
    began = due = time.monotonic()
    with ThreadPoolExecutor(8 * CONNECTIONS) as pool:
        disturbing, arrivals = pool.submit(disturb, server, began, seconds), []
        while not disturbing.done():
            time.sleep(max(0, (due := due + random.expovariate(2 * rate)) - time.monotonic()))
            arrivals.append(pool.submit(clients.arrive, random.choices([*BEHAVIOURS], [*BEHAVIOURS.values()])[0]))
        elapsed = time.monotonic() - began
    statuses = [arrival.result() for arrival in arrivals]
    (memory, overload_share), outcomes = disturbing.result(), dict(sorted(clients.outcomes.items()))
    third = len(memory) // 3
    after = median_latency(clients, samples), server.memory_mib()
    return {
        "capacity_per_second": rate,
        "server_busy_share_at_capacity": busy_share,
        "seconds": elapsed,
        "arrivals_per_second": len(arrivals) / elapsed,
        "discoveries_per_second": statuses.count("UPSI_OK") / elapsed,
        "server_busy_share_after_restart": overload_share,
        "outcomes": outcomes,
        "change_seconds": server.change_done - server.change_asked,
        "wrong_results": sum(n for key, n in clients.outcomes.items() if key.endswith("WRONG")),
        "evaluations_used": len(clients.used),
        "evaluations_used_twice": sum(n > 1 for n in clients.used.values()),
        "memory_mib_in_thirds_after_restart": [statistics.median(memory[n * third :][:third]) for n in range(3)],
        "idle_memory_mib_before_and_after": [before[1], after[1]],
        "median_latency_before_and_after": [before[0], after[0]],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path, help="libupsi.so")
    parser.add_argument("--seconds", type=float, default=300)
    parser.add_argument("--users", type=parse_size, default=2**22)
    arguments = parser.parse_args()
    os.sched_setaffinity(0, CORES - {min(CORES)} or CORES)
    with tempfile.TemporaryDirectory() as folder:
        server = Server(Path(folder), arguments.users)
        try:
            figures = soak(Library(arguments.library.absolute()), server, arguments.seconds)
        finally:
            server.kill()
    print(json.dumps(figures, indent=1))
    sys.exit(1 if figures["wrong_results"] or figures["evaluations_used_twice"] else 0)


if __name__ == "__main__":
    main()
