"""Installing beside other people's hooks and hook managers."""

import os
import shutil
import subprocess

import pytest

from support.hooks import ONE, ROOT, UNKNOWN, accepted, add_issues, executable, refused, stage
from support.world import git, need

WRONG, RIGHT = ("-m", f"Fix ({UNKNOWN})"), ("-m", f"Fix ({ONE})")
NO_WIP = '#!/bin/sh\n# caf\u00e9\r\nif grep -q WIP "$1"; then echo "No WIP" >&2; exit 1; fi\n'


@pytest.fixture
def repo(solo):
    add_issues(solo)
    return solo


def snapshot(folder):
    return {
        path.relative_to(folder): (path.read_bytes(), path.lstat().st_mode)
        for path in folder.rglob("*")
        if path.is_file()
    }


def run(clone, name, *arguments):
    path = f"{ROOT}/.tools/hook-managers/node_modules/.bin{os.pathsep}{os.environ['PATH']}"
    program = need(shutil.which(name, path=path), name)
    done = subprocess.run([program, *arguments], cwd=clone.path, capture_output=True, text=True)
    assert done.returncode == 0, done


def advised(clone, folder):
    """Install, see that nothing changes, and return the advice for commit-msg."""
    before = snapshot(folder)
    advice = clone.json("hooks", "install")[0]
    assert snapshot(folder) == before
    assert not advice["installed"]
    assert advice["lines"][-1] in clone.bd("hooks", "install", "--quiet").out
    return advice


def assert_both_run(clone):
    assert "No WIP" in refused(clone, "-m", "WIP")
    assert "No issue has the id" in refused(clone, *WRONG)
    accepted(clone, *RIGHT)
    assert clone.json("hooks", "list")[0]["installed"]


def test_an_existing_hook_is_kept_run_and_restored(repo):
    folder = repo.path / ".git/hooks"
    executable(folder / "commit-msg", NO_WIP).chmod(0o750)
    before = snapshot(folder)
    said = [repo.bd("hooks", "install").out for _ in range(3)]
    assert "is kept, and runs first" in said[0]
    assert said[1:] == ["commit-msg is already installed\npre-commit is already installed\n"] * 2
    assert (folder / "commit-msg").read_bytes() == (ROOT / "hooks/commit-msg").read_bytes()
    assert_both_run(repo)
    repo.bd("hooks", "uninstall")
    assert snapshot(folder) == before
    assert not any(hook["installed"] for hook in repo.json("hooks", "list"))


def test_a_linked_hook_stays_a_link_and_its_target_is_untouched(repo):
    target = executable(repo.path / "scripts/check", NO_WIP)
    hook = repo.path / ".git/hooks/commit-msg"
    hook.symlink_to("../../scripts/check")
    repo.worktree("linked").bd("hooks", "install", "commit-msg")
    assert "No WIP" in refused(repo, "-m", "WIP")
    repo.bd("hooks", "uninstall")
    assert (os.readlink(hook), target.read_bytes()) == ("../../scripts/check", NO_WIP.encode())


def test_a_hook_that_goes_by_its_name_is_left_alone(repo):
    folder = repo.path / ".git/hooks"
    executable(folder / "commit-msg", '#!/bin/sh\nexec "checks/$(basename "$0")" "$@"\n')
    executable(folder / "pre-commit", '#!/bin/sh\ncd "$(dirname "$0")"\n')
    assert [hook["installed"] for hook in repo.json("hooks", "install")] == [False, True]
    assert "basename" in (folder / "commit-msg").read_text()


def test_no_hook_is_lost_when_others_write_over_ours(repo):
    folder = repo.path / ".git/hooks"
    executable(folder / "commit-msg", NO_WIP)
    repo.bd("hooks", "install")
    executable(folder / "commit-msg", "#!/bin/sh\necho newer\n")
    assert "already keeps another" in advised(repo, folder)["reason"]
    with open(folder / "pre-commit", "a") as script:
        script.write("make lint\n")
    assert "pre-commit.edited" in repo.bd("hooks", "uninstall").out
    assert "make lint" in (folder / "pre-commit.edited").read_text()
    assert "newer" in (folder / "commit-msg").read_text()
    assert (folder / "commit-msg.before-bd").read_bytes() == NO_WIP.encode()


