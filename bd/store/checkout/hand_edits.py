"""Turning an edited file into a change, under the same rules as a command."""

from __future__ import annotations

from difflib import get_close_matches

from bd.errors import BdError, InvalidDocument, Refused
from bd.formats import decoding, documents, layout
from bd.git.database import Database
from bd.model import edges, ids, merge
from bd.model.fields import FIELD_SYNONYMS, FIELDS, with_defaults
from bd.model.issue import as_issue, differences, same_birth
from bd.model.readers import as_edges
from bd.model.text import quoted
from bd.model.values import Document, Record, as_list, as_mapping, as_text, content_hash
from bd.store.checkout.files import MOST_EDIT_BYTES, EditedFile, base_blob
from bd.store.history.past import last_readable
from bd.store.transaction import Need, Transaction

_PROTECTED = {name: field.set_by for name, field in FIELDS.items() if field.set_by}
_SYNONYMS = {**FIELD_SYNONYMS, "blocked_by": "dependencies"}


def apply_file(tx: Transaction, git: Database, edit: EditedFile) -> None:
    """Apply an edited file. An edit that needs the remote's confirmation is refused."""
    if len(edit.data) > MOST_EDIT_BYTES:
        documents.check_size(len(edit.data))
    apply_text(tx, git, edit.path, decoding.decode(edit.data), seed=f"{edit.path} {edit.stamp}")
    tx.finish()
    issue_id = layout.stem(edit.path)
    if tx.ends_claim():
        raise Refused(
            "this edit would end a claim, which takes a command",
            f"Put the status and assignee back, and run `bd close {issue_id}` "
            f"or `bd release {issue_id}`.",
        )
    if tx.need is not Need.LOCAL:
        tx.warn(f"Your edit of {issue_id} holds work back. Run `bd sync`, so that others heed it.")


def apply_text(tx: Transaction, git: Database, path: str, text: str, seed: str = "") -> None:
    """Merge `text` into the document at `path`, from the version that its first line names."""
    if path.startswith(layout.POOLS):
        raise Refused("only `bd work` writes a pool's record", "Delete the file.")
    text = decoding.unix_lines(text)
    try:
        fields = documents.parse_typed(text)
        current = tx.document(path)
        if current is not None:
            _apply_change(tx, path, _base_of(git, path, text) or current, fields, current)
        elif path == layout.CONFIG or path.startswith(layout.MEMORIES):
            _apply_new_document(tx, path, fields)
        else:
            _apply_new_issue(tx, git, path, fields, seed)
    except InvalidDocument as error:
        raise documents.with_line(error, text) from None


def describe_refusal(path: str, error: BdError) -> str:
    message = error.located(path).message if isinstance(error, InvalidDocument) else None
    message = message or f"{path}: {error.message}"
    return f"{message}. The edit is kept but not recorded. {error.hint}".strip()


def _base_of(git: Database, path: str, text: str) -> Record | None:
    blob = base_blob(text)
    data = git.objects.find(blob) if blob else None
    if blob and data is None:
        # Taken as it stands, the text would put back what a redaction has removed.
        raise Refused(
            "the version that this edit began from is not in the ledger's history",
            "Delete the file and edit the new one, or remove its first line to take it as it is.",
        )
    try:
        return documents.load(path, data) if data else None
    except InvalidDocument:
        return None


def _apply_change(
    tx: Transaction, path: str, base: Record, fields: Record, current: Record
) -> None:
    kind = layout.kind_of(path) or ""
    if kind == "issue":
        kept = {key: base[key] for key in ("id", "created_at", "updated_at")}
        edited = documents.check(path, {**kept, **_complete(tx, fields, base["id"])})
        if same_birth(base, edited):  # YAML tools respell times
            edited["created_at"] = base["created_at"]
        _check_allowed(base, edited, current)
    else:
        edited = documents.check(path, fields)
    if not differences(base, edited):
        return
    merged = merge.MERGERS[kind](base, edited, current)
    if merge.has_new_clash(merged, edited, current):
        tx.warn(
            f"{path} changed while you edited it, and some of your edit clashes. "
            "Nothing is lost: see `bd conflicts`."
        )
    if kind == "issue":
        tx.describe("edit", tx.save({**merged, "updated_at": current["updated_at"]}))
    else:
        tx.put(path, merged)
        tx.subject = f"edit {path}"


