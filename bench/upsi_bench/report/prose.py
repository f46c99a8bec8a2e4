"""The report's own sentences: the legend, the method, and the paragraph on the set-up."""

import statistics
from collections.abc import Iterable, Sequence

from upsi_bench.analysis.byte_check import PAPER_TOLERANCE
from upsi_bench.analysis.checks import commands_of, composition_checks, last_control
from upsi_bench.analysis.estimate import CONFIDENCE
from upsi_bench.analysis.findings import Findings
from upsi_bench.analysis.results import Results, same_hardware, same_machines
from upsi_bench.model.metrics import METRICS
from upsi_bench.model.record import LinkFigures, PartyRecord, Record
from upsi_bench.tables.manifest import Paper

STATUSES = {
    "measured": "One run from end to end, with the cell's own sizes, parts and link.",
    "composed": "From components, each run at the cell's size in all that its work depends on. The note lists them.",
    "extrapolated": "Carried on from smaller sizes, or a lower bound. The note gives the sizes and the model.",
    "computed": "A formula or a simulation.",
    "cited": "Another system's figure, which the paper quotes as well.",
    "missing": "Not tried. The note says why, and what would get it.",
    "failed": "Tried in vain. The note says why.",
}

COMPOSED_MARK = "+"
STATUS_MARKS = {
    COMPOSED_MARK: "composed of components, each run at the size that its work depends on.",
    "≈": "extrapolated from smaller measured sizes.",
    "≥": "a lower bound from smaller measured sizes, for work whose growth they cannot show.",
}
# Each flag's mark and meaning. A flag that is not listed is its own mark.
FLAGS = {
    "not-a-phone": ("†", "the table is about a phone, and our client was not one."),
    "off-link": ("‡", "the link was not the one named; one too fast to emulate runs unshaped."),
    "padded": ("§", "most of the filter was random tags, around the real entries."),
    "emulated": (
        "¶",
        "run under emulation: the bytes hold, and the time says nothing about a phone and gets no ratio.",
    ),
    "substitute": ("*", "a related system stands in for the paper's, so no ratio is given."),
    "throttled": ("!", "a device was not at its full speed."),
    "unpinned": ("~", "the phone refused the client the cores that were asked for."),
    "oversubscribed": (
        "#",
        "the cell names, or its run had, more threads than cores, so the time gets no ratio and no verdict.",
    ),
    "disturbed": (
        "?",
        "a party or the harness was stopped during a sample, so the time gets no ratio and no verdict.",
    ),
    "generator-limited": (
        "gen",
        "the generator held the load back, so rates and latencies describe it. CPU times are not affected.",
    ),
    "errors": ("err", "some discoveries failed or were refused, and the latencies are those of the others."),
    "ideal": ("ideal", "a dealer gave the correlations for free, so the run is not secure and omits their cost."),
    "insecure": ("insecure", "a baseline that protects nothing: the server can recover the client's contacts."),
}

# Every form of the report that shows a published figure says this.
TRANSCRIBED = "The published figures are model-transcribed, and the papers have the last word."

SCALES = {
    "smoke": "tiny sizes, to show that everything runs",
    "quick": "what fits in minutes is measured, and the rest extrapolated",
    "long": "what fits in hours is measured, and the rest extrapolated",
    "full": "what fits in a day is measured, at the papers' sizes where memory allows",
}

# The paragraphs on the method.
ON_PHASES = (
    "Server and client are separate processes that talk over TCP. A phase ends when both have received and "
    "processed their part, so that no work and no buffered upload leaks into the next."
)
ON_CHECKS = (
    "Every run checks its intersection against the truth, and the client's PRF values against the plain PRF. "
    "Only runs that pass feed a number. No value is ever derived from a published figure."
)
ON_STATISTICS = (
    f"A value is the mean of its samples, and ± is the upper half of Student's {CONFIDENCE:.0%} interval as a share "
    "of it. The interval assumes independent, roughly normal samples, and says nothing about other machines. One "
    "sample has none. Bytes and gates are counted exactly, framing included, so one sample of them is enough."
)
ON_PRECISION = (
    "Where a time's first samples give an interval wider than the precision asked for, their spread decides how many "
    "more are taken, and the interval is that of Stein's two-stage rule, which keeps its coverage."
)
ON_COMPOSITION = (
    "A composed value is a sum of components, each from a run that has the cell's size, parts and link in all that "
    "the component's work depends on. The ends of their intervals add up. TCP's slow start, which each run has "
    "and a whole run has once, is counted once, by a model that doubles the window with each round trip."
)
ON_EXTRAPOLATION = (
    "Work that is linear is extrapolated along a line through three smaller sizes, apart from the time that its bytes "
    "need on the link, which is computed. Its interval is that of the fits to each repetition, plus the fit's error on "
    "its largest size when that is left out, plus a margin that grows with the distance. Work that slows down as it "
    "outgrows caches, such as filling a filter, runs at its real size or gets only a lower bound (≥)."
)
ON_BYTES = (
    "A count of bytes in a paper's table is held against a formula for our messages, which the cell's note gives. "
    f"Where it is more than {PAPER_TOLERANCE:.0%} from the published figure, a footnote says why."
)
METHOD = [ON_PHASES, ON_CHECKS, ON_STATISTICS, ON_PRECISION, ON_COMPOSITION, ON_EXTRAPOLATION, ON_BYTES]

