"""The contents of result folders, read as one body of evidence."""

import copy
import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path

from upsi_bench.analysis.copies import without_copies
from upsi_bench.base.errors import UsageError
from upsi_bench.model.case import Case, Scale
from upsi_bench.model.record import PartyRecord, Record
from upsi_bench.model.record_files import load_records
from upsi_bench.tables.manifest import Manifest, load_manifest
from upsi_bench.tables.versus import Versus, is_versus, load_versus


@dataclass(frozen=True)
class Client:
    """Where a folder has several, each gets its own value of every cell."""

    device: str | None
    # For cells.csv and the names of files.
    name: str
    # For headings.
    label: str


# The client of a folder that has only one.
ANY_CLIENT = Client(None, "", "")


class Results:
    """Records of one build and one scale, with the tables that they were run for. Machines may differ."""

    def __init__(self, records: Sequence[Record], manifest: Manifest | None, versus: Versus | None = None) -> None:
        """`versus` is the comparison from which the manifest follows, if it is one."""
        self.versus = versus
        self.records = list(records)
        self.manifest = manifest
        self.papers = manifest.papers if manifest else {}
        self.verified = [record for record in records if record.status == "measured" and record.verified]
        self._by_case: dict[str, list[Record]] = defaultdict(list)
        for record in records:
            for key in (record.case.key, f"run {record.case.run_key}", f"count {record.case.count_key}"):
                self._by_case[key].append(record)
        self._is_planned = bool(manifest and any(cell.declared for cell in manifest.cells()))
        self.expected_bytes = manifest.expected_bytes if manifest else {}
        self.left_out = manifest.left_out if manifest else {}
        scales: set[Scale] = {record.scale for record in records if record.scale}
        scales |= {manifest.scale} if manifest and manifest.scale else set()
        _require_one("scales", scales)
        self.scale = next(iter(scales), None)
        _require_one("builds", (record.build.id for record in records))
        # One record for each pair of a server's and a client's machine.
        pairs = {(_machine(record.server), _machine(record.client)): record for record in self.verified}
        self.machines = [pairs[key] for key in sorted(pairs)]
        self.clients = _clients(records)
        self._only_machines_of: Record | None = None

    def by_machine(self) -> list["Results"]:
        """Shards of a plan may run one component on several machines. A cell takes all of its own from one of them."""
        if not self._is_planned or len(self.machines) <= len(self.clients):
            return [self]
        views = [copy.copy(self) for _ in self.machines]
        for view, example in zip(views, self.machines, strict=True):
            view._only_machines_of = example
        return views

    def of(self, case: Case, client: Client = ANY_CLIENT, for_a_count: bool = False) -> list[Record]:
        """The case's records. Where the planner chose the runs, those of a case that does the same will do."""
        keys = [case.key]
        if self._is_planned:
            keys += [f"run {case.run_key}", *([f"count {case.count_key}"] if for_a_count else [])]
        only = self._only_machines_of

        def counts(record: Record) -> bool:
            return client.device in (None, _device(record)) and (only is None or same_machines(record, only))

        groups = [list(filter(counts, self._by_case.get(key, []))) for key in keys]
        return next((group for group in groups if any(record.status != "missing" for record in group)), groups[0])

    def machine_number(self, record: Record) -> int:
        """By which the report names the machines of a verified record; from 1."""
        return 1 + next(n for n, other in enumerate(self.machines) if same_machines(record, other))


def same_machines(one: Record, other: Record) -> bool:
    return (_machine(one.server), _machine(one.client)) == (_machine(other.server), _machine(other.client))


def same_hardware(records: Iterable[Record]) -> bool:
    """Whether their times can be compared: the machines may be several, but are of one make."""
    return len({(_hardware(record.server), _hardware(record.client)) for record in records}) <= 1


