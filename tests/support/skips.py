"""Fails if the JUnit files in a folder show a test that was skipped for a reason that CI does not allow."""

import sys
from pathlib import Path
from xml.etree import ElementTree

# Parts of the reasons. Each is something that CI cannot install or does not grant.
ALLOWED = (
    "LIBOTE_ROOT",
    "MIRACL_ROOT",
    "MIRACL_CLASSIC_ROOT",
    "../shared",
    "UPSI_VECTORS",
    "The wheels on PyPI need a CPU with AVX-512",
    "run make test-micro",
    "take minutes under the sanitizers",
)


def unexpected_skips(folder):
    for path in sorted(folder.glob("*.xml")):
        for case in ElementTree.parse(path).iter("testcase"):
            if (skipped := case.find("skipped")) is not None:
                # CTest has the reason in the test's output.
                reason = f"{skipped.get('message')} {skipped.text or ''} {case.findtext('system-out', '')}"
                if not any(allowed in reason for allowed in ALLOWED):
                    yield f"{path.name}: {case.get('name')} was skipped: {reason.strip()}"


if __name__ == "__main__":
    sys.exit("\n".join(unexpected_skips(Path(sys.argv[1]))) or None)
