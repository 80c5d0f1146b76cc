"""The Python package as it is installed, and as a type checker sees it."""

import shutil
import subprocess
import sys

import pytest
from harness import BUILD, ROOT

pytestmark = pytest.mark.unsanitized

USES = """
from collections.abc import Generator
from jobmill import task

@task(retries=3)
def add(a: int, b: int) -> int:
    return a + b

@task
async def fetch(url: str) -> bytes:
    return b""

@task
def count(n: int) -> Generator[int, None, str]:
    yield n
    return ""

reveal_type((add(1, 2), add.options(key="k").submit(1, 2).result(), fetch.run(""), count.run(1)))
add.submit("1", 2)
"""


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def test_it_builds_as_a_wheel_and_installs_from_a_git_url(folder):
    checkout = folder / "checkout"
    shutil.copytree(ROOT / "clients/python", checkout / "clients/python")
    run("git", "init", "-q", checkout)
    run("git", "add", ".", cwd=checkout)
    run("git", "-c", "user.name=test", "-c", "user.email=", "commit", "-qm", "test", cwd=checkout)
    run(sys.executable, "-m", "pip", "install", "-q", "--no-index", "--no-build-isolation",
        "--target", folder / "site", f"git+file://{checkout}#subdirectory=clients/python")
    imported = "import jobmill.testing, jobmill._worker.serving; print(jobmill.__file__)"
    assert str(folder) in run(sys.executable, "-c", imported, cwd=folder / "site")
    assert (folder / "site/jobmill/py.typed").exists()

    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", checkout / "clients/python")
    version = run(BUILD / "bin/jobmilld", "--version").split()[1]
    assert (checkout / f"clients/python/dist/jobmill-{version}-py3-none-any.whl").exists()


def test_a_tasks_types_reach_its_callers(folder):
    (folder / "uses.py").write_text(USES)
    checked = subprocess.run(
        [sys.executable, "-m", "mypy", "--strict", "--config-file", ROOT / "setup.cfg",
         "--follow-imports=silent", "uses.py"],  # as for an installed package
        cwd=folder, env={"MYPYPATH": str(ROOT / "clients/python")}, capture_output=True, text=True)
    revealed, mistake, _ = checked.stdout.replace("builtins.", "").splitlines()
    assert "[int, int, bytes, str]" in revealed and 'type "str"; expected "int"' in mistake