VERDICTS = (
    "A claim holds, or differs, only where our runs have its subject: the same protocol for bytes and gates, and a "
    "comparable client for times. Otherwise it is not tested, and our figures are only what we observed. It is "
    "undecided unless the verdict is the same over the whole of each interval. A verdict on time is about our code on "
    "our machines, and does not refute what the paper saw on its own."
)


def short_citation(paper: Paper) -> str:
    first, *others = paper.authors.split(", ")
    return f"{first} et al." if others else first


def flag_mark(flag: str) -> str:
    return FLAGS[flag][0] if flag in FLAGS else flag


def flag_text(flag: str) -> str:
    return f"{flag}: {FLAGS[flag][1]}" if flag in FLAGS else f"{flag}: see the record."


def warning(results: Results) -> str:
    """What every form of the report must say first, if anything."""
    return "Smoke scale: not to be quoted." if results.scale == "smoke" else ""


def setup(findings: Findings) -> str:
    """A paragraph for the evaluation section of a user's own paper."""
    records = findings.results.verified
    sentences = [warning(findings.results)]
    if records:
        sentences += [testbed(findings.results), _samples(findings)]
        sentences.append("Every run's intersection was checked against the truth.")
        sentences += planning_notes(findings)
        if any(value.cell.entry.value for value in findings.values):
            sentences.append(TRANSCRIBED)
        flags = sorted({flag for value in findings.values for flag in value.flags})
        sentences += [f"Some values are flagged {flag_text(flag)}" for flag in flags]
    else:
        sentences.append("No run has been measured and verified yet.")
    return " ".join(filter(None, sentences))


def planning_notes(findings: Findings) -> list[str]:
    """How well composed totals agree with whole runs, and whether all runs took turns."""
    results, notes = findings.results, []
    if largest := {check.protocol: check for check in composition_checks(results)}:
        errors = (f"{check.error:+.1%} for {name} ({check.conditions})" for name, check in largest.items())
        notes.append(f"Against a run from end to end, the composed total differs by {listed(errors)}.")
    if (commands := commands_of(results)) > 1:
        notes.append(f"The rows were not all measured in turns: {commands} commands took their samples.")
        if control := last_control(results):
            verdict = (
                "so the machine has changed: measure into a new folder"
                if control.has_drifted
                else "which shows no drift"
            )
            notes.append(
                f"As a control, the last one ran {control.original.case.describe()} again. Its CPU time was "
                f"{control.ratio.mean:.2f} of the earlier ({control.ratio.low:.2f} to {control.ratio.high:.2f}), "
                f"{verdict}."
            )
    return notes


def testbed(results: Results) -> str:
    """The build, the machines and the links of results that have a verified record."""
    return " ".join([_build(results.verified[0]), _all_machines(results), _links(results.verified)])


def listed(words: Iterable[str]) -> str:
    *others, last = dict.fromkeys(words)
    return f"{', '.join(others)} and {last}" if others else last


def span(numbers: Iterable[int], noun: str) -> str:
    ordered = sorted(numbers)
    count = str(ordered[0]) if ordered[0] == ordered[-1] else f"{ordered[0]} to {ordered[-1]}"
    return f"{count} {noun}{'' if count == '1' else 's'}"


def _build(record: Record) -> str:
    build = record.build
    commit = f" (commit {build.commit[:12]}{'-dirty' * build.commit.endswith('-dirty')})" if build.commit else ""
    libraries = [f"{name} {version}" for name, version in build.libraries.items()]
    against = f", against {listed(libraries)}" if libraries else ""
    return f"We measured with upsi {build.version}{commit}, built by {build.compiler} with {build.flags}{against}."


