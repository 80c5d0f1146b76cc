## Jobmill's settings. Every key is optional, and values are the defaults unless marked as examples.
## Durations are 500ms, 30s, 5m, 2h or 7d, and sizes 64KiB, 64MiB or 1GiB.
## Check a change with `jobmilld --check`, and apply it with `jobmill reload`.

## Under systemd, jobmill.socket makes the socket instead.
# socket:
#   path: /run/jobmill/jobmill.sock
#   mode: "0600"
# state_dir: /var/lib/jobmill

## These folders are watched: a plugin that is added, replaced or removed takes effect by itself.
# plugin_dirs: [/usr/lib/jobmill/plugins, /etc/jobmill/plugins]

## Examples: for images.so or images.py, and a Python application.
# plugins:
#   images:
#     settings: {quality: 80}
#     env_file: /etc/jobmill/images.env
#     memory_limit: 2GiB
#     stack_size: 64MiB
#     pool: {max_threads: 8}
#   shop: {python: /srv/shop/.venv/bin/python, module: shop.tasks, cwd: /srv/shop}

## Unfinished jobs for each user and task, and the memory and disk that all users share.
# queue: {capacity: 1000000, max_bytes: 1GiB, max_disk: auto}

## For each connection.
# results: {capacity: 100000, max_bytes: 32MiB, stall_timeout: 60s}

## For each plugin. The defaults suit both work that computes and work that blocks.
# pool:
#   grow_when: blocked
#   tasks_per_request: 1
#   min_threads: 2
#   max_threads: 500
#   grow_step: auto
#   shrink_step: auto
#   batch: auto
#   idle_timeout: 10s

## What jobs can declare `needs` of. `gpu` and `licences` are examples: a list of items, and a count.
# resources: {cpus: auto, memory: auto, gpu: [0, 1], licences: 4}

## Examples. Users other than root and the daemon's own may run only what `allow` grants them.
# tasks:
#   resize: {timeout: 30s, retries: 3, concurrency: 4, rate: 100/s}
#   train: {needs: {cpus: 1, memory: 256MiB, gpu: 1}}
#   thumbnail: {allow: {users: [www-data], groups: [jobmill]}}
# commands:
#   thumbnail: {argv: [vipsthumbnail, --size, "{size}", --, "{path}"]}
# schedules:
#   nightly:
#     cron: "30 2 * * *"
#     timezone: Europe/Paris
#     task: thumbnail
#     args: {size: 64, path: /srv/logo.png}

## For finished jobs and output. Over max_bytes, the largest user's go first. max_output is per job.
# retention: {succeeded: 7d, failed: 30d, max_bytes: 4GiB, max_output: 16MiB}

## How long a job may ignore a cancel, a retired runner may finish its jobs, and a stop may take.
# kill_grace: 1s
# drain_timeout: 60s
# shutdown_grace: 30s

## Examples. Both are off unless set.
# metrics: {listen: "127.0.0.1:9464"}
# cluster: {url: "nats://127.0.0.1:4222", tasks: [resize]}

# log: {level: info, format: text}