def require_poolable(records: Sequence[Record]) -> None:
    """Raises UsageError unless their samples may go into one mean or one fit."""
    _require_one("server machines in one cell", (_machine(record.server) for record in records))
    _require_one("client machines in one cell", (_machine(record.client) for record in records))
    externals = (record.external for record in records if record.external)
    digests = (hashlib.sha256(repr(sorted(each.files_sha256.items())).encode()).hexdigest() for each in externals)
    _require_one("versions of an external party in one cell", (digest[:12] for digest in digests))
    # A sum's parts may have run on several links, and `auto` chooses a shaper for each link.
    for link in {record.link.name for record in records}:
        _require_one("shapers in one cell", (each.shaper for each in records if each.shaper and each.link.name == link))


def load_results(folders: Sequence[Path]) -> Results:
    """Raises UsageError for a folder without results, and for folders whose samples must not be pooled."""
    if compared := next(filter(is_versus, folders), None):
        if len({folder.resolve() for folder in folders}) > 1:
            raise UsageError(
                f"the runs of {compared} were interleaved, and no others are comparable: report on it alone"
            )
        return _load_comparison(compared)
    records: list[Record] = []
    joined: Manifest | None = None
    for folder in folders:
        if not folder.is_dir():
            raise UsageError(f"{folder} is not a folder")
        found, manifest = load_records(folder), load_manifest(folder)
        if not found and manifest is None:
            raise UsageError(f"{folder} holds no results: it has neither records/ nor manifest.json")
        records += found
        if joined and manifest:
            _require_one("scales", filter(None, [joined.scale, manifest.scale]))
            manifest = joined.joined(manifest)
        joined = manifest or joined
    return Results(sorted(without_copies(records), key=lambda record: (record.created, record.id)), joined)


def _load_comparison(folder: Path) -> Results:
    """Without the records of rows that an earlier comparison had."""
    versus = load_versus(folder)
    try:
        manifest = versus.manifest()
    except ValueError as error:
        raise UsageError(f"{folder} holds no comparison that upsi can read: {error}") from error
    key_of = attrgetter("run_key" if versus.declared else "key")
    wanted = set(map(key_of, [*versus.cases(), *(case for cell in manifest.cells() for case in cell.cases)]))
    found = load_records(folder)
    records = [record for record in found if key_of(record.case) in wanted]
    ids = {record.id for record in records}
    records += [record for record in found if record.planning.control_of in ids]
    return Results(sorted(records, key=lambda record: (record.created, record.id)), manifest, versus)


def is_phone(record: Record) -> bool:
    """Whether the client was a real phone, whatever an emulated one says of itself."""
    return record.client.is_phone and not record.client.emulated and "emulated" not in record.flags


def _device(record: Record) -> str:
    """Tells phones and emulators apart, and is empty for a computer."""
    client = record.client
    if not (client.is_phone or client.emulated):
        return ""
    return client.target if client.target == "qemu" else f"{client.target}-{client.fingerprint}"


def _clients(records: Sequence[Record]) -> list[Client]:
    """Each phone is a client of its own, and all computers together are one."""
    groups: dict[str, list[Record]] = {}
    for record in sorted(records, key=_device):
        groups.setdefault(_device(record), []).append(record)
    if len(groups) < 2:
        return [ANY_CLIENT]
    kinds = {device: _kind(group) for device, group in groups.items()}
    clients = []
    for device, (first, *_) in groups.items():
        is_ambiguous = list(kinds.values()).count(kinds[device]) > 1
        label = f"{kinds[device]} {first.client.fingerprint[:6]}" if is_ambiguous else kinds[device]
        clients.append(Client(device, device or kinds[device], label + " (emulated)" * first.client.emulated))
    return clients


def _kind(records: Sequence[Record]) -> str:
    """An emulator is called by its target, so that no heading names a phone that was not there."""
    model = records[0].client.model if is_phone(records[0]) else ""
    return model or ";".join(sorted({record.client.target for record in records}))


def _hardware(party: PartyRecord) -> str:
    return ", ".join(filter(None, [party.cpu, f"{party.cores} cores", party.kernel, party.code_path, party.pin]))


def _machine(party: PartyRecord) -> str:
    return ", ".join(filter(None, [party.target, _hardware(party), party.fingerprint]))


def _require_one(what: str, values: Iterable[str]) -> None:
    if len(distinct := sorted(set(values))) > 1:
        raise UsageError(f"one report cannot pool different {what} ({' | '.join(distinct)}): report on each alone")
