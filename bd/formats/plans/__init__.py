"""The plans of other tools. Each module reads one kind, and all yield the same `tasks`."""

JSON_KINDS = ("task-master", "ralph")
MARKDOWN_KINDS = ("spec-kit", "kiro", "checklist")
