"""A case: one configuration to measure, as it was asked for."""

import hashlib
import json
from typing import Literal

from pydantic import BaseModel, ConfigDict

from upsi_bench.base.sizes import format_size
from upsi_bench.model.load import Load

Setting = int | float | str
Schedule = Literal["barrier", "streamed"]
Scale = Literal["smoke", "quick", "long", "full"]


class Case(BaseModel):
    """Tables that ask for equal cases share one measurement. An axis left at None takes its default."""

    model_config = ConfigDict(frozen=True)

    protocol: str
    filter: str | None = None
    lookup: str | None = None
    ot: str | None = None
    settings: dict[str, Setting] = {}
    server_size: int
    client_size: int
    link: str = "none"
    server_threads: int = 1
    client_threads: int = 1
    padded: bool = False
    schedule: Schedule = "barrier"
    seed: int = 0
    # When false, nobody reads this case's server_setup time, so its database may come from the cache.
    times_server_setup: bool = True
    # The items come from a user's files, so no table may take this case for a synthetic one of the same sizes.
    own_sets: bool = False
    # The parties keep state between runs, so what a phase costs depends on the runs before.
    stored: bool = False
    # Many clients against a long-running server, in place of one client's run. Each has `client_size` contacts.
    load: Load | None = None

    @property
    def key(self) -> str:
        """A short name that equal cases share."""
        return self._digest(set())

    @property
    def run_key(self) -> str:
        """Equal for cases in which a client does the same, however the server came by its database."""
        return self._digest({"padded", "times_server_setup"})

    @property
    def count_key(self) -> str:
        """Equal for cases that have the same bytes and rounds."""
        return self._digest({"padded", "times_server_setup", "link", "server_threads", "client_threads"})

    def _digest(self, ignored: set[str]) -> str:
        text = json.dumps(self.model_dump(exclude_defaults=True, exclude=ignored), sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:16]

    def describe(self, link: str = "") -> str:
        """In a few words: "gc-lowmc rounds=287, 2^20 × 1024, kales19-lte". `link` stands in for the link's name."""
        settings = [f"{key}={value}" for key, value in self.settings.items()]
        words = [
            " ".join(filter(None, [self.protocol, self.filter, self.lookup, self.ot, *settings])),
            f"{format_size(self.server_size)} × {format_size(self.client_size)}",
        ]
        if self.link != "none":
            words.append(link or self.link)
        if self.padded:
            words.append("padded")
        if self.schedule != "barrier":
            words.append(self.schedule)
        if self.stored:
            words.append("with stored state")
        if self.load:
            words.append(self.load.describe())
        if max(self.server_threads, self.client_threads) > 1:
            words.append(f"{self.server_threads}/{self.client_threads} threads")
        return ", ".join(words)


class Task(BaseModel):
    """A case, and how many samples of it are wanted."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    case: Case
    repeat: int