def _machine(party: PartyRecord) -> str:
    kind = "emulated, not a phone" if party.emulated else party.model
    pin = {"little": "on its little cores", "none": "not pinned"}.get(party.pin or "")
    facts = [kind, party.cpu, span([party.cores], "core"), pin, party.kernel, f"{party.code_path} code path"]
    return ", ".join(filter(None, facts))


def _all_machines(results: Results) -> str:
    if len(results.machines) == 1:
        return _machines(results.verified)
    sentences = [f"The runs were spread over {len(results.machines)} set-ups, and each value comes from one of them."]
    for number, example in enumerate(results.machines, 1):
        prints = listed(party.fingerprint or "unknown" for party in (example.server, example.client))
        records = [record for record in results.verified if same_machines(record, example)]
        sentences.append(f"Set-up {number}, fingerprint {prints}: {_machines(records)}")
    if not same_hardware(results.machines):
        sentences.append("Their hardware differs, so times from different set-ups cannot be compared.")
    return " ".join(sentences)


def _machines(records: Sequence[Record]) -> str:
    server, client = records[0].server, records[0].client
    if (server.target, server.fingerprint) == (client.target, client.fingerprint):
        where = f"Server and client were separate processes on one machine ({_machine(server)})"
    elif (server.target, client.target, server.fingerprint) == ("docker", "local", client.fingerprint):
        where = f"The server ran in a Docker container and the client beside it, on one machine ({_machine(server)})"
    else:
        where = f"The server ran on {server.target} ({_machine(server)}) "
        where += f"and the client on {client.target} ({_machine(client)})"
    server_threads = span((record.server.threads for record in records), "thread")
    client_threads = span((record.client.threads for record in records), "thread")
    if server_threads == client_threads:
        return f"{where}, with {server_threads} each."
    return f"{where}, with {server_threads} for the server and {client_threads} for the client."


def _figures(links: Sequence[LinkFigures]) -> str:
    down, up, rtt = map(statistics.median, zip(*((x.down_mbit, x.up_mbit, x.rtt_ms) for x in links), strict=True))
    return f"{round(down, 2):g}/{round(up, 2):g} Mbit/s and {round(rtt, 2):g} ms"


def _links(records: Sequence[Record]) -> str:
    shaped: dict[str, dict[str, list[Record]]] = {}
    for record in records:
        if record.shaper:
            shaped.setdefault(record.shaper, {}).setdefault(record.link.name, []).append(record)
    sentences = []
    for shaper, by_link in shaped.items():
        links = []
        for name, group in by_link.items():
            asked = [record.link.asked for record in group if record.link.asked]
            probed = [record.link.probed for record in group if record.link.probed]
            links.append(f"{name} at {_figures(asked)}" + (f" (probed: {_figures(probed)})" if probed else ""))
        sentences.append(f"The {shaper} shaper emulated these links (down/up and round trip): {'; '.join(links)}.")
        if shaper == "stream":
            sentences.append("It limits rate and adds delay, and models neither loss nor TCP's slow start.")
    if unshaped := [record.link.name for record in records if not record.shaper]:
        named = [name for name in unshaped if name != "none"]
        among = f", those for {listed(named)} among them," if named else ""
        sentences.append(f"{'The other' if shaped else 'All'} runs{among} were not shaped.")
    return " ".join(sentences)


def _samples(findings: Findings) -> str:
    times = [value for value in findings.values if METRICS[value.cell.entry.metric].dimension == "time"]
    counts = [value.ours.n for value in times if value.ours]
    sentences = ["Bytes are exact counts, framing included."]
    if counts and max(counts) == 1:
        sentences.append("Each time is from one run, and so has no interval.")
    elif counts:
        sentences.append(f"Each time is the mean of {span(counts, 'run')}, with Student's {CONFIDENCE:.0%} interval.")
    if any(value.status == "composed" for value in findings.values):
        sentences.append(f"Values marked {COMPOSED_MARK} are {STATUS_MARKS[COMPOSED_MARK]}")
    if any(value.status == "extrapolated" for value in findings.values):
        sentences.append("Values marked ≈ are extrapolated from smaller measured sizes, and ≥ marks a lower bound.")
    return " ".join(sentences)
