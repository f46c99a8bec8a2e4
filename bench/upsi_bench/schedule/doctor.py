"""Tries out the installation with small real runs, over the path that a measurement would take."""

from collections.abc import Iterator, Sequence

from upsi_bench.base.errors import UsageError
from upsi_bench.base.sizes import format_bytes
from upsi_bench.measure.provenance import Provenance
from upsi_bench.measure.series import SAMPLE_FAILURES
from upsi_bench.model.case import Case
from upsi_bench.parties.catalogue import Catalogue
from upsi_bench.parties.parts import Part
from upsi_bench.schedule.single import run_case
from upsi_bench.testbed.host_checks import Finding, check_hosts
from upsi_bench.testbed.options import TestbedOptions
from upsi_bench.testbed.testbed import Testbed, open_first_testbed
from upsi_devices.machine import read_there
from upsi_devices.pipe import PipeError
from upsi_devices.target import Target, on_one_machine
from upsi_netem.profiles import LinkProfile, named_links


def examine(options: TestbedOptions) -> list[Finding]:
    """Every host of the lab by itself, then the path between server and client. The options must accept any link."""
    findings = list(check_hosts(options.lab))
    try:
        with open_first_testbed(options) as testbed:
            for finding in _path(testbed, Catalogue(options)):
                findings.append(finding)
    except (OSError, PipeError) as error:
        findings.append(Finding("failed", "targets", str(error)))
    return findings


def _path(testbed: Testbed, catalogue: Catalogue) -> Iterator[Finding]:
    provenance = Provenance(testbed, catalogue)
    build = provenance.build
    yield Finding("info", "build", f"upsi {build.version}, {build.id}, {build.compiler}, {build.flags}")
    for role, target, party in (
        ("server", testbed.server, provenance.server),
        ("client", testbed.client, provenance.client),
    ):
        machine = f"{party.cpu}, {party.kernel}, {format_bytes(target.free_memory())} free, code path {party.code_path}"
        yield Finding("info", role, f"{target.name} on {target.host.name}: {machine}")
    yield _cores(testbed.server, needed=2 if on_one_machine(testbed.server, testbed.client) else 1)
    yield from unavailable_parts(catalogue.parts(testbed))
    for name, part in catalogue.on_axis("oprf", testbed).items():
        if part.unavailable:
            continue
        yield (finding := _protocol(name, testbed, catalogue))
        if "cannot connect" in finding.detail:
            yield Finding("failed", "address", "the client cannot dial the server: check its `address` and firewall")
            return
    for profile in catalogue.links.values() or [named_links()["kales19-wifi"]]:
        yield _link(profile, testbed)


def unavailable_parts(parts: Sequence[Part]) -> list[Finding]:
    """The parts, and the choices of their parameters, that this installation lacks. None of them is a failure."""
    fixes = {part.name: part.unavailable for part in parts}
    for entry in (entry for part in parts for entry in part.parameters):
        fixes |= {f"{entry.name}={choice}": fix for choice, fix in entry.unavailable.items()}
    return [Finding("info", subject, f"not available: {fix}") for subject, fix in fixes.items() if fix]


def _cores(server: Target, needed: int) -> Finding:
    load = float(read_there(server.host)("/proc/loadavg").partition(" ")[0] or 0)
    detail = f"leased {len(server.cores)} on {server.host.name}, which has a load of {load:.1f}"
    if len(server.cores) - load < needed - 0.5:
        return Finding("warning", "cores", f"{detail}: for good timings each party needs an idle one")
    return Finding("ok", "cores", detail)


def _protocol(name: str, testbed: Testbed, catalogue: Catalogue) -> Finding:
    case = Case(protocol=name, server_size=256, client_size=8)
    record = run_case(catalogue.check(case), testbed, catalogue).record
    if not record.verified:
        return Finding("failed", name, record.note)
    uncertainty = record.clock_uncertainty.seconds[0]
    clocks = f", with the clocks matched within {uncertainty * 1000:.2f} ms" if uncertainty else ""
    return Finding("ok", name, f"a small run verified{clocks}")


def _link(profile: LinkProfile, testbed: Testbed) -> Finding:
    subject = f"link {profile.name}"
    try:
        link = testbed.links.open(profile)
    except (*SAMPLE_FAILURES, UsageError) as error:
        return Finding("failed", subject, str(error))
    assert link.probed
    asked = f"{profile.down_mbit:g}/{profile.up_mbit:g}/{profile.rtt_ms:g}"
    reached = f"{link.probed.down_mbit:.1f}/{link.probed.up_mbit:.1f}/{link.probed.rtt_ms:.1f}"
    detail = f"asked for {asked}, reached {reached} with the shaper {link.shaper or 'none'}"
    return Finding("warning", subject, f"{detail}: {link.note}") if link.off_link else Finding("ok", subject, detail)
