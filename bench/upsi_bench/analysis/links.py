"""A link's name with its rates and round-trip time, since papers give one name to different links."""

from collections.abc import Iterable

from upsi_bench.model.record import Record
from upsi_netem.profiles import LinkProfile, parse_link


def link_text(name: str, records: Iterable[Record] = ()) -> str:
    """The figures come from a record that ran on the link, or else from the built-in link of that name."""
    if name == "none":
        return "no link"
    for record in records:
        if name in (record.case.link, record.link.name) and (asked := record.link.asked):
            return LinkProfile(name, asked.down_mbit, asked.up_mbit, asked.rtt_ms).describe()
    try:
        profile = parse_link(name)
    except ValueError:  # It is a lab file's link, and nothing has run on it yet.
        profile = None
    return profile.describe(name) if profile else name
