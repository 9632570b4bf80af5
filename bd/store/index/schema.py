"""The tables of the index."""

FILE_NAME = "index-2.sqlite"
# An index of another version is rebuilt. Raise this when the tables or their rules change.
VERSION = 7

# The status, in the index alone, of an issue whose file cannot be read. It blocks its dependents.
UNREADABLE = "(unreadable)"
# And that of the stand-in for a peer's unclosed issue. No list has either.
IN_PEER = "(in a peer)"
UNLISTED = (UNREADABLE, IN_PEER)

# The entry of `facts` that stands in for a config that cannot be read.
LAST_CONFIG = "last_config"

# The entry that is set while most files do not know which commit last changed them.
UNATTRIBUTED = "unattributed"

# Conditions on a row of `issues`.
EXPIRED = "claim IS NOT NULL AND lease_end <= {now}"
# `for_person` is 1 if an issue waits for a person, and 2 if that is for an outsider's doing.
HELD_BY_FORGE = "for_person = 2"
STRANDED = "key IN (SELECT key FROM stranded)"

# A condition on a row of `checkout`. Only a file has a dot after its first character.
WATCHED_FOLDER = "watched AND NOT instr(substr(path, 2), '.')"

# A table of `happenings.Happening`s. Its parameters are the kinds, the start and the end.
HAPPENED = """(
    SELECT key, closing AS kind, closed AS at, '' AS event FROM issues WHERE closed IS NOT NULL
    UNION ALL SELECT key, kind, at, event FROM happenings
    UNION ALL SELECT key, 'ran', at, run FROM runs
) WHERE kind IN (SELECT value FROM json_each(?)) AND at >= ? AND at < ?"""

# No table may be named `meta`. Finding none, a bd that does not check the version makes an index of
# its own, and does not write to this one by other rules.
SCHEMA = f"""
CREATE TABLE facts (name TEXT PRIMARY KEY, value) WITHOUT ROWID;
CREATE TABLE files (
    path TEXT NOT NULL UNIQUE, kind TEXT, key TEXT, blob TEXT, changed_in TEXT,
    conflicted INT, problem TEXT, body TEXT
);
CREATE INDEX files_by_key ON files (kind, key);
CREATE INDEX files_in_trouble ON files (path) WHERE problem IS NOT NULL;
CREATE INDEX files_in_conflict ON files (path) WHERE conflicted;
CREATE TABLE issues (
    key TEXT PRIMARY KEY, id TEXT, tail TEXT, title TEXT, status TEXT, priority INT, type TEXT,
    assignee TEXT, created INT, updated INT, closed INT, deferred_until INT, estimate INT,
    live INT, workable INT, awaiting_approval INT, claim TEXT, worker TEXT, takeover_at INT,
    lease_end INT, pool TEXT, scope TEXT, retry_at INT, needs TEXT,
    returned_by TEXT, returned_at INT, place TEXT, due INT, due_at TEXT, numbered TEXT,
    assignee_name TEXT, creator_name TEXT, author TEXT,
    closing TEXT, pull_request INT, forge_link TEXT, owes INT,
    dropped INT DEFAULT 0, for_person INT DEFAULT 0,
    blocked INT DEFAULT 0, hidden_until INT DEFAULT 0, score INT DEFAULT 0, effective_priority INT
) WITHOUT ROWID;
CREATE INDEX issues_by_tail ON issues (tail);
CREATE INDEX issues_by_status ON issues (status);
CREATE INDEX issues_live
    ON issues (status, blocked, workable, type, hidden_until, for_person, created, live) WHERE live;
CREATE INDEX issues_by_type ON issues (type, status) WHERE type != 'task';
CREATE INDEX issues_assigned ON issues (assignee, status) WHERE assignee IS NOT NULL;
CREATE INDEX issues_ready ON issues (effective_priority, score DESC, created, place)
    WHERE live AND NOT blocked AND workable;
CREATE INDEX issues_listed ON issues (priority, created DESC, place) WHERE live;
CREATE INDEX issues_claimed ON issues (claim, worker, pool) WHERE claim IS NOT NULL;
CREATE INDEX issues_needing ON issues (needs) WHERE needs IS NOT NULL;
CREATE INDEX issues_titles ON issues (title, live, workable) WHERE live AND workable;
CREATE INDEX issues_due ON issues (due, due_at) WHERE due IS NOT NULL;
CREATE INDEX issues_numbered ON issues (numbered) WHERE numbered IS NOT NULL;
CREATE INDEX issues_closed ON issues (closed DESC, place, closing) WHERE closed IS NOT NULL;
CREATE INDEX issues_dropped ON issues (dropped) WHERE dropped;
CREATE INDEX issues_with_pull_requests ON issues (pull_request) WHERE pull_request;
CREATE INDEX issues_linked ON issues (forge_link, live, owes) WHERE forge_link IS NOT NULL;
CREATE TABLE stranded (key TEXT, waiter TEXT, dropped TEXT, PRIMARY KEY (key, waiter, dropped))
    WITHOUT ROWID;
CREATE TABLE notices (
    key TEXT, name TEXT, id TEXT, kind TEXT, actor TEXT, at INT, text TEXT, not_for TEXT,
    PRIMARY KEY (key, name, id)
) WITHOUT ROWID;
CREATE INDEX notices_by_name ON notices (name, at);
CREATE TABLE cycle_members (key TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE metadata (key TEXT, name TEXT, value TEXT, PRIMARY KEY (key, name, value))
    WITHOUT ROWID;
CREATE INDEX metadata_by_name ON metadata (name, value);
CREATE TABLE commits (key TEXT, sha TEXT, PRIMARY KEY (key, sha)) WITHOUT ROWID;
CREATE INDEX commits_by_sha ON commits (sha);
CREATE TABLE runs (
    key TEXT, run TEXT, at INT, seconds REAL, input_tokens INT, output_tokens INT, cost_usd REAL,
    PRIMARY KEY (key, run)
) WITHOUT ROWID;
CREATE INDEX runs_by_time ON runs (at);
CREATE TABLE happenings (key TEXT, event TEXT, kind TEXT, at INT, PRIMARY KEY (key, event))
    WITHOUT ROWID;
CREATE INDEX happenings_by_time ON happenings (at, kind);
CREATE TABLE labels (key TEXT, label TEXT, PRIMARY KEY (key, label)) WITHOUT ROWID;
CREATE INDEX labels_by_name ON labels (label);
CREATE TABLE edges (
    source TEXT, target TEXT, kind TEXT, any_child INT, inherited INT,
    PRIMARY KEY (source, target, kind)
) WITHOUT ROWID;
CREATE INDEX edges_inherited ON edges (source) WHERE inherited;
CREATE INDEX edges_to_successors ON edges (source) WHERE kind IN ('duplicates', 'supersedes');
CREATE INDEX edges_awaiting ON edges (target) WHERE kind = 'waits-for';
CREATE INDEX edges_by_target ON edges (target, kind);
CREATE TABLE texts (number INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT UNIQUE, body TEXT);
CREATE TABLE checkout (
    path TEXT PRIMARY KEY, stamp INT DEFAULT 0, watched INT DEFAULT 1, due INT DEFAULT 0
) WITHOUT ROWID;
CREATE INDEX checkout_watched ON checkout (path, stamp, watched) WHERE watched;
CREATE INDEX checkout_folders ON checkout (path, stamp, watched) WHERE {WATCHED_FOLDER};
CREATE INDEX checkout_due ON checkout (path) WHERE due;
"""
