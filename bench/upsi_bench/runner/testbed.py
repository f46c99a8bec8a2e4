"""The targets and the links on which cases run."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from upsi_bench.errors import UsageError, unknown_name
from upsi_bench.lab import Lab, LabHost, load_lab
from upsi_bench.runner.catalogue import Catalogue
from upsi_bench.runner.links import SHAPERS as REAL_SHAPERS
from upsi_bench.runner.links import Links
from upsi_bench.runner.plugins import EXTERNAL_MANIFEST, Plugins
from upsi_bench.runner.programs import find_program
from upsi_bench.runner.targets import AUTO, find_host, make_client, make_server, may_be_phones, plain_beside
from upsi_bench.terminal import say
from upsi_devices.android.limits import GUARDS, Limits
from upsi_devices.lease import Lease, lease
from upsi_devices.local import LocalTarget
from upsi_devices.machine import allowed_cores, format_cores, read_there
from upsi_devices.target import Target

if TYPE_CHECKING:
    from upsi_bench.external.party import ExternalParty
    from upsi_bench.runner.phones import Phone

SHAPERS = ["auto", *REAL_SHAPERS]


@dataclass
class Testbed:
    __test__ = False  # Its name looks like a test to pytest.

    server: Target
    client: Target
    catalogue: Catalogue
    lab: Lab
    # As it was asked for, so perhaps "auto".
    shaper: str
    programs: list[Path]
    _links: Links
    _wait: bool
    _cleanup: ExitStack
    # Set where the client is a phone.
    phone: "Phone | None" = None
    # The same cores without a container, where nobody but `auto` has asked for one.
    plain_server: Target | None = None
    _leases: list[Lease] = field(default_factory=list)

    def claim(self) -> None:
        """Leases the server's cores, or checks that we still hold them. Raises LeaseBusy.

        It is left until the first measurement, so that nobody queues for hours to learn of a typing error.
        """
        if not self._leases:
            for target in (self.server,) if self.phone else (self.server, self.client):
                _check_cores(target)
            cores = [f"core-{core}" for core in self.server.cores]
            self._leases.append(self._cleanup.enter_context(lease(self.server.host, cores, self._wait)))
        for held in (*self._leases, *([self.phone.lease] if self.phone else [])):
            held.check()

    @property
    def links(self) -> Links:
        self.claim()
        return self._links

    def input_files(self) -> list[Path]:
        """What a run reads besides its sets, its plug-ins and the lab file."""
        ssh_config = os.environ.get("UPSI_SSH_CONFIG") or Path.home() / ".ssh"
        return [*self.programs, *self.lab.trace_files, Path(ssh_config)]

    def server_for(self, party: "ExternalParty | None") -> Target:
        """`server`, unless that is a container of our own choice, in which this party cannot run."""
        if party and self.plain_server and party.obstacle("server", self.server):
            return self.plain_server
        return self.server

    def obstacle(self, party: "ExternalParty") -> str | None:
        """Why these targets cannot run an external party."""
        return party.obstacle("server", self.server_for(party)) or party.obstacle("client", self.client)


def open_catalogue(
    lab: Lab | None = None,
    plugins: Sequence[Path] | None = None,
    obstacle: Callable[["ExternalParty"], str | None] = lambda _: None,
) -> Catalogue:
    """Every target runs the same program, so this machine can answer for all."""
    given = Plugins.of(plugins)

    def externals() -> Iterator["ExternalParty"]:
        from upsi_bench.external.party import load_parties

        yield from load_parties([folder / EXTERNAL_MANIFEST for folder in given.external])

    catalogue = Catalogue(LocalTarget(given.party()), lab.profiles() if lab else {}, externals(), obstacle)
    if given.external:
        _ = catalogue.externals  # A mistake in the user's manifest shows at once.
    return catalogue


@dataclass(frozen=True)
class Setup:
    """What the user asked for, completed from the lab file's roles."""

    lab: Lab
    server: str
    client: str
    shaper: str
    accept_link: bool
    wait: bool
    limits: Limits
    plugins: Plugins = field(default_factory=Plugins)

    def phones(self, several: bool) -> AbstractContextManager[list["Phone"]]:
        """Leases the phones that the client stands for, if any."""
        if not may_be_phones(self.client, self.lab):
            return nullcontext([])
        from upsi_bench.runner.phones import take_phones

        find_host("local" if self.server == AUTO else self.server, self.lab)  # A typing error comes first.
        return take_phones(self.client, self.lab, self.limits, self.wait, several, self.plugins.arm64_party)

    @contextmanager
    def testbed(self, phone: "Phone | None" = None) -> Iterator[Testbed]:
        """Leaving the block undoes everything on every host. The phone stays its holder's."""
        lab, server_name = self.lab, (phone and phone.candidate.entry.server) or self.server
        client_name = "local" if self.client == AUTO else self.client
        party, link = self.plugins.party(), find_program("upsi-link")
        client_host = phone.candidate.host if phone else find_host(client_name, lab)
        # The leases end last, when nothing of ours is left on the cores.
        with ExitStack() as leases, ExitStack() as stack:
            server = stack.enter_context(
                closing(make_server(server_name, client_host, lab, party, self.plugins.arm64_party))
            )
            if phone and phone.target.connection == "wifi" and not server.address:
                raise UsageError(f"{phone.name} is on WiFi, so its server needs an `address` in the lab file")
            client: Target
            if phone:
                client = phone.target
            else:
                client = stack.enter_context(closing(make_client(client_name, lab, party, self.plugins.arm64_party)))
            at = _link_host(lab, "local" if server_name == AUTO else server_name)
            links = stack.enter_context(
                Links(server, client, self.shaper, link, at.host, at.interface, self.accept_link, self.wait)
            )
            programs = [party, link]
            testbed: Testbed = Testbed(
                server,
                client,
                open_catalogue(lab, self.plugins.folders, lambda external: testbed.obstacle(external)),
                lab,
                self.shaper,
                programs,
                links,
                self.wait,
                leases,
                phone,
                plain_beside(server, lab, party) if server_name == AUTO else None,
            )
            yield testbed