def _apply_new_document(tx: Transaction, path: str, fields: Record) -> None:
    if path != layout.CONFIG:
        fields = {"key": layout.stem(path), **fields}
        path = layout.memory_path(as_text(fields["key"]))
        if tx.document(path) is not None:
            raise InvalidDocument("key: another memory has it", f"Edit {path}.", field="key")
    tx.put(path, fields)
    tx.subject = f"edit {path}"


def _apply_new_issue(tx: Transaction, git: Database, path: str, fields: Record, seed: str) -> None:
    is_placed = layout.kind_of(path) == "issue"
    # The id is not random, so that a retry after a crash does not create the issue twice.
    derived = layout.stem(path) if is_placed else ids.derived_id(tx.setting("prefix"), seed)
    issue_id = ids.check_id(as_text(fields.get("id") or derived))
    if tx.find(issue_id):
        if fields.get("id"):
            raise InvalidDocument(
                f"id: {issue_id} exists already",
                "Remove the line to get a new id, or delete this file.",
                field="id",
            )
        return
    issue = with_defaults({**_complete(tx, fields, issue_id), "id": issue_id}, tx.act.stamp)
    path, is_unreadable = layout.issue_path(issue_id), tx.view.exists(issue_id.lower())
    if is_unreadable and (last := last_readable(git, tx.view.commit, path)):
        # The file replaces a broken one. Treat it as an edit of the last readable version.
        tx.put_checked(path, last)
        _apply_change(tx, path, last, fields, last)
        tx.describe("mend", last)
        return
    for field in _PROTECTED.keys() - {"created_at"}:
        issue.pop(field, None)  # a copied file must not copy a claim or an approval
    if is_unreadable:
        tx.describe("mend", tx.put(path, issue))
    else:
        tx.describe("create", tx.save({"created_by": tx.act.who.actor, **issue}))


def _complete(tx: Transaction, typed: Record, issue_id: str) -> Record:
    """Fill in what people leave out or spell loosely: keys, a parent, a comment's id."""
    fields: Record = {}
    stored: Document = tx.find(issue_id) or {}
    for key, value in typed.items():
        spelling = key.strip().lower().replace(" ", "_").replace("-", "_")
        # An unknown field that the issue already has is no synonym, and no typo.
        is_old = key in stored and key not in FIELDS
        name = key if is_old else _SYNONYMS.get(spelling, spelling)
        is_ours = name in FIELDS or name == "parent"
        fields[name if is_ours and name not in typed else key] = value
        if not (is_ours or is_old) and (meant := get_close_matches(name, FIELDS, 1, 0.85)):
            tx.warn(f"{issue_id}: {quoted(key)} is kept, but bd ignores it. Is it {meant[0]}?")
    if parent := fields.pop("parent", None):
        fields["dependencies"] = as_edges(fields.get("dependencies") or [])
        fields["id"] = issue_id
        edges.set_parent(as_issue(fields), tx.issue(as_text(parent))["id"], tx.act)
    if fields.get("comments"):
        fields["comments"] = [_as_comment(tx, entry) for entry in as_list(fields["comments"])]
    return fields


def _as_comment(tx: Transaction, entry: object) -> Record:
    comment = {"text": entry} if isinstance(entry, str) else as_mapping(entry)
    if comment.get("id"):
        return comment
    # The same text gets the same id, so saving twice from one editor adds it once.
    name = content_hash([tx.act.who.actor, comment])[:16]
    return {"author": tx.act.who.actor, "created_at": tx.act.stamp, **comment, "id": name}


def _check_allowed(base: Record, edited: Record, current: Record) -> None:
    if not same_birth(base, current):
        raise Refused(
            "this id has gone to another issue since the file was opened",
            "Copy your changes, and delete the file.",
        )
    for field, hint in _PROTECTED.items():
        if edited.get(field) != base.get(field):
            raise InvalidDocument(f"{field}: it cannot be changed by hand", hint, field=field)
    if any(comment not in edited.get("comments", ()) for comment in base.get("comments", ())):
        raise InvalidDocument(
            "comments: they can only be added to", "Put the old ones back.", field="comments"
        )
    if edited["status"] == "in_progress" and base["status"] != "in_progress":
        raise InvalidDocument(
            "status: only a claim puts an issue in progress",
            f"Put the old status back, and run `bd claim {base['id']}`.",
            field="status",
        )
