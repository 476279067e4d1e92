ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -D_GNU_SOURCE -include config.h -I$(top_srcdir) -I$(top_srcdir)/client/lib \
	-DBINDIR='"$(bindir)"' $(UV_CFLAGS) $(MSGPACK_CFLAGS) $(SODIUM_CFLAGS) $(YAJL_CFLAGS) \
	-DPKGLIBEXECDIR='"$(pkglibexecdir)"' $(ZLIB_CFLAGS) \
	-DSYSCONFDIR='"$(sysconfdir)"' $(INIH_CFLAGS) $(SYSTEMD_CFLAGS) $(SMARTCOLS_CFLAGS) $(CMOCKA_CFLAGS)
# Fused arithmetic would make plans differ between machines.
AM_CFLAGS = -std=c11 -pthread -ffp-contract=off -fvisibility=hidden $(WARNINGS) \
	-Wstrict-prototypes -Wmissing-prototypes
AM_CXXFLAGS = -std=c++17 -pthread $(WARNINGS)

bin_PROGRAMS =
noinst_PROGRAMS =
noinst_LTLIBRARIES =
check_PROGRAMS =
TESTS =
BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST = README.md docs quickstart

include proto/build.am
include daemon/planner/build.am
include daemon/build.am
include client/lib/build.am
include client/ctl/build.am
include client/ctl/report/build.am
include client/import/build.am
include client/python/build.am
include client/examples/build.am
include client/ggml/build.am
include systemd/build.am
include tests/build.am

# `make tidy` runs clang-tidy on every C and C++ file; `make tidy/proto/frame.c` on one.
tidy:
	@$(MAKE) $(AM_MAKEFLAGS) $$(cd $(srcdir) && find proto daemon client tests \
		\( -name '*.c' -o -name '*.cc' \) $(TIDY_SKIPPED) -printf 'tidy/%p ')
tidy/%.c: $(srcdir)/%.c
	$(AM_V_at)clang-tidy --quiet $< -- $(DEFS) $(DEFAULT_INCLUDES) $(AM_CPPFLAGS) $(CPPFLAGS) \
		$(if $(findstring ggml,$*),$(GGML_ONLY_CPPFLAGS)) $(AM_CFLAGS) -fno-caret-diagnostics
tidy/%.cc: $(srcdir)/%.cc $(BUILT_SOURCES)
	$(AM_V_at)clang-tidy --quiet $< -- $(DEFS) $(DEFAULT_INCLUDES) $(AM_CPPFLAGS) $(CPPFLAGS) \
		$(ONNX_CPPFLAGS) $(AM_CXXFLAGS) -fno-caret-diagnostics
.PHONY: tidy
