"""Issues and acts for tests of rules, which need no repository."""

from bd.model import claims, ids, times
from bd.model.events import Act, Identity
from bd.model.fields import normalize, with_defaults

NOW = times.to_instant("2027-01-01T00:00:00Z")


def issue(**fields):
    return normalize(with_defaults({"id": "bd-a", "title": "A", **fields}, times.to_stamp(NOW)))


def act(actor="ana", worker="wt-1", *, named=False, minutes=0, force=False):
    who = Identity(actor, worker, named)
    return Act(who, NOW + round(minutes * times.MINUTE), ids.random_token(), force)


def claimed(by=None, **fields):
    """An issue held for an hour."""
    made = issue(**fields)
    claims.take(made, by or act(), times.HOUR, None)
    return normalize(made)
