libmemplan(3) "memplan @PACKAGE_VERSION@"

# NAME

libmemplan - plan buffers with known lifetimes, and use them in shared memory

# SYNOPSIS

```
#include <memplan.h>

cc program.c $(pkg-config --cflags --libs memplan)
```

# DESCRIPTION

libmemplan is for a program that knows its buffers' sizes and lifetimes in
advance. Buffers that are never live together are given the same bytes.

Connect to *mempland*(8) with *memplan_connect*(), or start a daemon of your own
with *memplan_connect_private*(). Describe buffers, or a graph of tensors and
ops, in a *memplan_problem*. *memplan_solve*() packs it into a *memplan_plan*,
and *memplan_reserve*() gets the plan's bytes as a *memplan_region*. If that has
a name, other processes reach the same bytes with *memplan_attach*().

To share the buffers out among several memories, such as SRAM and DRAM, add each
with *memplan_problem_add_pool*(), the fastest first. *memplan_plan_pool_of*()
then says which one a buffer's offset counts from. Such a plan cannot be
reserved.

Each call is described in @includedir@/memplan.h.

# CONVENTIONS

*Errors*
	A call that can fail returns NULL or false, and takes the address of a
	pointer to a *memplan_error* last. Pass NULL, or start that pointer as NULL.
	The first error stays there until *memplan_error_free*(), and a call that is
	given a NULL handle fails too, so a run of calls needs only one check.

*Ownership*
	You free what a call returns, unless it is const. Destructors accept NULL,
	and objects may be freed in any order.

*Threads*
	Connections, plans, regions and tables may be used from several threads at
	once. A call blocks only if the header says so.

*Fork*
	A child inherits neither the connection nor the mapping, apart from
	published regions. It must connect anew.

# EXAMPLE

```
#include <err.h>
#include <memplan.h>
#include <stdio.h>
#include <string.h>

int main(void)
{
    memplan_error *error = NULL;
    memplan_connection *own = memplan_connect_private(NULL, &error);
    memplan_problem *problem = memplan_problem_new();
    /* Live in steps [0, 1) and [1, 2), so they share bytes. */
    memplan_problem_add_buffer(problem, "a", 4096, 0, 1);
    memplan_problem_add_buffer(problem, "b", 4096, 1, 2);
    memplan_plan *plan = memplan_solve(own, problem, NULL, &error);
    memplan_region *region =
        memplan_reserve(own, plan, NULL, NULL, &error);
    if (!region)
        errx(1, "%s", memplan_error_message(error));

    strcpy(memplan_region_find(region, "a"), "shared");
    puts(memplan_region_find(region, "b"));

    memplan_release(region, NULL);
    memplan_plan_free(plan);
    memplan_problem_free(problem);
    memplan_disconnect(own);
}
```

# ENVIRONMENT

MEMPLAN_SOCKET
	The socket for *memplan_connect*(). The default is
	$XDG_RUNTIME_DIR/memplan/socket if that exists, else /run/memplan/socket.

MEMPLAND
	The daemon for *memplan_connect_private*(). The default is @bindir@/mempland,
	else the one on $PATH.

# SEE ALSO

*memplanctl*(1), *mempland*(8)

@docdir@/docs/library.md
