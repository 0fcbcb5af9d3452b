"""How long a host's unchanged pages may outlive their lifetime."""

from dataclasses import dataclass


@dataclass(eq=False)
class Allowance:
    """All of the host's kept entries refer to one, so that a write ends the keeping of them all at once."""

    seconds: float
    since: float  # a copy that was asked for before this is not kept
    edit_gap: float  # the usual time between edits
    checked_until: float = 0.0  # after this, the site may have changed unnoticed

    def horizon(self, now: float) -> float:
        """How long a copy that is fetched now can be expected to last."""
        return min(self.seconds, max(self.edit_gap, now - self.since))
