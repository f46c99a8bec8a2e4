"""`upsi oprf` and `upsi prf`."""

import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from upsi_bench.base.errors import RunError, UsageError
from upsi_bench.cli import options
from upsi_bench.cli.output import print_json
from upsi_bench.model.case import Case
from upsi_bench.parties.catalogue import Catalogue
from upsi_bench.parties.native.steering import job_of
from upsi_bench.parties.parts import find_part, parse_settings
from upsi_bench.plugins.conformance import NO_PROOF, Suite
from upsi_bench.plugins.programs import programs_with
from upsi_bench.plugins.template import LANGUAGES, write_template
from upsi_bench.testbed.options import TestbedOptions

app = Typer(rich_markup_mode=None)


@app.command()
def new(
    name: Annotated[str, Argument(metavar="NAME", help="What `upsi run` will call it.")],
    folder: Annotated[Path, Argument(metavar="DIR", help="Where to write it.")],
    lang: Annotated[str, Option(metavar="cpp|rust", help="Its language.")] = "cpp",
    as_json: options.Json = False,
) -> None:
    """Write a small working OPRF, for you to change."""

    language = options.choose("language", "cpp" if lang == "c++" else lang, LANGUAGES)
    files = [str(path) for path in write_template(name, folder, language, Catalogue(TestbedOptions()).on_axis("oprf"))]
    if as_json:
        print_json({"name": name, "files": files})
        return
    plugin = f"--plugin {shlex.quote(str(folder))}"
    print(f"Wrote {', '.join(files)}. Next:")
    print(f"  upsi oprf check {name} {plugin}\n  upsi versus {name} gc-lowmc ecc-nr oprf-ristretto255 {plugin}")


@app.command()
def check(
    name: Annotated[str, Argument(metavar="NAME", help="An OPRF; see `upsi list`.")],
    ot: Annotated[str | None, Option(metavar="NAME", help="The OT extension.")] = None,
    settings: options.SettingPairs = None,
    plugin: options.PluginFolders = None,
    timeout: Annotated[int, Option(metavar="SECONDS", min=1, max=10**6, help="When one trial counts as hung.")] = 120,
    as_json: options.Json = False,
) -> None:
    """Run the conformance suite. It is no proof of security."""

    programs = programs_with(plugin)
    catalogue = Catalogue(TestbedOptions(programs=programs))
    if find_part(catalogue.parts(), "oprf", name).driver:
        raise UsageError(f"{name} is a whole protocol, and has no OPRF to check")
    case = Case(protocol=name, ot=ot, settings=parse_settings(settings), server_size=1, client_size=1)
    job, verdicts = job_of(case, catalogue.check(case).info.settings), []
    for verdict in Suite(programs.party(), job, timeout).verdicts():
        verdicts.append(verdict)
        if not as_json:
            words = f"ok      {verdict.claim}" if verdict.passed else f"FAILED  {verdict.claim}: {verdict.detail}"
            print(words, flush=True)
    failed = [verdict.name for verdict in verdicts if not verdict.passed]
    if as_json:
        print_json({"name": name, "ok": not failed, "checks": [asdict(each) for each in verdicts], "note": NO_PROOF})
    else:
        print(NO_PROOF)
    if failed:
        raise RunError(f"{name} failed these checks: {', '.join(failed)}")


def prf(
    oprf: Annotated[str, Argument(metavar="OPRF", help="See `upsi list`.")],
    key: Annotated[str, Option(metavar="HEX", help="The key.")],
    input_hex: Annotated[str, Option("--input", metavar="HEX", help="The input, which is not hashed.")],
    settings: options.SettingPairs = None,
    as_json: options.Json = False,
    plugin: options.PluginFolders = None,
) -> None:
    key, input_hex = options.parse_hex("--key", key), options.parse_hex("--input", input_hex)
    catalogue = Catalogue(TestbedOptions(programs=programs_with(plugin)))
    if catalogue.require_backend(oprf) is not catalogue.native:
        raise UsageError(f"{oprf} is an external party, which shows no plain PRF")
    value = catalogue.native.prf(oprf, parse_settings(settings), key, input_hex)
    if as_json:
        print_json({"output": value})
    else:
        print(value)
