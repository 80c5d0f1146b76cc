"""Several daemons on one NATS server, all on this machine."""

from contextlib import ExitStack
from functools import partial

from harness import until

from .servers import LOOPBACK, call, jobmill, load, load_fresh, nats
from .session import Sample, Session, duration

THREADS = 16
SLEEPERS = 1440


def load_cluster(hosts: int, **options: object) -> Sample:
    """Submits to the first daemon. The CPU time is only that daemon's and its client's."""
    with nats() as broker, ExitStack() as stack:
        settings = {"pool": {"max_threads": THREADS},
                    "cluster": {"url": f"nats://{LOOPBACK}:{broker.address}",
                                "tasks": ["echo", "sleep"]}}
        servers = [stack.enter_context(jobmill(settings)) for _ in range(hosts)]
        until(lambda: all(each.control.call("stats")["cluster"]["connected"] for each in servers))
        sample = load(servers[0], **options)
    return sample


def cluster(session: Session) -> None:
    """three daemons beside one, and small jobs beside bare JetStream"""
    sleeping = session.compare("Sleeping jobs", {
        name: partial(load_cluster, hosts, jobs=SLEEPERS,
                      params=call("sleep", {"ms": 50}, durable=True, cluster=True))
        for name, hosts in (("One daemon", 1), ("Three daemons", 3))})
    session.table(f"{SLEEPERS:,} cluster jobs of 50 ms, at most {THREADS} threads a daemon",
                  ["Hosts", "Time"],
                  [[name, series.show("seconds", duration)] for name, series in sleeping.items()])
    session.goal("Three daemons against one, on sleeping jobs",
                 sleeping["Three daemons"]["rate"] / sleeping["One daemon"]["rate"], least=2.7)

    echo = partial(load_cluster, milliseconds=1000, params=call("echo", durable=True, cluster=True))
    small = session.compare("Small jobs", {
        "Jobmill, one daemon": partial(echo, 1),
        "Jobmill, three daemons": partial(echo, 3),
        "Bare JetStream": partial(load_fresh, nats, stream=1, milliseconds=1000)})
    session.table("Small cluster jobs", ["System", "Jobs/s"],
                  [[name, series.show("rate")] for name, series in small.items()])
    session.goal("Small cluster jobs against bare JetStream",
                 small["Jobmill, one daemon"]["rate"] / small["Bare JetStream"]["rate"], least=0.5)
