"""A night and a morning across two clones, by command line."""

import pytest

from support import morning


class AtTerminal:
    def __init__(self, clone):
        self._bd = clone.bd

    def read(self, name):
        return self._bd("review", name, "--diff").out

    def accept(self, name):
        self._bd("review", name, "--accept")

    def send_back(self, name, reason, note):
        self._bd("reject", name, "--reason", "{}\n{}:{}: {}".format(reason, *note))

    def drop(self, name):
        assert "its change is not merged" in self._bd("close", name, "-r", "LGTM", code=1).err
        self._bd("close", name, "--not-planned")


@pytest.mark.slow
def test_ten_changes_are_reviewed_and_merged_from_another_clone(pools, ana, bob):
    morning.play(pools, ana, bob, AtTerminal(bob))
