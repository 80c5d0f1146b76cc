jobmilld(8)

# NAME

jobmilld - run background jobs for the clients of a local socket

# SYNOPSIS

*jobmilld* [*--config* _file_] [*--socket* _path_] [*--state-dir* _dir_]
\[*--plugin-dir* _dir_]... [*--check*]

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
	Check the settings, warn of grants that hand over the account, and exit.

*--version*, *--help*
	Print that and exit.

# SIGNALS

*SIGTERM*, *SIGINT*
	Refuse new jobs, let running ones finish within _shutdown_grace_, and exit.
	A second signal ends the daemon at once.

*SIGHUP*
	Read the settings and the plugins again. Bad ones leave the old in force.

# FILES

For root and the system service, then for any other user:

_/etc/jobmill/jobmill.yaml_, _~/.config/jobmill/jobmill.yaml_
	The settings.

_/etc/jobmill/plugins_, _~/.config/jobmill/plugins_
	Your plugins. Changes take effect by themselves.

_/var/lib/jobmill_, _~/.local/state/jobmill_
	Durable jobs.

_/run/jobmill/jobmill.sock_, _$XDG_RUNTIME_DIR/jobmill/jobmill.sock_
	The socket.

# SANDBOX

Under _jobmill.service_, tasks can write only to the state folder and see
neither _/home_ nor the shared _/tmp_. To let them write to a folder that the
user _jobmill_ may write to, run *systemctl edit jobmill*, add these lines, and
restart the service:

```
[Service]
ReadWritePaths=/srv/uploads
```

# SEE ALSO

*jobmill*(1), and the guides in _/usr/share/doc/jobmill/docs_.
