"""Following pull requests on the remote's forge."""
