jobmilld(8)

# NAME

jobmilld - run background jobs for the clients of a local socket

# SYNOPSIS

*jobmilld* [*--config* _file_] [*--socket* _path_] [*--state-dir* _dir_]
\[*--plugin-dir* _dir_]...
\[*--check* | *--restore* _file_ | *--accept-loss* | *--accept-loss-only*]

# DESCRIPTION

*jobmilld* loads tasks from plugins, takes jobs over a Unix socket, and runs
them in one child process for each plugin. It stays in the foreground, logs to
stderr, and needs no settings. *jobmill*(1) is its client.

# OPTIONS

Each wins over the settings file.

*--config* _file_
	The settings, in YAML.

*--socket* _path_
	Where to listen. A socket from systemd wins over this.

*--state-dir* _dir_
	Where durable jobs are kept.

*--plugin-dir* _dir_
	A folder of plugins, in place of the default ones. Give it once for each.

*--check*
	Check the settings and that the runner program is there, warn of grants that
	hand over the account, and exit.

*--check-backup* _file_
	Check the structure of a file from *jobmill backup*, and exit with 0 if it is
	sound. That command does so itself.

*--restore* _file_
	Check a file from *jobmill backup*, set the old store aside, put the file in
	its place, and exit. Refused while a daemon runs. The next start is paused
	until *jobmill resume*.

*--accept-loss*
	Start on a store that was refused, from what is left of it.

*--accept-loss-only*
	Prepare such a store so that the next start takes it, and exit.

*--version*, *--help*
	Print that and exit.

# SIGNALS

*SIGTERM*, *SIGINT*
	Let running jobs finish within _shutdown_grace_, and exit. Meanwhile durable
	jobs are stored for the next start, and attached ones are refused. A second
	signal ends the daemon at once.

*SIGHUP*
	Read the settings and the plugins again. Bad ones leave the old in force.

# RESTARTING

After *jobmill restart*, the daemon waits for the jobs that cannot run again,
drains, and executes the path that it was started by, with the same arguments.
It keeps its pid and its socket. If that program fails *--check*, the daemon
goes on as it is. *SIGTERM* turns a restart into a stop.

# FILES

For root and the system service, then for any other user:

_/etc/jobmill/jobmill.yaml_, _~/.config/jobmill/jobmill.yaml_
	The settings.

_/etc/jobmill/plugins_, _~/.config/jobmill/plugins_
	Your plugins. Changes take effect by themselves.

_/var/lib/jobmill_, _~/.local/state/jobmill_
	Durable jobs. Copy them only with *jobmill backup*.

_/run/jobmill/jobmill.sock_, _$XDG_RUNTIME_DIR/jobmill/jobmill.sock_
	The socket.

# A REFUSED START

If the store lacks work that was acknowledged, the daemon says what is missing,
changes no file, and exits with 3. Put back the store's own files, restore a
backup, or accept the loss. Jobs that were accepted in the lost commits are then
gone, and those that finished in them run again. What is taken out of use goes
to a folder _set-aside-TIME_ in the state folder. Under systemd:

```
sudo jobmilld --accept-loss-only
sudo systemctl reset-failed jobmill.socket jobmill
sudo systemctl start jobmill
```

# SANDBOX

Under _jobmill.service_, tasks can write only to the state folder and see
neither _/home_ nor the shared _/tmp_. To let them write to a folder that the
user _jobmill_ may write to, run *systemctl edit jobmill*, add these lines, and
run *systemctl restart jobmill*:

```
[Service]
ReadWritePaths=/srv/uploads
```

# SEE ALSO

*jobmill*(1), and the guides in _/usr/share/doc/jobmill/docs_.
