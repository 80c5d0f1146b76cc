"""Runs the examples in the README and the docs. Only /srv and the home folder are moved."""

import hashlib
import json
import os
import pty
import re
import shutil
import signal
import socket
import sqlite3
import subprocess
from pathlib import Path

import pytest
from doc_support import blocks, reads_as, recipe, shell
from harness import BUILD, DEADLINE, ROOT, Connection, Daemon, until
from nats_servers import Nats


def test_links_lead_somewhere() -> None:
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for file, anchor in re.findall(r"\]\(([^)# ]*)#?([^) ]*)\)", page.read_text()):
            target = page.parent / (file or page.name)
            assert target.exists(), (page.name, file)
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M) if anchor else [""]
            assert anchor in [
                re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings
            ], (page.name, anchor)


@pytest.mark.unsanitized
def test_the_readme(daemon: Daemon) -> None:
    assert blocks("README.md", "cpp") == [(ROOT / "plugins/examples/count.cpp").read_text()]
    daemon.plugins = daemon.folder / ".config/jobmill/plugins"
    daemon.start()
    printed = shell(
        daemon,
        "".join(blocks("README.md", "sh")),
        cwd=ROOT,
        env={**daemon.environment, "HOME": str(daemon.folder)},
    )
    assert hashlib.sha256((ROOT / "README.md").read_bytes()).hexdigest() in printed
    assert "\nLinux\nnull\n" in printed and printed.endswith('1\n2\n{"counted":2}\n3.0\n')


def test_socat_and_python_run_a_job(daemon: Daemon, client: Connection) -> None:
    [reply] = blocks("docs/protocol.md", "text")
    assert reads_as(reply, shell(daemon, *blocks("docs/protocol.md", "sh")))
    [program] = blocks("docs/protocol.md", "python")
    assert (
        subprocess.check_output(["/usr/bin/python3", "-c", program], env=daemon.environment)
        == b"hi\n"
    )


def test_the_protocols_replies_are_as_shown(client: Connection) -> None:
    lines = "".join(blocks("docs/protocol.md", "transcript")).splitlines(keepends=True)
    assert len(lines) > 10
    for line in lines:
        if line.startswith("> "):
            client.socket.sendall(line[2:].encode())
        else:
            assert reads_as(line[2:], reply := client.lines.readline().decode()), reply


def test_the_first_settings_work(daemon: Daemon) -> None:
    daemon.start(blocks("docs/settings.md", "yaml")[0].replace("/var/log", str(daemon.folder)))
    shell(daemon, "touch big.log; jobmill run compress path=big.log; test -f big.log.gz")


@pytest.mark.unsanitized
def test_the_plugin_guide(daemon: Daemon, folder: Path) -> None:
    (folder / "words.cpp").write_text(*blocks("docs/plugins.md", "cpp"))
    assert [shell(daemon, *blocks("docs/plugins.md", "sh"))] == blocks("docs/plugins.md", "text")


def test_the_cluster_guide(daemon: Daemon, folder: Path) -> None:
    nats = Nats(folder, 1)
    nats.start()
    try:
        daemon.start(blocks("docs/cluster.md", "yaml")[0].replace("4222", str(nats.ports[0])))
        assert os.uname().nodename in shell(daemon, *blocks("docs/cluster.md", "sh"))
    finally:
        nats.kill()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as other users")
def test_the_thumbnail_recipe(daemon: Daemon, folder: Path) -> None:
    heading = "Thumbnails for a web application"
    uploads = folder / "uploads"
    uploads.mkdir()
    shutil.copy(ROOT / "docs/images/top.png", uploads / "logo.png")
    shutil.copy(BUILD / "bin/jobmill", folder)
    client = daemon.start(*recipe(daemon, heading, "yaml"))
    shell(
        daemon,
        *recipe(daemon, heading, "sh"),
        user="www-data",
        group="www-data",
        env={"JOBMILL_SOCKET": str(daemon.socket), "PATH": f"{folder}:/usr/bin"},
    )
    assert client.call("wait", user="www-data")["count"] == 4
    assert int.from_bytes((uploads / "logo.small.png").read_bytes()[16:20]) == 64
    assert sorted((uploads / "outcomes.jsonl").read_text().split()) == [
        '["upload-1","succeeded"]',
        '["upload-2","failed"]',
    ]


