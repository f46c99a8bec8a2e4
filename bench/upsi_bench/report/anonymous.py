"""A comparison for a blind submission. The true records stay in a folder beside it, from which a run resumes."""

import getpass
import re
import socket
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from upsi_bench.analysis.results import load_results
from upsi_bench.base.errors import UsageError
from upsi_bench.base.generated import REPORT
from upsi_bench.base.terminal import say
from upsi_bench.model.case import Case
from upsi_bench.model.record import Phase, Record, Storage
from upsi_bench.model.record_files import record_path, record_paths, save_record
from upsi_bench.model.result_folder import ResultFolder, move, remove_empty_folders
from upsi_bench.report.labels import all_labels
from upsi_bench.tables.versus import FILE_NAME, Versus, is_versus, load_versus
from upsi_netem.profiles import parse_link

WITHHELD = "withheld"

_FIGURES = dict.fromkeys(["down_mbit", "up_mbit", "rtt_ms", "jitter_ms", "loss_percent"], True)
_PARTY = {"target", "threads", "cpu", "cores", "is_phone", "model", "emulated", "code_path", "memory_limit"}
_PARTY |= {"health", "ignored_guards", "peak_memory"}
# What is not named here is dropped, so that a field which records gain later cannot give an author away.
_KEPT: dict[str, Any] = {
    **dict.fromkeys(["protocol", "filter", "lookup", "ot", "parameters", "server_size", "client_size"], True),
    **dict.fromkeys(["schedule", "status", "flags", "verified", "matches", "false_positives"], True),
    **dict.fromkeys(["false_positive_rate", "run_false_positive_rate", "facts", "client_storage", "shaper"], True),
    "built_false_positive_rates": True,
    **{name: {"seconds"} for name in ("total", "ingest", "startup", "clock_uncertainty")},
    **dict.fromkeys(["server", "second_server", "client"], _PARTY),
    "phases": {"__all__": set(Phase.model_fields)},
    "stream": set(Phase.model_fields),
    "state": {"__all__": set(Storage.model_fields)},
    "threat_model": {"client", "server", "post_quantum", "security_bits", "assumptions", "caveats"},
    "link": dict.fromkeys(["asked", "probed", "unshaped"], _FIGURES),
    "build": {"version", "compiler", "flags", "libraries"},
    "planning": {"command", "pilot_samples", "expected_bytes"},
}
_PATH = re.compile(r"(?<![\w.)}$])(~|\.\.?)?/[^\s,;]+|[\w.-]+@[\w.-]+")
# Compiler flags that hold no text of the user's choosing.
_PLAIN_FLAG = re.compile(r"-(O\w*|g\d?|DNDEBUG|std=[\w+]+|[Wfm][a-z0-9-]+|m(arch|tune|cpu)=[\w.+-]+)")


def private_folder(out: Path) -> Path:
    folder = out.resolve() if out.name in ("", "..") else out
    return folder.with_name(f"{folder.name}.private")


def withdraw(out: Path, private: Path) -> None:
    """Moves what an earlier run without --anonymous left in `out` to `private`."""
    if is_versus(out) and load_versus(out).anonymous:
        return
    if not (paths := ResultFolder(out).evidence()):
        return
    if ResultFolder(private).evidence() or any((private / path.relative_to(out)).exists() for path in paths):
        raise UsageError(f"both {out} and {private} hold records that are not anonymous: choose another --out")
    REPORT.replace(out, {})
    for path in paths:
        move(path, private / path.relative_to(out))
    remove_empty_folders(paths, out)
    say(f"Moved the records that are not anonymous to {private}.")


def publish(private: Path, out: Path) -> None:
    """Replaces the comparison in `out` by an anonymous copy of that in `private`."""
    true = load_versus(private)
    links = {link: _link_name(link, number) for number, link in enumerate(true.links, 1)}
    blind = _blinded_versus(true, links)

    def blinded_case(case: Case) -> Case:
        changes = {"link": links.get(case.link, "none"), "seed": 0 if case.own_sets else case.seed}
        return Case.model_validate(_scrubbed(case.model_dump()) | changes)

    labels = [[each.label for each in group] for group in (blind.rows, blind.columns)]
    if any(len(set(each)) < len(each) for each in labels) or len({case.key for case in blind.cases()}) < len(
        true.cases()
    ):
        raise UsageError(
            f"some rows or columns differ only in a path, which --anonymous strips; {private} has the records"
        )
    results = load_results([private])
    # These keys are digests of the true cases.
    cases = [case for cell in results.manifest.cells() for case in cell.cases] if results.manifest else []
    counted = {case.count_key: case for case in cases if case.count_key in true.expected_bytes}
    blind.expected_bytes = {blinded_case(case).count_key: true.expected_bytes[key] for key, case in counted.items()}
    machines: dict[str, str] = {}
    by_id = {record.id: _blinded(record, blinded_case(record.case), machines) for record in results.records}
    for record in results.records:
        if original := by_id.get(record.planning.control_of):
            by_id[record.id].planning.control_of = original.id
    records = list(by_id.values())
    blind.save(out)
    for record in records:
        save_record(out, record)
    for path in set(record_paths(out)) - {record_path(out, record) for record in records}:
        path.unlink()
    _warn(blind, records, out)


