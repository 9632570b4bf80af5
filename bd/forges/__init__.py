"""Clients of the forges that host a repository. Each is one module with a subclass of `Forge`."""
