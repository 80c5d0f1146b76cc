"""Runs the browser tests, which are in web/ui/tests."""

import os
import subprocess

import pytest
from harness import BUILD, ROOT


@pytest.mark.timeout(600)
def test_the_dashboard_in_a_browser() -> None:
    if "JOBMILL_DASHBOARD:BOOL=OFF" in (BUILD / "CMakeCache.txt").read_text():
        pytest.skip("this build has no dashboard")
    subprocess.run(["node", "--test", "tests/dashboard.test.mjs"], cwd=ROOT / "web/ui", check=True,
                   env={**os.environ, "JOBMILL_BUILD": str(BUILD)})
