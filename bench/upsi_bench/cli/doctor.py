"""`upsi doctor`."""

from dataclasses import asdict, replace

from upsi_bench.base.errors import RunError
from upsi_bench.cli import options
from upsi_bench.cli.output import print_json, print_table
from upsi_bench.cli.testbed_options import with_testbed_options
from upsi_bench.schedule.doctor import examine
from upsi_bench.testbed.options import TestbedOptions
from upsi_bench.testbed.targets import AUTO


@with_testbed_options(default_target=AUTO, without=("accept_link", "ignore_guard"))
def doctor(where: TestbedOptions, as_json: options.Json = False) -> None:
    findings = examine(replace(where, accept_link=True))
    failed = [finding.subject for finding in findings if finding.status == "failed"]
    if as_json:
        print_json({"ok": not failed, "checks": [asdict(finding) for finding in findings]})
    else:
        print_table([[finding.status, finding.subject, finding.detail] for finding in findings])
    if failed:
        raise RunError(f"these checks failed: {', '.join(failed)}")