def _blinded_versus(true: Versus, links: Mapping[str, str]) -> Versus:
    fields = _scrubbed(true.model_dump(exclude={"links", "link_labels", "expected_bytes"}))
    fields["links"] = list(links.values())
    fields["link_labels"] = {links[link]: _scrubbed(label) for link, label in true.link_labels.items()}
    # The seed of a user's own sets is derived from their files.
    fields |= {"anonymous": True, "seed": 0 if true.own_sets else true.seed}
    # A formula is only arithmetic, in which a division may look like a path.
    for column, own in zip(fields["columns"], true.columns, strict=True):
        column["formula"] = own.formula
    for row in fields["cited"]:
        for figure in row["figures"]:
            figure["link"] = links.get(figure["link"])
    for declared in fields["declared"]:
        declared["lab_links"] = {links[link]: figures for link, figures in declared["lab_links"].items()}
    for description in fields["descriptions"]:
        description["threat_model"] = {key: description["threat_model"][key] for key in _KEPT["threat_model"]}
    return Versus.model_validate(fields)


def _link_name(link: str, number: int) -> str:
    """A lab file's name for a link may be that of a place."""
    try:
        parse_link(link)
    except ValueError:
        return f"link-{number}"
    return link


def _scrubbed(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _scrubbed(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_scrubbed, value))
    return _PATH.sub(WITHHELD, value) if isinstance(value, str) else value


def _release(text: str) -> str:
    """Up to the end of its version number: what follows may name whoever built it."""
    found = re.match(r"[A-Za-z ]*\d+(\.\d+)+", text)
    return found[0] if found else WITHHELD


def _blinded(record: Record, case: Case, machines: dict[str, str]) -> Record:
    """`machines` numbers the fingerprints, so that the report can still tell one machine from two."""
    kept = record.model_dump(include=_KEPT)
    build = kept["build"]
    build |= {"id": WITHHELD, "commit": None, "binary_sha256": {}}
    build |= {"version": _release(build["version"]), "compiler": _release(build["compiler"])}
    build["flags"] = " ".join(filter(_PLAIN_FLAG.fullmatch, build["flags"].split())) or WITHHELD
    build["libraries"] = {name: _release(version) for name, version in build["libraries"].items()}
    for role in ("server", "second_server", "client"):
        if party := getattr(record, role):
            number = machines.setdefault(party.fingerprint, f"m{len(machines) + 1}")
            kept[role] |= {"fingerprint": number, "kernel": _release(party.kernel)}
    if record.external:
        kept["external"] = {"version": _release(record.external.version), "files_sha256": {}}
    kept["link"]["name"] = case.link if case.link.startswith("link-") else record.link.name
    kept["note"] = f"the reason is {WITHHELD} from an anonymous report" if record.note else ""
    kept["earlier_failures"] = [WITHHELD] * len(record.earlier_failures)
    name = f"{record.protocol}-{case.key}-{record.client.target}-{kept['client']['fingerprint']}"
    return Record.model_validate(_scrubbed(kept) | {"id": name, "case": case, "created": WITHHELD})


def _warn(versus: Versus, records: list[Record], out: Path) -> None:
    """Of what only the user can judge."""
    ours = {*REPORT.own(out), *record_paths(out), out / FILE_NAME, out / ".lock"}
    if others := sorted(str(path.relative_to(out)) for path in out.rglob("*") if path.is_file() and path not in ours):
        say(f"Warning: {out} also holds {', '.join(others)}, which upsi did not write or check.")
    names = [socket.gethostname().partition(".")[0]]
    with suppress(OSError, KeyError):  # A container's user may have no name.
        names.append(getpass.getuser())
    texts = [text for row in versus.rows for text in (row.protocol, *map(str, row.settings.values()))]
    texts += [*all_labels(versus), *(column.formula for column in versus.columns)]
    threats = [*(record.threat_model for record in records), *(each.threat_model for each in versus.descriptions)]
    texts += [text for each in threats for text in (*each.caveats, *each.assumptions)]
    for text in dict.fromkeys(texts):
        if any(re.search(rf"(?<![a-z]){re.escape(name)}(?![a-z])", text, re.IGNORECASE) for name in names):
            say(f"Warning: the report keeps {text!r}, which holds this machine's or this user's name.")
