"""A pause that grows from one try to the next."""

from typing import NamedTuple


class Backoff(NamedTuple):
    shortest: float
    longest: float
    growth: float = 2

    def after(self, pause: float) -> float:
        """The pause that follows this one, in seconds. After 0 comes the shortest."""
        return min(max(pause * self.growth, self.shortest), self.longest)
