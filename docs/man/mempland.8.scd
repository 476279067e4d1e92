mempland(8) "memplan @PACKAGE_VERSION@"

# NAME

mempland - pack buffers with known lifetimes into shared memory

# SYNOPSIS

*mempland* [_OPTION_]...

# DESCRIPTION

*mempland* gives each buffer an offset, so that those which are never live
together share bytes, and reserves that much shared memory as a region. Other
processes attach to a region by name. Its clients are *memplanctl*(1) and
programs that use *libmemplan*(3).

It stays in the foreground and logs to stderr. Under systemd, enable
_memplan.socket_; regions then outlast a restart of the daemon.

# OPTIONS

_BYTES_ takes K, M, G and T, which are powers of 1024.

*--socket* _PATH_
	Listen here. The default is $MEMPLAN_SOCKET, else
	$XDG_RUNTIME_DIR/memplan/socket, else /run/memplan/socket. A socket that
	systemd passes takes its place.

*--socket-mode* _OCTAL_
	Who may connect. The default is 600.

*--memory* _BYTES_
	The budget for all regions. The default is half of RAM or of the cgroup's
	limit, whichever is less.

*--cache* _BYTES_
	Released pages to keep warm. The default is a quarter of the budget.

*--cache-idle* _SECONDS_
	How long unused pages stay warm. The default is 60.

*--config* _FILE_
	Read *mempland.conf*(5), which the options above override. No file is read
	unless one is named.

*--config-if-exists* _FILE_
	The same, but the file may be missing.

*--check-config* [_FILE_]
	Test the file, by default the system service's, and exit.

*--store-size* _N_
	The unit's FileDescriptorStoreMax. Clients past it are refused.

*--private*
	Serve the one connection on descriptor 3, and end with it.

*--help*, *--version*
	Show the options or the version.

# SIGNALS

SIGHUP reads the configuration again; after a bad file, the old settings stay.
SIGTERM and SIGINT end the daemon. Its clients' mappings stay valid.

# FILES

@bindir@/mempland
	The daemon.

@sysconfdir@/memplan/mempland.conf
	The system service's configuration.

# SEE ALSO

*memplanctl*(1), *libmemplan*(3), *mempland.conf*(5)

@docdir@/docs/daemon.md++
@docdir@/docs/service.md
