"""All that touches git: dulwich for objects and the wire, the git binary for the rest."""
