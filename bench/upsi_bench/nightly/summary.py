"""The outcomes of a comparison or a night: for the terminal, and as JSON, Markdown and JUnit XML."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from xml.etree import ElementTree

from upsi_bench.nightly.judge import VERDICTS, Outcome, exit_code

_RESULTS = {0: "passed", 1: "failed", 3: "inconclusive"}
_JUNIT = {"failed": "error", "slower": "failure", "inconclusive": "skipped"}
_COLUMNS = ["case", "verdict", "ratio", "interval", "samples", "note"]


@dataclass(frozen=True)
class Summary:
    outcomes: Sequence[Outcome]
    # Of a night: the commit of each side, each commit's hash and subject, and the parts that have no case.
    sides: Mapping[str, str] = field(default_factory=dict)
    titles: Mapping[str, str] = field(default_factory=dict)
    left_out: Sequence[str] = ()
    seconds: float = 0

    @property
    def exit_code(self) -> int:
        return exit_code(self.outcomes)

    @property
    def headline(self) -> str:
        counts = Counter(outcome.verdict for outcome in self.outcomes)
        tally = ", ".join(f"{counts[verdict]} {verdict}" for verdict in VERDICTS if counts[verdict])
        return f"{'Recorded' if set(counts) == {'new'} else _RESULTS[self.exit_code].capitalize()}: {tally}."

    def context(self) -> list[str]:
        lines = [f"{side.capitalize()}: {self.titles[commit]}" for side, commit in self.sides.items()]
        return lines + [f"Left out {reason}" for reason in self.left_out]

    def table(self) -> list[list[str]]:
        """The headings, and the worst outcome first."""
        return [_COLUMNS, *map(self._cells, sorted(self.outcomes, key=lambda each: VERDICTS.index(each.verdict)))]

    def as_json(self) -> dict[str, object]:
        night = {**self.sides, "left_out": self.left_out, "seconds": self.seconds} if self.sides else {}
        return {"result": _RESULTS[self.exit_code], **night, "cases": list(map(asdict, self.outcomes))}

    def markdown(self) -> str:
        headings, *rows = ([re.sub(r"([\\|<*_`\[])", r"\\\1", cell) for cell in row] for row in self.table())
        table = [f"| {' | '.join(row)} |" for row in (headings, ["---"] * len(headings), *rows)]
        return "\n".join([f"## {self.headline}", "", *(f"- {line}" for line in self.context()), "", *table, ""])

    def junit(self) -> bytes:
        tags = Counter(_JUNIT.get(outcome.verdict) for outcome in self.outcomes)
        counts = {"tests": len(self.outcomes), "failures": tags["failure"], "errors": tags["error"]}
        counts["skipped"] = tags["skipped"]
        root = ElementTree.Element("testsuites")
        suite = ElementTree.SubElement(root, "testsuite", {key: str(n) for key, n in counts.items()}, name="upsi")
        for outcome in self.outcomes:
            name, *cells = self._cells(outcome)
            case = ElementTree.SubElement(suite, "testcase", classname="upsi", name=name)
            text = " ".join(filter(None, [*cells[:3], cells[4]]))
            if tag := _JUNIT.get(outcome.verdict):
                ElementTree.SubElement(case, tag, message=text)
            ElementTree.SubElement(case, "system-out").text = text
        ElementTree.indent(root)
        return bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True))

    def _cells(self, outcome: Outcome) -> list[str]:
        culprits = " or ".join(self.titles[commit] for commit in outcome.culprits)
        measure = outcome.measure if outcome.measure != "total" else None
        notes = [measure and f"the ratio is of {measure}", outcome.note, culprits and f"since {culprits}"]
        cells = [
            f"{outcome.case} (against pinned)" if outcome.against == "pinned" else outcome.case,
            outcome.verdict,
            f"{outcome.ratio:.3f}" if outcome.ratio else "",
            f"{outcome.ci_low:#.4g} to {outcome.ci_high:#.4g}" if outcome.ci_high else "",
            str(outcome.samples or ""),
            "; ".join(filter(None, notes)),
        ]
        # A party's error message may hold anything, and XML has no way to write most control characters.
        return [re.sub(r"[\x00-\x1f]", " ", cell) for cell in cells]