def test_bad_requests_change_nothing(repo):
    before = snapshot(repo.path / ".git/hooks")
    assert "commit-msg" in repo.bd("hooks", "install", "pre-commit", "../config", code=2).err
    repo.bd("hooks", "install", "--readonly", code=1)
    assert snapshot(repo.path / ".git/hooks") == before


def test_a_global_hooks_path_is_not_edited(repo, home):
    hook = executable(home / "hooks/commit-msg", NO_WIP)
    repo.git("config", "--global", "core.hooksPath", "~/hooks")
    advice = advised(repo, hook.parent)
    assert advice["path"] == str(hook)
    executable(hook, NO_WIP + "\n".join(advice["lines"]))
    assert_both_run(repo)
    assert accepted(repo.world.repository("no ledger"), *WRONG) == ""
    assert "Take that out by hand" in repo.bd("hooks", "uninstall").out


def test_beside_a_shared_script_of_beads(repo):
    theirs = NO_WIP + 'export BD_GIT_HOOK=1\nbd hooks run commit-msg "$@"\n'
    hook = executable(repo.path / ".beads/hooks/commit-msg", theirs)
    repo.git("config", "core.hooksPath", ".beads/hooks")
    executable(hook, theirs + "\n".join(advised(repo, hook.parent)["lines"]))
    assert "No issue has the id" in refused(repo, *WRONG)
    assert repo.json("hooks", "list")[0]["installed"]


@pytest.mark.slow
def test_husky(repo):
    run(repo, "husky")
    hook = executable(repo.path / ".husky/commit-msg", NO_WIP)
    advice = advised(repo, repo.path / ".husky")
    assert advice["path"] == str(hook)
    executable(hook, NO_WIP + "\n".join(advice["lines"]))
    assert_both_run(repo)


@pytest.mark.slow
def test_lefthook(repo):
    executable(repo.path / "no-wip", NO_WIP)
    config = repo.path / "lefthook.yml"
    theirs = "    theirs:\n      run: ./no-wip {1}\n"
    config.write_text(f"commit-msg:\n  commands:\n{theirs}")
    run(repo, "lefthook", "install")
    advice = advised(repo, repo.path / ".git/hooks")
    assert advice["path"] == str(config)
    config.write_text("\n".join([*advice["lines"], theirs]))
    assert_both_run(repo)


def framework_config(clone, text):
    clone.commit("Configure pre-commit", {".pre-commit-config.yaml": f"repos:\n{text}"})


@pytest.mark.parametrize("is_bd_first", [True, False])
@pytest.mark.slow
def test_beside_the_pre_commit_framework(repo, is_bd_first):
    executable(repo.path / "no-wip", NO_WIP)
    theirs = "{id: wip, name: wip, entry: no-wip, language: script, stages: [commit-msg]}"
    framework_config(repo, f"- repo: local\n  hooks: [{theirs}]\n")
    if is_bd_first:
        repo.bd("hooks", "install", "commit-msg")
    run(repo, "pre-commit", "install", "-t", "commit-msg")
    repo.bd("hooks", "install", "commit-msg")
    assert_both_run(repo)
    repo.bd("hooks", "uninstall")
    said = refused(repo, "-m", f"WIP ({UNKNOWN})")
    assert "No WIP" in said and "No issue" not in said


@pytest.mark.slow
def test_as_hooks_of_the_pre_commit_framework(ana, world):
    source = world.repository("source")
    shutil.copytree(ROOT / "hooks", source.path / "hooks")
    shutil.copy(ROOT / ".pre-commit-hooks.yaml", source.path)
    git(source.path, "add", ".")
    revision = source.commit("Hooks")
    names = ["commit-msg", "pre-commit", "prepare-commit-msg", "pre-push"]
    hooks = ", ".join(f"{{id: bd-{name}}}" for name in names)
    framework_config(ana, f"- repo: {source.path}\n  rev: '{revision}'\n  hooks: [{hooks}]\n")
    add_issues(ana, gated=True)
    ana.api.claim(ONE)
    run(ana, "pre-commit", "install", *(f"--hook-type={name}" for name in names))

    assert "No issue has the id" in refused(ana, *WRONG)
    accepted(ana, "--no-verify", *WRONG)
    assert f"Refs: {ONE}" in ana.git("log", "-1")
    pushed = ana.git("push", check=False)
    assert pushed.returncode and "No issue has the id" in pushed.stdout + pushed.stderr
    stage(ana, {"a.py": "1"})
    assert "has no plan" in refused(ana, *RIGHT)
