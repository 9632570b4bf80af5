# Uses all that a release can store. make.py runs it in an empty folder, with the release's number.
since() { printf '%s\n' "$1" "$release" | sort -CV; }
add() { bd create "The $1 one" --id "bd-$1" "${@:2}"; }
code() { mkdir -p src; echo "$1" >"src/$1"; git add src; git commit -qm "Write $1" -m "$2"; }
clone() { git clone -q "$1" "$2"; git -C "$2" config user.name "$2"; cd "$2"; }
release=$1
git config --global user.name Tester
git config --global user.email tester@example.com
git config --global init.defaultBranch main
git config --global init.templateDir ""

git init -q --bare api.git
(clone api.git api; code api "First"; git push -q; bd init -p api
 bd create "An endpoint" --id api-open; bd create "Another" --id api-done; bd close api-done; bd sync)
rm -rf api

git init -q --bare remote.git
clone remote.git ana
code start "First"; git push -q
bd init -p bd
bd config set claims.lease 2h
bd config set status.custom parked
bd config set types.custom spike
bd remember "Run the tests with make" --key tests
bd remember "Größe: 検索 🙂" --key "odd / key"

add epic -t epic
add full --parent bd-epic -p 1 -t spike -a mira -l 'no,0123' -e 90m --external-ref gh-1 --spec-id 1e3 \
    -d $'One\n\n  Two\n' --design 'trailing space ' --acceptance 'yes' --notes '検索 🙂' \
    --metadata '{"n": 1, "deep": {"list": [1.5, null]}}' --due 2031-01-31T09:00:00Z
bd comment bd-full "The password is swordfish-pie"
add day --due 2031-03-01
add deferred --defer 2031-02-01
add parked -s parked
add blocked --blocked-by bd-full --deps discovered-from:bd-day
add closed; code closed "Refs: bd-closed"; bd close bd-closed -r Done --commit HEAD
add reopened; bd close bd-reopened; bd reopen bd-reopened -r "Not yet"
add deleted; bd delete bd-deleted --force -r "A mistake"
add undone; bd update bd-undone -p 0; bd undo
add claimed; bd claim bd-claimed --worker night-1 --lease 8h
add released; bd claim bd-released; bd release bd-released --note "The parser is done"
add forced; bd claim bd-forced --actor mira --worker m; bd claim bd-forced --force
add escalated; bd claim bd-escalated; bd escalate bd-escalated -r "Which port?"
add dismissed; bd escalate bd-dismissed -r "Which host?"; bd label remove bd-dismissed needs-human
add labelled -l needs-human
add dispatched; bd dispatch bd-dispatched --to mira --note "Yours"
for name in held conflict edited offline; do add $name; done

git push -q
for name in planned approved rejected landed returned; do
    add $name --gate; git switch -qc $name main; bd take bd-$name --worker $name
    bd plan bd-$name "Keep two keys" --scope 'src/**' --verdict ship --tradeoffs None --worker $name
done
bd reject bd-rejected -r "Too wide" --actor mira
for name in approved landed returned; do bd approve bd-$name --actor mira; done
for name in landed returned; do
    git switch -q $name; code $name "Refs: bd-$name"
    for step in "stage bd-$name testing" "checkpoint bd-$name" "land bd-$name --verdict ship"; do
        bd $step --worker $name
    done
done
bd reject bd-returned -r "It is slow" --actor mira
git switch -q main

row() { printf '{"id":"old-1","title":"%s","status":"open","priority":2,"odd":[1],%s,%s}\n' "$1" \
    '"created_at":"2025-01-01T00:00:00Z"' "\"updated_at\":\"2025-01-0$2T00:00:00Z\""; }
row Imported 1 | bd import -
bd update old-1 -p 0
row "Imported again" 2 | bd import -

# A key that 0.9.0 did not know could hold anything.
printf 'id: bd-by-hand\ntitle: By hand\ncolour: [red]\n' >.ledger/issues/new.yaml
since 0.10.0 || echo 'scope: {team: web}' >>.ledger/issues/new.yaml
bd sync

if since 0.10.0; then
    bd config set claims.max_attempts 2
    bd config set claims.retry_after 10m
    bd config set views.bugs -- "--type bug"
    bd peer add api ../api.git
    add waiting; bd dep add bd-waiting api-open
    add freed; bd dep add bd-freed api-done
    add scoped --scope 'lib/**,docs'
    bd create "Nightly fails" --key nightly
    add answered; bd claim bd-answered; bd escalate bd-answered -r "Which?"; bd answer bd-answered "That"
    bd comment bd-escalated "Looking"; bd escalate bd-escalated -r "And which host?"
    fail() { bd claim "$1"; bd release "$1" --failed --note "It timed out"; }
    add failed; fail bd-failed
    add exhausted; fail bd-exhausted; fail bd-exhausted
    add reverted; code reverted "Refs: bd-reverted"; bd close bd-reverted --commit HEAD
    git revert --no-edit HEAD; git push -q; bd sync
    echo swordfish-pie | bd redact --force
else
    add scoped; add waiting --deps external:api:api-open
fi

if since 0.11.0; then
    bd config set jobs.follow_ups 0
    add dropped; add stranded --blocked-by bd-dropped; bd close bd-dropped --not-planned
    add handed; bd claim bd-handed; bd release bd-handed --to mira --note "Ask @bob"
    printf '# Plan\n\n- [x] Draw it\n- [ ] Build it\n' >../TODO.md; bd import ../TODO.md; rm ../TODO.md
    work() { add "$1" -l "$1"; bd work --label "$1" "${@:3}" -- sh -c "$2"; }
    change='echo $BD_ISSUE >$BD_ISSUE && git add . && git commit -qm Work'
    work merged "$change && bd create Follow-up --id bd-proposed" --merge --check true
    work staged "$change" --merge --into next
    for name in accepted sent-back; do work $name "$change" --push; bd review bd-$name --diff; done
    bd review bd-accepted --accept; bd reject bd-sent-back -r "Too slow"
    add faulty -l faulty
fi
bd sync

(cd ..; clone remote.git bob; bd sync; bd update bd-conflict --title "Bob's title")
bd update bd-conflict --title "Ana's title"; bd sync

cd ../bob
mkdir .git/hooks; printf '#!/bin/sh\necho "The hook from before ran"\n' >.git/hooks/commit-msg
chmod +x .git/hooks/commit-msg
bd sync
bd hooks install
bd claim bd-held
code held "Refs: bd-held"; bd commits bd-held
add unpushed; bd comment bd-full "Not yet pushed"
bd --offline claim bd-offline
sed -i 's/^title: .*/title: Edited by hand/' .ledger/issues/*/bd-edited.yaml
