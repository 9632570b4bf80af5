"""Running `bd work` with the real agent programs, cut off from everything but a scripted model.

Each run has an empty environment, its own home, made-up keys, and a network with only loopback.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from support.scripted_model import PORT
from support.world import BD, finish, need

NAMES = os.environ.get("BD_TEST_AGENTS", "claude codex").split()

_INSTALLED = Path(__file__).parents[2] / ".tools/agents/node_modules/.bin"
_MODEL = f"http://127.0.0.1:{PORT}"
_VARIABLES = {
    **dict.fromkeys(("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY"), "made-up-key"),
    **dict.fromkeys(("ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"), _MODEL),
    **dict.fromkeys(("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "GIT_CONFIG_NOSYSTEM"), "1"),
    **{
        f"OPENCODE_DISABLE_{what}": "1"
        for what in ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")
    },
    "LANG": "C.UTF-8",
    "SHELL": "/bin/bash",
}
_SETTINGS = {
    ".codex/config.toml": f"""\
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
sandbox_workspace_write.exclude_slash_tmp = true  # the test's repository is below /tmp

[model_providers.scripted]
name = "scripted"
base_url = "{_MODEL}/v1"
env_key = "OPENAI_API_KEY"
wire_api = "responses"
stream_max_retries = 1
""",
    ".gemini/settings.json": json.dumps(
        {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False},
            "model": {"name": "gemini-2.5-pro"},
        }
    ),
    ".config/opencode/opencode.json": json.dumps(
        {
            "model": "anthropic/claude-sonnet-4-5",
            "share": "disabled",
            "provider": {"anthropic": {"options": {"baseURL": f"{_MODEL}/v1"}}},
        }
    ),
}


class RealAgent:
    def __init__(self, name, clone):
        need((_INSTALLED / name).exists(), f"{name} (`sh .ci/install-agents`)")
        self.name, self._clone = name, clone
        self._folder = clone.world.root / "model"
        home, scratch = Path.home(), self._folder / "tmp"
        scratch.mkdir(parents=True)
        folders = [_INSTALLED, *(Path(need(shutil.which(it), it)).parent for it in ("node", "ip"))]
        path = os.pathsep.join(map(str, [*folders, "/usr/bin", "/bin"]))
        # Codex runs commands in a login shell, which resets PATH.
        profile = f"PATH={Path(BD).parent}:{path}\n" if name == "codex" else ""
        for file, text in {**_SETTINGS, ".profile": profile}.items():
            (home / file).parent.mkdir(parents=True, exist_ok=True)
            (home / file).write_text(text)
        self.variables = {**_VARIABLES, "HOME": str(home), "TMPDIR": str(scratch), "PATH": path}

    def work(self, scenes, *options, code=0):
        """Run a pool to its end, and return its reports. See scripted_model.py for `scenes`."""
        (self._folder / "scenes.json").write_text(json.dumps(list(scenes.items())))
        model = (sys.executable, "-I", Path(__file__).with_name("scripted_model.py"), self._folder)
        command = ("unshare", "--map-root-user", "--net", *model, BD, "work", "--json")
        process = subprocess.Popen(
            [*command, "--agent", self.name, *options],
            cwd=self._clone.path,
            env=self.variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
        try:
            done = finish(process)
        finally:
            if process.poll() is None:
                os.killpg(process.pid, 15)
        assert done.code == code, done
        return [json.loads(line) for line in done.out.splitlines()]

    def requests(self, cue):
        lines = (self._folder / "requests.jsonl").read_text().splitlines()
        return [it for it in map(json.loads, lines) if it["cue"] == cue]
