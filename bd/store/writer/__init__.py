"""The one path by which anything is written, and the protocol that gives a claim one winner.

With a remote, its ref is the lock. A change is decided on the local branch, which holds all that
bd has seen of the remote, and pushed as a compare-and-swap against that last seen tip. The local
branch moves only after the remote says yes, so a losing claim never enters any history. After a
loss, bd fetches and decides again. All the writes that wait in one clone share each push.

`write` holds one write's states, `deciding` runs it, and `pushing` takes it to the remote.
"""
