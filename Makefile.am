ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -D_GNU_SOURCE -include config.h -I$(top_srcdir) -I$(top_srcdir)/client/lib \
	-DBINDIR='"$(bindir)"' $(UV_CFLAGS) $(MSGPACK_CFLAGS) $(SODIUM_CFLAGS) $(YAJL_CFLAGS) \
	-DLIBDIR='"$(libdir)"' -DPKGLIBEXECDIR='"$(pkglibexecdir)"' $(ZLIB_CFLAGS) \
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
EXTRA_DIST = quickstart .clang-format .clang-tidy pytest.ini ruff.toml

# Laid out as in the source tree, so that the links between the pages hold.
dist_doc_DATA = README.md
manualdir = $(docdir)/docs
dist_manual_DATA = $(wildcard $(srcdir)/docs/*.md $(srcdir)/docs/*.svg)

bashcompletion_DATA = completion/memplanctl completion/mempland
EXTRA_DIST += $(bashcompletion_DATA)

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
include client/preload/build.am
include systemd/build.am
include docs/man/build.am
include packaging/build.am
include tests/build.am

# Fills in a template's @NAME@. It is rewritten only when a value changes, as with
# `make install prefix=DIR`, and whatever holds an installed path is then made again.
substituted = prefix exec_prefix bindir libdir includedir pkglibexecdir sysconfdir docdir \
	PACKAGE_VERSION MSGPACK_LIBS GGML_CPPFLAGS GGML_LIBS
paths.sed: FORCE
	@script=$$(printf 's|@%s@|%s|g\n' $(foreach name,$(substituted),$(name) '$(subst &,\&,$($(name)))')); \
	printf '%s\n' "$$script" | cmp -s - $@ || printf '%s\n' "$$script" >$@
FORCE:
fill_in = $(AM_V_GEN)$(MKDIR_P) $(@D) && $(SED) -f paths.sed $< >$@.tmp && mv $@.tmp $@
CLEANFILES += paths.sed $(pkgconfig_DATA)

sources_with_paths = $(shell cd $(srcdir) && \
	grep -rlwE --include='*.c' 'BINDIR|LIBDIR|PKGLIBEXECDIR|SYSCONFDIR' client daemon)
$(foreach suffix,.$(OBJEXT) .lo,$(sources_with_paths:.c=$(suffix))): paths.sed

%.pc: %.pc.in paths.sed
	$(fill_in)
EXTRA_DIST += client/lib/memplan.pc.in client/ggml/memplan-ggml.pc.in

uninstall-hook:
	for folder in '$(manualdir)' '$(docdir)' '$(pkglibexecdir)' '$(sysconfdir)/memplan'; do \
		test ! -d "$(DESTDIR)$$folder" || rmdir --ignore-fail-on-non-empty "$(DESTDIR)$$folder" || exit; \
	done

installed_folders = bindir libdir pkgconfigdir sysconfdir docdir mandir bashcompletiondir \
	systemdsystemunitdir systemduserunitdir
installcheck-local:
	env PREFIX='$(prefix)' $(foreach name,$(installed_folders),$(name)='$($(name))') $(OPTIONAL_PARTS) \
		CC='$(CC)' PYTHON='$(PYTHON)' $(PY_LOG_COMPILER) \
		$(srcdir)/tests/install/installed.py || test $$? = 77

# `make tidy` runs clang-tidy on every C and C++ file; `make tidy/proto/frame.c` on one.
# The firmware example is left out, since only its own Makefile makes its header.
tidy:
	@$(MAKE) $(AM_MAKEFLAGS) $$(cd $(srcdir) && find proto daemon client tests \
		\( -name '*.c' -o -name '*.cc' \) -not -path '*/firmware/*' $(TIDY_SKIPPED) -printf 'tidy/%p ')
tidy/%.c: $(srcdir)/%.c
	$(AM_V_at)clang-tidy --quiet $< -- $(DEFS) $(DEFAULT_INCLUDES) $(AM_CPPFLAGS) $(CPPFLAGS) \
		$(if $(findstring ggml,$*),$(GGML_ONLY_CPPFLAGS)) $(AM_CFLAGS) -fno-caret-diagnostics
tidy/%.cc: $(srcdir)/%.cc $(BUILT_SOURCES)
	$(AM_V_at)clang-tidy --quiet $< -- $(DEFS) $(DEFAULT_INCLUDES) $(AM_CPPFLAGS) $(CPPFLAGS) \
		$(ONNX_CPPFLAGS) $(AM_CXXFLAGS) -fno-caret-diagnostics
.PHONY: tidy
