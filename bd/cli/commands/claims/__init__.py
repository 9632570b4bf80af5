"""Commands with which agents take work and ask about it."""
