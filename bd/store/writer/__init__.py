"""The only code that runs writes, and the protocol that gives a claim one winner.

A *write* is a function that edits a Transaction. To *decide* it is to run it on one commit, which
gives a new commit or an error. The *seen tip* is the last commit that bd saw on the remote's
branch; the local branch contains it. A write that needs the remote is decided on the local branch,
and its push succeeds only if the remote is still at the seen tip. Only then does the local branch
move, so a losing claim enters no history. After a lost race, bd fetches and decides again.

Start reading at `writer`. `write` has the states, `deciding` runs writes, and `pushing` sends them.
"""
