# These run the bd that is on PATH, so that hooks and commands are always the same version.
- id: bd-commit-msg
  name: bd issue links
  description: Check that the issues which the commit message links exist.
  entry: hooks/commit-msg
  language: script
  stages: [commit-msg]
  always_run: true
  verbose: true
  minimum_pre_commit_version: "3.2.0"

- id: bd-pre-commit
  name: bd plan and scope
  description: Keep the commit to the approved plan, and .ledger/ out of the code.
  entry: hooks/pre-commit
  language: script
  stages: [pre-commit]
  always_run: true
  pass_filenames: false
  verbose: true
  minimum_pre_commit_version: "3.2.0"

- id: bd-prepare-commit-msg
  name: bd issue trailer
  description: Add a Refs trailer for the issue that this worktree holds.
  entry: hooks/prepare-commit-msg
  language: script
  stages: [prepare-commit-msg]
  always_run: true
  minimum_pre_commit_version: "3.2.0"

- id: bd-pre-push
  name: bd outgoing links
  description: Check the issue links of the commits that the push would publish.
  entry: hooks/pre-push
  language: script
  stages: [pre-push]
  always_run: true
  pass_filenames: false
  verbose: true
  minimum_pre_commit_version: "3.2.0"
