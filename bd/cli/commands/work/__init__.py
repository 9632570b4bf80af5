"""Commands that run a pool of agents, and show what its jobs did."""
