"""The options that name a user's own sets."""

from functools import partial
from pathlib import Path

from upsi_bench.base.errors import UsageError
from upsi_bench.cli import options
from upsi_bench.inputs.items import read_items, read_items_unless_book
from upsi_bench.inputs.own_sets import ItemReader


def reader(kind: str | None, region: str | None, has_files: bool) -> ItemReader:
    if kind is None or options.choose("kind of items", kind, ("text", "exact", "phone")) != "phone":
        if region is not None:
            raise UsageError("--region needs --items phone")
        return read_items_unless_book if kind is None else partial(read_items, exact=kind == "exact")
    if not has_files:
        raise UsageError("--items phone needs --server-set and --client-set")
    # Its libraries take longer to load than a short run on other sets takes.
    from upsi_bench.inputs.contacts import read_numbers  # noqa: PLC0415

    return partial(read_numbers, region=region)


def check_sources(server_set: Path | None, client_set: Path | None, matches: Path | None, synthetic: bool) -> None:
    if (server_set is None) != (client_set is None):
        raise UsageError("--server-set and --client-set go together")
    if server_set and synthetic:
        raise UsageError("--server-size, --client-size and --padded are for synthetic sets, not for set files")
    if matches and not server_set:
        raise UsageError("--matches needs --server-set and --client-set")
