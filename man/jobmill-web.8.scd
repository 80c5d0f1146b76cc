jobmill-web(8)

# NAME

jobmill-web - serve the HTTP API and the dashboard of jobmilld

# SYNOPSIS

*jobmill-web* [*--listen* _address_:_port_] [*--socket* _path_] [*--host* _name_]...
\[*--tls-cert* _file_ *--tls-key* _file_ | *--behind-tls-proxy*] [*--own-login*]

# DESCRIPTION

*jobmill-web* passes calls from HTTP to the socket of *jobmilld*(8). Each call
needs a token from *jobmill tokens create*, or a login from *jobmill tokens
login*, and has that token's rights. /openapi.json describes the API.

The unit jobmill-web.service is off until it is enabled. It takes options from
the variable *JOBMILL_WEB_OPTIONS*.

# OPTIONS

*--listen* _address_:_port_
	Default 127.0.0.1:8484. Beyond loopback it needs one of the next two.

*--tls-cert* _file_, *--tls-key* _file_
	The certificate with its chain, and its key, in PEM. SIGHUP reads them again.

*--behind-tls-proxy*
	A proxy in front does TLS.

*--host* _name_
	A name by which it is reached, beside addresses, localhost and the
	certificate's names. Requests for any other are refused.

*--socket* _path_
	The daemon's socket. The default is that of *jobmill*(1).

*--own-login*
	Print an address that logs one browser in with this user's own rights, as
	*jobmill web* does.

# SEE ALSO

*jobmill*(1), *jobmilld*(8), /usr/share/doc/jobmill/docs/http.md
