jobmill(1)

# NAME

jobmill - run and inspect background jobs

# SYNOPSIS

*jobmill* [*--socket* _path_] [*--json*] _command_ [_option_...] [_argument_...]

# DESCRIPTION

*jobmill* sends jobs to *jobmilld*(8) and shows what becomes of them. Results go
to stdout and messages to stderr. *--json* prints records as the socket gives
them. *jobmill* _command_ *--help* lists every option of a command, and
*jobmill --version* prints the version.

A job's arguments are _key_*=*_text_, _key_*:=*_json_, _key_*@=*_file_, or
*--args* _json_, where *-* reads stdin. Durations are 500ms, 30s, 5m, 2h, 7d or bare seconds.

# COMMANDS

*run* _task_ [_argument_...]
	Run one job, and print its output and its value. Ctrl-C cancels it.
	*--raw* prints a text or binary value as its bytes, as it does for *wait*.

*submit* _task_ [_argument_...]
	Store a job and print its request_id.

*map* _task_ [_argument_...], *map --* _program_ [_argument_...]
	Run a job for each line of stdin or of *--input* _file_. A line is JSON
	arguments, or with *--lines* _key_ the text of that argument. For a program
	it replaces each {}, or else comes last. *-0* splits at NUL, *--ordered*
	keeps the order, and *--jobs* _n_ bounds the jobs in flight. In its place,
	*--detach* *--tag* _name_ stores the jobs; run again, it adds what is missing.

	{.} is the line less its extension, {/} its file name, {//} its folder, {/.}
	its file name less the extension, and {#} its number. A doubled one is
	literal. *--shell* makes the words one line for *sh*, with the input quoted.
	*--halt* stops at the first failure, *--dry-run* only prints, and *--local*
	uses a private daemon.

*exec* [*--*] _program_ [_argument_...]
	Run a program with its three streams, and end with its exit code or signal.
	A daemon of the same user gets the caller's environment, and any other only
	what *--env* _name_[*=*_value_] names. *--detach* stores the job, and
	*--no-stdin* leaves stdin unread.

*wait* _id_... | _filter_
	Wait for jobs to end, across a restart of the daemon, or until *--timeout*.
	If no job matches it fails, unless with *--allow-empty*.

*get* _id_... | _filter_
	Show records, the outcome first.

*logs* _id_... | _filter_
	Replay stored output. *--follow* goes on until the job ends, and *--tail* _n_
	starts with the last lines.

*cancel* _id_... | _filter_, *retry* _id_... | _filter_
	Stop jobs, or reopen failed and cancelled ones. *--dry-run* changes nothing.

*update* _id_... | _filter_
	Change the *--args*, *--priority*, *--delay* or *--at* of jobs that are not
	running. *--delay 0* ends a backoff.

*job* *result* _json_ | *progress* _fraction_ | *fail* _text_ | *spawn* _task_ | *gather* | *checkpoint* [_json_]
	Inside a command, act on its own job. *fail* takes *--permanent* or
	*--retry-after* _duration_. The last three exit with 75 when the script is to
	end; it is run again once its children have ended or there is room.

*delete* _id_... | _filter_
	Remove finished jobs with their output. *--dry-run* changes nothing.

*list* [_filter_]
	List the newest 100 jobs, or *--limit* _n_, or *--all*.

*watch* [_filter_]
	Print jobs as they change state.

*tasks* [_task_]
	List the tasks that can be run, and their parameters.

*stats*, *top*
	Show counts, rates and what holds jobs up, once or live.
	*stats --prometheus* prints metrics.

*schedules* [*set* _name_ _cron_ _task_ [_argument_...] | *remove* _name_ | *run* _name_]
	List schedules, store or remove one of your own, or start one now. *set*
	takes job options, *--timezone* _zone_ and *--no-catch-up*.

*pool* [*set* _key_*=*_value_... | *add* _count_ | *dismiss* _count_ [*--join*]]
	Show or change the pools, or one with *--plugin* _name_. Keys that start
	with queue. or results. change the sizes of those queues.

*pause* [_task_...], *resume* [_task_...]
	Stop or resume the starting of jobs.

*reload*
	Read the settings and plugins again.

*backup* _file_
	Write the store to one consistent file of mode 0600 while the daemon serves.
	For root and the daemon's own user. *jobmilld --restore* puts it back.

*restart* [*--now*]
	Have the daemon execute the installed program, once the jobs that cannot run
	again have ended. It returns at once, and *stats* says what the restart waits
	for. With *--now*, running jobs have only _shutdown_grace_.

*tokens* [*list* | *create* _name_ *--role* _role_ | *revoke* _name_ | *login* _name_]
	Manage the tokens of callers over HTTP. *create* takes *--task*, *--user* and
	*--expires*, and *login* prints a one-time address for the dashboard.

*web* [*--listen* _address_:_port_]
	Run *jobmill-web*(8), and print a one-time address that has your own rights.

*new* [*--python*] _name_
	Make a plugin project with a test.

*try* _file_ _task_ [_argument_...] [*--settings* _json_] [*--python* _program_]
	Run one job in this process, with no daemon.

# JOB OPTIONS

*--id* _id_, *--unique-key* _key_, *--tag* _name_
	Name the job, join an unfinished one with the same key, or name its group.

*--priority* _n_, *--delay* _duration_, *--at* _time_, *--after* _id_
	When it starts.

*--after-finished* _id_
	Start once that job has ended, whatever its outcome.

*--key* _key_
	Whose job it is. A task's keys take turns, and may have limits and an order.

*--debounce* _duration_
	With *--unique-key*: start this long after the last such submit, with its
	arguments.

*--expires* _duration_|_time_
	Start no attempt after this. The job then fails as *expired*.

*--need* _name_*=*_amount_
	Start only with this share of a resource, such as *gpu=1*, *cpus=0.5* or
	*memory=4GiB*. It may be repeated.

*--timeout* _duration_, *--retries* _n_, *--backoff* _first_[*,*_max_]
	The limit for one attempt, further attempts, and the wait before each.

*--rerun*, *--no-rerun*
	Whether it runs again after an interruption. With neither, a command uses
	one of its retries.

*--on-success* _job_, *--on-failure* _job_, *--on-finish* _job_
	A task's name, or job options as JSON, to run next.

*--cwd* _folder_, *--admit-timeout* _duration_, *--cluster*, *--durable*
	Where relative paths start, how long to wait on a full queue, whether other
	hosts may run it, and whether it is stored.

# FILTERS

Any of *--task*, *--state*, *--tag*, *--key*, *--parent*, *--user*,
*--error-kind*, *--since*, *--before* and *--finished-since*.
A time is RFC 3339, or a duration back from now. In place of an id,
*-* reads ids from stdin.

# EXIT STATUS

0 for success, 1 for a job that did not succeed, 2 for wrong usage, and 3 where
the daemon refused or could not be reached, or *wait* matched no job.

# ENVIRONMENT

*JOBMILL_SOCKET*
	The socket, unless *--socket* names one. Without either, the user's own
	daemon is tried, then /run/jobmill/jobmill.sock.

*JOBMILL_TOKEN*
	Set for a command by the daemon that runs it. Calls then have the rights of
	its job's owner.

*NO_COLOR*
	Turns colour off.

*TMPDIR*
	Where *map* holds large output until its turn.

# EXAMPLES

```
jobmill run sha256 path=/etc/hosts
find . -type f -print0 | jobmill map sha256 -0 --lines path
jobmill exec --detach --timeout 2h -- ./backup.sh
jobmill retry --tag march --state failed
```

# SEE ALSO

*jobmilld*(8), *jobmill-web*(8), *xargs*(1)
