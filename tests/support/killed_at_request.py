"""Runs bd, and kills it once it has had the reply to its Nth request to a forge.

python killed_at_request.py N ARGUMENTS...
"""

import itertools
import os
import signal
import sys

from bd.cli.main import main
from bd.forges.client import Client

_exchange, _count = Client._exchange, itertools.count(1)


def _request_then_die(*arguments, **options):
    reply = _exchange(*arguments, **options)
    if next(_count) == int(sys.argv[1]):
        os.kill(os.getpid(), signal.SIGKILL)
    return reply


Client._exchange = _request_then_die
sys.exit(main(sys.argv[2:]))
