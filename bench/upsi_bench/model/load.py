"""A load: the simulated clients of a long-running server, as they were asked for."""

from typing import Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

MOST_CLIENTS = 4096
MOST_ARRIVALS = 10**7
MOST_SECONDS = 86400
USUAL_NEW_CONTACTS = 16


class Load(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    # A closed loop: each client begins a discovery when its last has ended.
    clients: int = Field(default=0, ge=0, le=MOST_CLIENTS)
    # An open loop: so many discoveries a second arrive, whatever became of the earlier ones.
    rate: float = Field(default=0, ge=0)
    # Discoveries begin within this time, and then run to their end.
    seconds: float = Field(gt=0, le=MOST_SECONDS)
    # The share of the discoveries that are those of clients with stored state, and the new contacts in each.
    returning: float = Field(default=0, ge=0, le=1)
    new_contacts: int = Field(default=USUAL_NEW_CONTACTS, ge=0)
    # The server refuses further connections. With 0 it takes all.
    most_connections: int = Field(default=0, ge=0, le=2 * MOST_CLIENTS)

    @model_validator(mode="after")
    def _check_loop(self) -> Self:
        if bool(self.clients) == bool(self.rate):
            raise ValueError("a load needs either clients or a rate")
        if self.rate and not 1 <= self.rate * self.seconds <= MOST_ARRIVALS:
            raise ValueError(f"the rate times the seconds must be from 1 to {MOST_ARRIVALS:,} arrivals")
        return self

    @property
    def arrivals(self) -> int:
        return round(self.rate * self.seconds)

    @property
    def level(self) -> str:
        """Such as "32 clients" or "50 a second"."""
        return f"{self.rate:g} a second" if self.rate else f"{self.clients} client{'s' * (self.clients > 1)}"

    @property
    def conditions(self) -> list[str]:
        """All but its level and its length."""
        returning = f"{100 * self.returning:g}% returning with {self.new_contacts} new contacts"
        limit = f"at most {self.most_connections} connections"
        return [*[returning] * bool(self.returning), *[limit] * bool(self.most_connections)]

    def describe(self) -> str:
        return ", ".join([f"{self.level} for {self.seconds:g} s", *self.conditions])
