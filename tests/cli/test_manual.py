"""The manual against the project: its links, its commands and its generated page.

Every command in a shell block is parsed against the real command line. Those of the README and the guides are also
run at small sizes, except the ones in ONLY_PARSED.
"""

import importlib
import itertools
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
import typer

from support.command import Upsi
from support.paths import CHECKOUT
from support.service import serving
from upsi_bench.cli.main import COMMANDS, _app_for

PAGES = sorted([*CHECKOUT.glob("*.md"), *CHECKOUT.glob("docs/**/*.md")])
GUIDES = [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/guides/*.md"))]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)

# Patterns of the commands that are not run, with what they need.
ONLY_PARSED = {
    r"^(?!inventory).*--lab |shard": "a lab or a cluster",
    r"--client adb|^devices": "a phone",
    r"--plugin (my-plugin|examples/cm20)": "a build of the party; test_plugins.py runs these",
    r"--cert |example.org": "a certificate and a host; test_serve.py runs TLS",
    r"^accept": "a nightly history; the tests of `upsi nightly` run it",
}


def name_of(page):
    return str(page.relative_to(CHECKOUT))


def text_of(page):
    return page.read_text(encoding="utf-8")


def prose_of(page):
    return FENCED.sub("", text_of(page))


def plain(markdown):
    """On one line, and without the links' targets."""
    return " ".join(re.sub(r"\[([^]]+)\]\([^)]+\)", r"\1", markdown).split())


def blocks_of(page, language):
    return [block for tag, block in FENCED.findall(text_of(page)) if tag == language]


def anchors_of(page):
    """As GitHub derives them from the headings."""
    headings = re.findall(r"^#+ (.+)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def exists(target, folder):
    path, _, anchor = target.partition("#")
    return (folder / path).exists() and (not anchor or anchor in anchors_of(folder / path))


def commands_of(page, program):
    """The arguments of each call of that program in the page's shell blocks."""
    lines = "\n".join(blocks_of(page, "sh")).replace("\\\n", " ").replace(" && ", "\n").splitlines()
    calls = (shlex.split(re.sub(r"^(\w+=\S+ )*| &$", "", line), comments=True) for line in lines)
    return [words[1:] for words in calls if words and Path(words[0]).name == program]


def commands_named(name):
    """That command of upsi, or those of its group, by their words."""
    command = typer.main.get_command(_app_for(name)).commands[name]
    group = getattr(command, "commands", None)
    return {(name, word): each for word, each in group.items()} if group else {(name,): command}


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_to_a_file_and_a_heading(page):
    targets = re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose_of(page))
    targets = [page.name + target if target.startswith("#") else target for target in targets]
    assert [target for target in targets if not exists(target, page.parent)] == []


def test_the_readme_links_every_page():
    linked = set(re.findall(r"\]\(([^)#]+)", text_of(CHECKOUT / "README.md")))
    assert [name_of(page) for page in CHECKOUT.glob("docs/**/*.md") if name_of(page) not in linked] == []


@pytest.mark.skipif(not (CHECKOUT / ".git").exists(), reason="this is not a git checkout")
def test_the_pages_that_the_source_names_exist():
    # rust_abi_1 is a plug-in as the first release wrote it, and never changes.
    search = ["git", "grep", "-IoE", r"docs/[A-Za-z0-9/_-]+\.[a-z]+(#[a-z0-9-]+)?", "--", ":!*/rust_abi_1/*"]
    mentions = subprocess.run(search, cwd=CHECKOUT, stdout=subprocess.PIPE, text=True, check=True).stdout.splitlines()
    assert [mention for mention in mentions if not exists(mention.partition(":")[2], CHECKOUT)] == []


def test_upsi_accepts_every_command():
    commands = [arguments for page in PAGES for arguments in commands_of(page, "upsi")]
    assert len(commands) > 40
    for arguments in commands:
        assert arguments[0] in COMMANDS
        named = commands_named(arguments[0])
        (words,) = (words for words in named if list(words) == arguments[: len(words)])
        named[words].make_context(shlex.join(arguments), arguments[len(words) :])


def test_every_option_and_its_variable_is_documented():
    documented = set(re.findall(r"[\w-]+", "\n".join(map(text_of, PAGES))))
    options = [option for name in COMMANDS for command in commands_named(name).values() for option in command.params]
    names = {name for option in options for name in (*option.opts, option.envvar or "")}
    assert {name for name in names if name.startswith(("--", "UPSI_"))} - documented == set()


def test_the_makefile_has_every_target_and_variable():
    makefile = text_of(CHECKOUT / "Makefile")
    calls = [words for page in PAGES for words in commands_of(page, "make") if words[0] != "-C"]
    calls += [shlex.split(call) for page in PAGES for call in re.findall(r"`make ([^`]+)`", prose_of(page))]
    words = {word.strip("[]") for call in calls for word in call}
    targets = {word for word in words if "=" not in word}
    variables = {word.partition("=")[0] for word in words - targets}
    assert targets - set(re.findall(r"^([\w-]+):", makefile, re.MULTILINE)) == set()
    assert variables - set(re.findall(r"\$\((\w+)\)", makefile)) == set()


def value_of(option, arguments):
    return arguments[arguments.index(option) + 1]


def at_small_sizes(arguments):
    command, small = arguments[0], {}
    if command in ("run", "versus") and "--server-set" not in arguments:
        small = {"--server-size": "256", "--client-size": "8", "--repeat": "2"}
    if command == "load":
        small = {"--server-size": "256", "--client-size": "8", "--seconds": "0.2"}
    if command == "versus":
        small["--link"] = "none"
    if command in ("reproduce", "sweep"):
        small["--scale"] = "smoke"
    if command == "reproduce":
        small["--out"] = f"results/{value_of('--scale', arguments)}"
    kept = [word for previous, word in itertools.pairwise(["", *arguments]) if not small.keys() & {previous, word}]
    return [*kept, *(f"{option}={value}" for option, value in small.items())]


def runnable(page):
    commands = commands_of(page, "upsi")
    return [words for words in commands if not any(re.search(pattern, " ".join(words)) for pattern in ONLY_PARSED)]


@pytest.fixture
def servers():
    with ExitStack() as stack:
        yield stack


@pytest.mark.parametrize("page", list(filter(runnable, GUIDES)), ids=name_of)
def test_the_commands_run_in_their_order(page, tmp_path, servers):
    shutil.copytree(CHECKOUT / "examples", tmp_path / "examples")
    (tmp_path / "lab.toml").write_text(blocks_of(CHECKOUT / "docs/guides/lab.md", "toml")[0])
    (tmp_path / "registered.txt").write_text("+493023125001\n+493023125002\n")
    (tmp_path / "contacts.txt").write_text("+493023125002\n+493023125003\n")
    (tmp_path / "contacts.vcf").write_text("BEGIN:VCARD\nVERSION:3.0\nFN:A\nTEL:030 23125002\nEND:VCARD\n")
    addresses = {}
    for written in runnable(page):
        arguments = [addresses.get(word, word) for word in written]
        if arguments[0] == "serve":  # On a free port.
            *command, _, address = arguments
            addresses[address] = servers.enter_context(serving(Upsi(tmp_path), *command[1:])).address
            continue
        # Commands that write a report take longer to import than to run.
        upsi = Upsi(tmp_path, in_process=arguments[0] not in ("run", "discover"))
        if arguments[0] == "compare":  # Its exit code depends on the noise in two samples.
            assert "gc-aes" in upsi(*arguments, code=None).stdout
            continue
        stdout = upsi(*at_small_sizes(arguments)).stdout
        if "--matches" in arguments:
            path = value_of("--matches", arguments)
            assert (stdout if path == "-" else text_of(tmp_path / path)) == "+493023125002\n"


@pytest.fixture
def results_page(monkeypatch):
    monkeypatch.syspath_prepend(CHECKOUT / "bench/speed")
    return importlib.import_module("page")


def test_the_results_page_is_current(results_page):
    assert text_of(results_page.PAGE) == results_page.render(), "run `make results-page`"


def test_the_speed_benchmark_leaves_records_that_the_page_reads(results_page, tmp_path):
    peer = shlex.join([sys.executable, "-c", """print('{"extension_ms": 12.5}')"""])
    script = Upsi(tmp_path, program=(sys.executable, CHECKOUT / "bench/speed/targets.py"))
    assert "the peer 12.5, ratio" in script("--only=ot", "--turns=2", "--out=speed", "--peer", peer).stdout
    speed, groups = results_page.Speed(tmp_path / "speed"), results_page.GROUPS
    assert speed.samples == 2
    # IKNP sends 16 bytes for each of 2^17 OTs.
    assert speed.figure(groups["ot"][0], "to_server", "base", 2**20) == "2.00"
    assert speed.figure(groups["oprfs"][0], "time", "base", 1) == "not measured"


def test_the_readme_repeats_only_figures_of_the_results_page():
    def numbers(text):
        return set(re.findall(r"\d+(?:[.,^]\d+)*", text))

    readme, results = text_of(CHECKOUT / "README.md"), text_of(CHECKOUT / "docs/results.md")
    assert numbers(readme[readme.index("## Figures") : readme.index("## Limits")]) - numbers(results) == set()
    claims = re.search(r"(\d+) claims, (\d+) hold, (\d+) differs?, (\d+) \w+ undecided and (\d+) ", plain(readme))
    assert f"| all papers | {' | '.join(claims.groups())} |" in results
