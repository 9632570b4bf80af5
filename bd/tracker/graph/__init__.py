"""Dependencies, and what follows from them: readiness, order and cycles."""
