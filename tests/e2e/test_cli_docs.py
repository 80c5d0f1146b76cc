"""The help, the manual, the completions and the documented examples, new and try among them."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import BUILD, DEADLINE, ROOT, Connection, Daemon
from test_cli_support import output_of

GUIDE = (ROOT / "docs/cli.md").read_text()


def test_the_examples_run_as_written(daemon: Daemon, client: Connection, tmp_path: Path) -> None:
    script = "".join(re.findall(r"```sh\n(.*?)```", GUIDE, re.S)).replace(" && ", "\n")
    done = subprocess.run(["bash", "-exo", "pipefail", "-c", script], cwd=tmp_path, text=True,
                          env=daemon.environment, stdin=subprocess.DEVNULL, capture_output=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "\nHELLO\nhello\n" in done.stdout and "100% tests passed" in done.stdout
    assert done.stdout.endswith('{"greeting":"Hello, world!"}\n')
    assert (tmp_path / "greeting.txt.bak").read_text() == "hello\n"


def test_every_command_has_help_that_leads_with_examples(daemon: Daemon) -> None:
    assert re.fullmatch(r"jobmill \d+\.\d+\.\d+", output_of(daemon, "--version"))
    manual = (ROOT / "man/jobmill.1.scd").read_text()
    commands = re.findall(r"^  (\w+)  ", output_of(daemon, "--help"), re.M)
    assert len(commands) > 20
    for command in commands:
        lines = output_of(daemon, command, "--help").splitlines()
        assert lines[2] == "Examples:" and lines[3].startswith(f"  jobmill {command}")
        assert f"*{command}*" in manual and f"`{command}`" in GUIDE


@pytest.mark.parametrize("name", ["9lives", "a b", "test", "plugins"])
def test_new_refuses_a_bad_or_taken_name(daemon: Daemon, name: str) -> None:
    (daemon.plugins / "mine").touch()
    done = daemon.cli("new", name, cwd=daemon.folder)
    assert done.returncode == 2 and name.encode() in done.stderr
    assert not (daemon.folder / name / "CMakeLists.txt").exists()


def test_try_needs_no_daemon(daemon: Daemon) -> None:
    plugins = BUILD / "test-plugins"
    assert output_of(daemon, "try", "probes.so", "stream", "count:=1", cwd=plugins) == '"x"\n1'
    large = '"' + "x" * 2**20 + '"'
    assert output_of(daemon, "try", BUILD / "plugins/echo.so", "echo", "--args", "-",
                     input=large.encode()) == large
    failed = daemon.cli("try", plugins / "probes.so", "fail")
    assert failed.returncode == 1 and b"it broke" in failed.stderr


@pytest.mark.parametrize("typed, offered", [
    ("sub", ["submit"]),
    ("run sh", ["sha256"]),
    ("--json map --lines path --ordered sh", ["sha256"]),
    ("submit echo --on-f", ["--on-failure", "--on-finish"]),
    ("run echo --ne", ["--need"]),
    ("run --need gpu = 1 sh", ["sha256"]),
    ("restart --n", ["--now"]),
    ("list --state f", ["failed"]),
    ("list --task ec", ["echo"]),
    ("run echo sh", []),
    ("run sha256 p", ["path="]),
    ("submit --retries 3 sleep m", ["ms:="]),
    ("run sha256 path = p", []),
])
def test_bash_completion(daemon: Daemon, client: Connection, typed: str,
                         offered: list[str]) -> None:
    script = f"""source completions/jobmill.bash; COMP_WORDS=(jobmill {typed})
                 COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); _jobmill; echo "${{COMPREPLY[@]}}" """
    done = subprocess.run(["bash", "-c", script], cwd=ROOT, env=daemon.environment, text=True,
                          capture_output=True, timeout=DEADLINE)
    assert (done.stdout.split(), done.stderr) == (offered, "")


@pytest.mark.skipif(not shutil.which("zsh"), reason="needs zsh")
@pytest.mark.parametrize("typed, completed", [
    ("subm", "submit"), ("run --timeout 1s sha", "sha256"), ("list --error", "--error-kind"),
    ("run sha256 pa", "path=")])
def test_zsh_completion(daemon: Daemon, client: Connection, typed: str, completed: str) -> None:
    script = f"""zmodload zsh/zpty; zpty shell zsh -f
        zpty -w shell 'fpath+=completions; autoload compinit; compinit -u -D; echo rea""dy'
        zpty -r shell seen '*ready*'
        zpty -w shell $'jobmill {typed}\\t\\C-aecho typ""ed: '
        zpty -r shell seen '*typed:*\n'; echo $seen"""
    done = subprocess.run(["zsh", "-fc", script], cwd=ROOT, text=True, capture_output=True,
                          env={**daemon.environment, "EDITOR": "", "VISUAL": ""}, timeout=DEADLINE)
    assert done.stdout.split()[-1] == completed
