mempland.conf(5) "memplan @PACKAGE_VERSION@"

# NAME

mempland.conf - the budget, limits and shared arenas of mempland

# SYNOPSIS

@sysconfdir@/memplan/mempland.conf, for the system service++
~/.config/memplan/mempland.conf, for a user's

# DESCRIPTION

The file is optional. It has sections of _key_ = _value_ lines, and # or ;
starts a comment. Byte counts take K, M, G and T, which are powers of 1024. Users
and groups are names or numbers.

*mempland --check-config* _FILE_ tests it, and *systemctl reload memplan* or
SIGHUP applies it. A lower budget or limit takes away nothing that is held.

# SECTIONS

## [daemon]

*memory*
	The budget for all regions. The default is half of RAM or of the cgroup's
	limit, whichever is less.

*cache*
	Bytes of released pages to keep warm. The default is a quarter of the budget.

*cache-idle* = 60
	Seconds after which unused warm pages go back.

*search-threads*
	The most threads for one plan. The default is the number of cores.

*plan-memory*
	Bytes for all plans that are being made. Past it a plan waits, or is refused
	if it can never fit. The default is a quarter of RAM or of the cgroup's
	limit, and lets a larger plan run with no other large one beside it.

*plan-idle* = 600
	Seconds after which a plan that no region uses is forgotten.

## [limits]

What each uid may take. The values shown are the defaults.

*memory*
	Bytes of regions. The default is the whole budget.

*connections* = 2048, *clients* = 2048, *regions* = 65536, *names* = 16384
	How many it may have at once. At the limit of connections, *memplanctl clients*
	and *memplanctl evict* still work, unless the limit is 0.

*requests* = 4096
	Unanswered requests.

*input* = 512M, *unsent* = 64M, *plans* = 256M
	Bytes of buffered input, of unread replies and of stored plans.

*plan-memory*
	Bytes for plans that are being made. The default is that of [daemon].

*search-time* = 600
	Seconds for one plan.

## [user NAME]

Changes any key of [limits] for one user.

## [arena NAME]

*groups*
	The groups that share this arena. Each member can read and write all of it.

# EXAMPLE

```
[daemon]
memory = 24G

[limits]
memory = 4G

[user 1000]
memory = 16G

[arena pipeline]
groups = 2000, 2001
```

# SEE ALSO

*mempland*(8)

@docdir@/docs/service.md
