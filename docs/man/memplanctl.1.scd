memplanctl(1) "memplan @PACKAGE_VERSION@"

# NAME

memplanctl - pack buffers with known lifetimes, and share them through mempland

# SYNOPSIS

*memplanctl* _COMMAND_ [_ARGUMENTS_] [_OPTIONS_]

# DESCRIPTION

_FILE_ is a CSV with the columns id, lower, upper and size, in which a buffer is
live in steps [lower, upper); a graph in JSON; an ONNX or TFLite model; or a
PyTorch profiler trace. Any may be gzipped, and - is stdin.

*memplanctl* _COMMAND_ *--help* says which options a command takes.

# COMMANDS

## On a file

These need no running daemon.

*plan* _FILE_
	Give each buffer an offset, in as few bytes as possible.

*explain* _FILE_
	Say why the peak is what it is: the steps with the most bytes live, or with
	more than *--capacity*; a few buffers that have to shrink or move; and the
	peak with each option that applies. The exit status is 0 even if the problem
	does not fit.

*verify* _FILE_ [_PLAN_]
	Check a placement made by anyone: the offsets in _FILE_, or those in _PLAN_,
	the JSON that *plan* writes. With _PLAN_, give the options that shaped the
	problem again, such as *--order* and *--dim*.

*convert* _FILE_ *--output* _OUT_
	Save a model or a trace as a graph or a list of buffers.

*report* _FILE_ *--output* _OUT_
	Draw a plan, as a page (.html) or a picture (.svg).

*compare* _FILE_
	Plan with every strategy, and list their peaks and times.

*overlay* _FILE_ *--size* _BYTES_ *--steps* _A,B_
	Find room in a plan for scratch that is needed at two steps.

## On a running daemon

*reserve* _FILE_ *--name* _NAME_
	Plan a file and keep its bytes in shared memory, under a name.

*remove* _NAME_
	End a named region.

*write* _NAME_ _BUFFER_
	Copy stdin into a buffer.

*read* _NAME_ _BUFFER_
	Copy a buffer's bytes to stdout.

*fill* _NAME_ _BUFFER_ _BYTE_
	Set every byte of a buffer.

*status*
	Show the daemon's budget and how much of it is used.

*regions*
	List the regions.

*clients*
	List the processes that use an arena.

*top* [*--interval* _SECONDS_] [*--count* _N_]
	Watch the memory, the clients and the regions.

*trim*
	Give cached pages back to the kernel.

*evict* _PID_
	Take a stuck process's turn, names and budget from it.

*exec* [*--keep*] -- _COMMAND_ [_ARGUMENT_...]
	Become _COMMAND_, with a library preloaded that shares its ggml weights with
	your other processes. If they cannot be shared, it runs as usual, and one line
	on stderr says why.

# OPTIONS

_BYTES_ takes K, M and G, which are powers of 1024.

*-o*, *--output* _OUT_
	Write this file; - is stdout.

*--prefix* _PREFIX_
	*plan* writes a C header if _OUT_ ends in .h. Its macros start with _PREFIX_,
	or else with the name of _OUT_ in capitals.

*--strategy* _S_
	auto (the default), best, basic or a classic strategy.

*--capacity* _BYTES_
	The most that the peak may be.

*--pool* _NAME_[=_BYTES_]
	A memory with addresses of its own. Repeat it for each, the fastest first.
	Buffers are placed so that the least traffic leaves the first. For *plan*,
	*verify*, *report* and *convert*.

*--time-limit* _SECONDS_
	Search for this long, and not for a fixed effort.

*--threads* _N_
	The most threads to plan with.

*--align* _N_
	Every offset is a multiple of _N_.

*--ignore-offsets*
	Plan afresh: the file's offsets are not pins.

*--order* _O_
	For a graph: listed, streams, any or best.

*--external* _PATTERN_
	For a graph or a model: the tensors whose ids match the glob are your own
	memory, and get no offset. Repeat for each pattern.

*--persistent* _PATTERN_
	The same, for tensors that keep their bytes from one run to the next.

*--in-place*
	For a model: reshape and work elementwise in place. For TFLite, the warning
	of *--overlap* holds too.

*--overlap* _KERNELS_
	For TFLite: let an operator's output run over the input that it is reading.
	The only value is *reference*. The plan is safe only with TFLite Micro's
	reference kernels at commit 90b983c. With others, such as CMSIS-NN, results
	can be wrong without any error.

*--dim* _NAME_=_N_
	For ONNX: a symbolic dimension. Repeat it for each. With *--capacity*, one
	_N_ may be *max*: *plan*, *explain* and *reserve* then take the largest value
	that fits.

*--fuse-qdq*
	For ONNX: DequantizeLinear, an operator and QuantizeLinear run as one
	integer kernel, and the floats between them never exist.

*--signature* _NAME_
	For TFLite: the signature to plan.

*--device* _DEVICE_
	For a trace: cpu, cuda:0 and so on.

*--arena* _NAME_
	Use this shared arena in place of your own.

*--wait* _SECONDS_
	Wait this long for the memory or the name.

*--keep*
	For *exec*: keep the weights when their last process ends.

*--json*
	Print JSON.

*--socket* _PATH_
	Use the daemon at this socket.

*-h*, *--help*, *--version*
	Show the help or the version.

# EXIT STATUS

0 done; 1 an error; 2 a wrong command line; 3 proved not to fit, or an invalid
placement; 4 no fit was found, but one may exist. That of *exec* is _COMMAND_'s,
or 127 if it is not found and 126 if it cannot be run.

# ENVIRONMENT

MEMPLAN_SOCKET
	The running daemon's socket. The default is $XDG_RUNTIME_DIR/memplan/socket
	if that exists, else /run/memplan/socket.

MEMPLAND
	The daemon to start for work on a file. The default is the one beside
	*memplanctl*, else @bindir@/mempland.

MEMPLAN_IMPORTERS
	The folder of the ONNX and TFLite importers. The default is that of
	*memplanctl* if they are there, else @pkglibexecdir@.

# SEE ALSO

*libmemplan*(3), *mempland*(8)

@docdir@/docs/cli.md
