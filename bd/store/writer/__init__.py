"""The one path by which anything is written, and the protocol that gives a claim one winner.

To *decide* a write is to run its function on one commit, which gives a new commit or an error.
The *seen tip* is the last commit that bd saw on the remote's branch; the local branch contains it.
A write that needs the remote is decided on the local branch, and pushed as a compare-and-swap
against the seen tip. The local branch moves only after the remote accepts, so a losing claim never
enters any history. After a lost race, bd fetches and decides again.

`writer` takes writes in, `write` has their states, `deciding` runs them, and `pushing` sends them.
"""