def test_the_large_tree_recipe(daemon: Daemon, folder: Path) -> None:
    submit, look, rerun = recipe(daemon, "Hash a large tree", "sh")
    (folder / "data").mkdir()
    names = [
        b"%d %s" % (number, odd)
        for number in range(50)
        for odd in (b"\n", b"\xff", b"'\"\\", b"\x1b[2J")
    ]
    for name in names:
        (folder / "data" / os.fsdecode(name)).write_bytes(name)
    client = daemon.start({"queue": {"capacity": 100}})
    client.call("pause")
    pid, terminal = pty.fork()
    if pid == 0:
        os.execve("/bin/bash", ["bash", "-c", submit], daemon.environment)
    until(lambda: client.call("stats")["queued"] == 100)
    os.close(terminal)
    assert os.WTERMSIG(os.waitpid(pid, 0)[1]) == signal.SIGHUP
    until(lambda: client.call("stats")["connections"] == 1)

    (folder / "data").rename(folder / "away")
    client.call("resume")
    client.call("wait", tag="audit")
    (folder / "away").rename(folder / "data")
    shell(daemon, submit)
    listed = shell(daemon, look)
    assert len(re.findall(r" sha256 +failed ", listed)) == 100 and "\x1b" not in listed
    digests = [
        json.loads(line)[0] for line in shell(daemon, rerun).splitlines() if line.startswith("[")
    ]
    assert sorted(digests) == sorted(hashlib.sha256(name).hexdigest() for name in names)


def test_the_csv_row_recipe(daemon: Daemon, folder: Path) -> None:
    heading = "A job for each CSV row"
    (folder / "people.csv").write_bytes(
        '\ufeffname,email\r\n"Zoë,\n""Z""",z@example.org\r\n,\r\n \r\nAda,a@example.org'.encode())
    daemon.start(*recipe(daemon, heading, "yaml"))
    assert shell(daemon, *recipe(daemon, heading, "sh")) == (
        "2 jobs: 2 succeeded, 0 failed, 0 cancelled\n"
        'Dear Zoë,\n"Z", we will write to z@example.org\n'
        "Dear Ada, we will write to a@example.org\n")

    for broken in (b'new,n@x\n"open,o@x\n', b"new,n@x\na,b,c\n", b"new,n@x\nZo\xeb,z@x\n"):
        (folder / "people.csv").write_bytes(b"name,email\n" + broken)
        with pytest.raises(subprocess.CalledProcessError) as refused:
            shell(daemon, *recipe(daemon, heading, "sh"), stderr=subprocess.PIPE)
        assert "people.csv, near line" in refused.value.stderr
    assert daemon.connect().call("count")["count"] == 2
    assert b"missing; the job has 'Name'" in daemon.cli("run", "greet", "Name=x").stderr


def test_the_mail_recipe(daemon: Daemon) -> None:
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(DEADLINE)
        [settings] = recipe(daemon, "Mail", "yaml")
        client = daemon.start(settings.replace(":25 ", f":{server.getsockname()[1]} "))
        shell(daemon, *recipe(daemon, "Mail", "sh"))
        with server.accept()[0] as sender, sender.makefile("rb") as lines:
            sender.sendall(b"220 ready\r\n")
            while (command := lines.readline()) != b"DATA\r\n":
                assert command
                sender.sendall(b"250 ok\r\n")
            sender.sendall(b"354 go on\r\n")
            message = b"".join(iter(lines.readline, b".\r\n"))
            sender.sendall(b"250 queued\r\n")
    assert b'Subject: "sha256" failed\r\n\r\ncannot open /no/such/file' in message
    assert client.call("wait", task="mail")["succeeded"] == 1


def test_the_nightly_backup_recipe(daemon: Daemon, folder: Path) -> None:
    [commands] = recipe(daemon, "A nightly backup", "sh")
    (folder / "backup").mkdir()
    (folder / "offsite").mkdir()
    client = daemon.start(*recipe(daemon, "A nightly backup", "yaml"))

    def finish() -> None:
        client.call("wait", user=os.geteuid())

    assert "30 2 * * *" in shell(daemon, commands)
    finish()
    assert (folder / "backup/alerts").read_text().startswith("dump failed: sqlite3 exited")

    sqlite3.connect(folder / "app.db").execute("CREATE TABLE kept (x)")
    client.call("pause", task="upload")
    shell(daemon, commands)
    until(lambda: client.task_stats("upload")["queued"])
    assert b"has not finished" in daemon.cli("schedules", "run", "backup").stderr
    client.call("resume")
    finish()
    assert b"CREATE TABLE kept" in subprocess.check_output(["zcat", folder / "offsite/app.db.gz"])


def test_the_python_guide(daemon: Daemon) -> None:
    task, *programs = blocks("docs/python.md", "python")
    [commands] = blocks("docs/python.md", "sh")
    daemon.environment.update(PYTHONPATH=str(ROOT / "clients/python"), PYTHONDONTWRITEBYTECODE="1")
    daemon.start()
    (daemon.plugins / "sums.py").write_text(task)
    printed = [shell(daemon, commands, cwd=daemon.plugins)] + [
        subprocess.check_output(["python3", "-c", program], env=daemon.environment,
                                cwd=daemon.plugins, text=True)
        for program in programs]
    assert printed == [*blocks("docs/python.md", "text"), ""]
