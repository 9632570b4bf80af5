"""Following pull requests and issues on the remote's forge."""
