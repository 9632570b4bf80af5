"""A network that fails on cue, and processes that die at a chosen step."""

import contextlib
import itertools
import os
import signal
import sys

import pytest

from bd.git.network import Unconfirmed, Unreachable
from bd.git.remote import Remote

from support.world import sized

# What a write does to the world. A crash between any two of these must be harmless.
_STEPS = ("subprocess.Popen", "os.rename", "os.remove", "os.mkdir", "os.truncate", "fcntl.flock")


@contextlib.contextmanager
def network(*, lands, then_unreachable=False, reply=None):
    """The first push gets no reply or a wrong one, whether or not it `lands`."""
    push, fetch = Remote.push, Remote.fetch
    has_failed = False

    def faulty_push(remote, base, tip):
        nonlocal has_failed
        if has_failed:
            return push(remote, base, tip)
        if lands:
            push(remote, base, tip)
        has_failed = True
        raise reply or Unconfirmed("the connection broke")

    def faulty_fetch(remote, *arguments, **options):
        if has_failed and then_unreachable:
            raise Unreachable("the network is down")
        return fetch(remote, *arguments, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Remote, "push", faulty_push)
        patch.setattr(Remote, "fetch", faulty_fetch)
        yield


def steps():
    """The steps at which a sweep kills: all of them, or in `make test` every third."""
    return itertools.count(0, sized(sample=3, whole=1))


def killed_at(step, work):
    """Run `work` in a child that gets SIGKILL at its `step`th effect. True if it got that far.

    The caller must have no index open, as SQLite's locks do not survive a fork.
    """
    if not hasattr(os, "fork"):
        pytest.skip("this platform cannot fork")
    child = os.fork()
    if child:
        status = os.waitpid(child, 0)[1]
        assert os.WIFSIGNALED(status) or os.WEXITSTATUS(status) == 0
        return os.WIFSIGNALED(status)
    left = step

    def count(event, _):
        nonlocal left
        if event in _STEPS:
            left -= 1
            if left < 0:
                os.kill(os.getpid(), signal.SIGKILL)

    status = 1
    try:
        sys.addaudithook(count)
        work()
        status = 0
    finally:
        os._exit(status)
