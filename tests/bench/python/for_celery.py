"""The same for Celery, which keeps no results and sends no events. Each job that ends adds a byte
to the file in MARKS."""

import os
import sys
from collections.abc import Callable
from typing import Any

import callers
import work
from celery import Celery

app = Celery(broker=os.environ["BROKER"])
app.conf.update(task_ignore_result=True, broker_pool_limit=32, worker_enable_remote_control=False,
                worker_disable_rate_limits=True, broker_connection_retry_on_startup=True)
marks = os.open(os.environ["MARKS"], os.O_WRONLY | os.O_APPEND | os.O_CREAT)


def marked(function: Callable[..., object]) -> Any:
    def run(*args: int) -> None:
        function(*args)
        os.write(marks, b".")

    return app.task(name=function.__name__)(run)


tasks = {name: marked(getattr(work, name)) for name in ("add", "sleeps", "computes", "mixed")}

if __name__ == "__main__":
    count = int(sys.argv[2])
    if sys.argv[1] in tasks:
        for _ in range(count):
            tasks[sys.argv[1]].delay(*([1, 2] if sys.argv[1] == "add" else []))
    else:
        callers.report(count, callers.from_threads(int(sys.argv[1]), count, tasks["add"].delay))