def read_setup(
    server: str | None = None,
    client: str | None = None,
    shaper: str | None = None,
    lab: Path | None = None,
    accept_link: bool = False,
    wait: bool = False,
    default: str = "local",
    ignored_guards: Sequence[str] | None = None,
    plugins: Sequence[Path] | None = None,
) -> Setup:
    """What is None comes from the lab file's roles. `default` is the target for a role that they leave open too."""
    setting = load_lab(lab) if lab else Lab()
    roles = setting.roles
    shaper = shaper or roles.shaper or "auto"
    if shaper not in SHAPERS:
        raise unknown_name("shaper", shaper, SHAPERS)
    for guard in ignored_guards or ():
        if guard not in GUARDS:
            raise unknown_name("guard", guard, GUARDS)
    limits = Limits(**dict(setting.guards), ignored=frozenset(ignored_guards or ()))
    server, client = server or roles.server or default, client or roles.client or default
    return Setup(setting, server, client, shaper, accept_link, wait, limits, Plugins.of(plugins))


@contextmanager
def open_testbed(
    server: str | None = None,
    client: str | None = None,
    shaper: str | None = None,
    lab: Path | None = None,
    accept_link: bool = False,
    wait: bool = False,
    default: str = "local",
    ignored_guards: Sequence[str] | None = None,
    plugins: Sequence[Path] | None = None,
) -> Iterator[Testbed]:
    """One server and one client, which is the first free phone where `client` stands for several. See read_setup."""
    setup = read_setup(server, client, shaper, lab, accept_link, wait, default, ignored_guards, plugins)
    with setup.phones(several=False) as phones, setup.testbed(*phones) as testbed:
        if phones and setup.client != phones[0].name:
            say(f"The client runs on {phones[0].name} ({phones[0].target.facts.model}).")
        yield testbed


def _link_host(lab: Lab, server: str) -> LabHost:
    """The host whose interface may be shaped: the one that has the role, or else the server's."""
    return lab.hosts[lab.roles.link_host] if lab.roles.link_host else find_host(server, lab)


def _check_cores(target: Target) -> None:
    there = allowed_cores(read_there(target.host))
    if absent := [core for core in target.cores if core not in there]:
        raise UsageError(
            f"the lab file's `cores` for {target.host.name} include {format_cores(absent)}: "
            f"expected some of {format_cores(there)}"
        )
