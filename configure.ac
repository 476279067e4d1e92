AC_PREREQ([2.69])
AC_INIT([memplan], [0.2.0])
AC_CONFIG_SRCDIR([client/lib/memplan.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIR([m4])
AM_INIT_AUTOMAKE([1.14 foreign subdir-objects -Wall -Wno-portability tar-ustar])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_PROG_CXX
AM_PROG_AR
LT_INIT([disable-static])
PKG_PROG_PKG_CONFIG
PKG_INSTALLDIR

PKG_CHECK_MODULES([UV], [libuv >= 1.44])
PKG_CHECK_MODULES([MSGPACK], [msgpack-c], [], [PKG_CHECK_MODULES([MSGPACK], [msgpack >= 4.0])])
PKG_CHECK_MODULES([SODIUM], [libsodium])
PKG_CHECK_MODULES([INIH], [inih])
PKG_CHECK_MODULES([YAJL], [yajl >= 2.1])
PKG_CHECK_MODULES([SMARTCOLS], [smartcols])
AC_CHECK_HEADER([uthash.h], [], [AC_MSG_ERROR([uthash is missing])])
AC_CHECK_LIB([csv], [csv_parse], [AC_SUBST([CSV_LIBS], [-lcsv])],
             [AC_MSG_ERROR([libcsv is missing])])
AC_CHECK_LIB([unistring], [u8_check], [AC_SUBST([UNISTRING_LIBS], [-lunistring])],
             [AC_MSG_ERROR([libunistring is missing])])
PKG_CHECK_MODULES([ZLIB], [zlib])

# MEMPLAN_FOLDER(variable, what it holds, default below the prefix)
AC_DEFUN([MEMPLAN_FOLDER],
  [AC_ARG_WITH([$1], [AS_HELP_STRING([--with-$1=DIR], [where $2 go @<:@PREFIX/$3@:>@])],
     [AS_CASE([$withval], [yes|no], [AC_MSG_ERROR([--with-$1 needs a folder])])
      $1=$withval],
     [$1='${prefix}/$3'])
   AC_SUBST([$1])])
MEMPLAN_FOLDER([systemdsystemunitdir], [system units], [lib/systemd/system])
MEMPLAN_FOLDER([systemduserunitdir], [user units], [lib/systemd/user])
MEMPLAN_FOLDER([sysusersdir], [sysusers.d files], [lib/sysusers.d])
MEMPLAN_FOLDER([bashcompletiondir], [bash completions], [share/bash-completion/completions])

# MEMPLAN_OPTIONAL(name, what is lost without it, a check that sets found=yes, the library)
AC_DEFUN([MEMPLAN_OPTIONAL],
  [AC_ARG_WITH([$1], [AS_HELP_STRING([--without-$1], [$2])])
   found=no
   AS_IF([test "$with_$1" != no], [$3])
   AS_IF([test "$with_$1" = yes && test "$found" = no], [AC_MSG_ERROR([--with-$1 needs $4])])
   have_$1=$found
   AM_CONDITIONAL([HAVE_]m4_toupper([$1]), [test "$found" = yes])])

MEMPLAN_OPTIONAL([systemd], [no socket activation, and no restart without loss],
  [PKG_CHECK_MODULES([SYSTEMD], [libsystemd >= 246],
    [found=yes; AC_DEFINE([HAVE_SYSTEMD], [1], [Define if libsystemd is used.])], [:])],
  [libsystemd 246 or later])

AC_LANG_PUSH([C++])
AC_MSG_CHECKING([for a working C++ compiler])
AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <string>]])], [have_cxx=yes], [have_cxx=no])
AC_MSG_RESULT([$have_cxx])
AM_CONDITIONAL([HAVE_CXX], [test "$have_cxx" = yes])

# A protobuf that uses abseil needs many more libraries, which only pkg-config knows. libonnx has
# no file for it. The test's message and schema pull in what the importer does.
AC_DEFUN([MEMPLAN_CHECK_ONNX],
  [PKG_CHECK_MODULES([PROTOBUF], [protobuf], [], [PROTOBUF_LIBS=-lprotobuf])
   PROTOBUF_CPPFLAGS=
   for flag in $PROTOBUF_CFLAGS; do
     AS_CASE([$flag], [-I*], [flag="-isystem ${flag@%:@-I}"])
     PROTOBUF_CPPFLAGS="$PROTOBUF_CPPFLAGS $flag"
   done
   AC_SUBST([PROTOBUF_CPPFLAGS])
   AC_SUBST([ONNX_LIBS], ["-lonnx -lonnx_proto $PROTOBUF_LIBS"])
   saved_CPPFLAGS=$CPPFLAGS saved_CXXFLAGS=$CXXFLAGS saved_LIBS=$LIBS
   CPPFLAGS="-DONNX_ML=1 -DONNX_NAMESPACE=onnx $PROTOBUF_CPPFLAGS $CPPFLAGS"
   CXXFLAGS="-std=c++17 -pthread $CXXFLAGS" LIBS="$ONNX_LIBS $LIBS"
   AC_MSG_CHECKING([whether a program links with libonnx and libprotobuf])
   AC_LINK_IFELSE(
     [AC_LANG_PROGRAM([[#include <onnx/defs/schema.h>]],
                      [[onnx::ModelProto model;
                        return model.ParseFromString("") &&
                               onnx::OpSchemaRegistry::Schema(model.graph().node(0).op_type(), 1);]])],
     [found=yes])
   AC_MSG_RESULT([$found])
   CPPFLAGS=$saved_CPPFLAGS CXXFLAGS=$saved_CXXFLAGS LIBS=$saved_LIBS])
MEMPLAN_OPTIONAL([onnx], [no ONNX importer], [MEMPLAN_CHECK_ONNX],
  [a C++ compiler, and a libonnx and libprotobuf that link; see config.log])
MEMPLAN_OPTIONAL([tflite], [no TFLite importer],
  [AC_CHECK_HEADER([flatbuffers/flatbuffers.h], [found=yes], [], [#include <cstddef>])],
  [a C++ compiler and flatbuffers])
AC_LANG_POP([C++])
AM_CONDITIONAL([HAVE_IMPORTERS], [test "$have_onnx" = yes || test "$have_tflite" = yes])

# A prefix goes into GGML_* alone, which only the adapter and its tests use.
AC_DEFUN([MEMPLAN_CHECK_GGML],
  [GGML_CPPFLAGS= GGML_LIBS=-lggml-base
   AS_CASE([$with_ggml], [''|yes], [],
     [/*], [GGML_CPPFLAGS="-isystem $with_ggml/include"
            GGML_LIBS="-L$with_ggml/lib -Wl,-rpath,$with_ggml/lib $GGML_LIBS"
            with_ggml=yes],
     [AC_MSG_ERROR([--with-ggml needs an absolute prefix])])
   saved_CPPFLAGS=$CPPFLAGS saved_LIBS=$LIBS
   CPPFLAGS="$GGML_CPPFLAGS $CPPFLAGS" LIBS="-lggml-cpu $GGML_LIBS $LIBS"
   AC_MSG_CHECKING([for ggml])
   AC_LINK_IFELSE(
     [AC_LANG_PROGRAM([[#include <ggml-cpu.h>]],
                      [[return !ggml_backend_cpu_init() + ggml_is_view(0) + GGML_OP_FILL;]])],
     [found=yes; AC_DEFINE([HAVE_GGML], [1], [Define if the ggml adapter is built.])])
   AC_MSG_RESULT([$found])
   CPPFLAGS=$saved_CPPFLAGS LIBS=$saved_LIBS])
MEMPLAN_OPTIONAL([ggml], [no ggml adapter; --with-ggml=PREFIX says where ggml is],
  [MEMPLAN_CHECK_GGML], [the headers of ggml 0.12, libggml-base and libggml-cpu])
AC_SUBST([GGML_CPPFLAGS])
AC_SUBST([GGML_LIBS])

MEMPLAN_OPTIONAL([scdoc], [no man pages, unless this is a release tarball],
  [AC_CHECK_PROG([found_scdoc], [scdoc], [yes], [no])
   found=$found_scdoc], [scdoc])
have_man=$have_scdoc
AS_IF([test -f "$srcdir/docs/man/mempland.8.in"], [have_man=yes])
AM_CONDITIONAL([HAVE_MAN], [test "$have_man" = yes])

MEMPLAN_OPTIONAL([cmocka], [no tests in C],
  [PKG_CHECK_MODULES([CMOCKA], [cmocka], [found=yes], [:])], [cmocka])

AC_ARG_VAR([PYTHON], [a Python 3 with pytest and msgpack, for the tests; or "no"])
AC_CACHE_CHECK([for a Python with pytest and msgpack], [ac_cv_path_PYTHON],
  [AC_PATH_PROGS_FEATURE_CHECK([PYTHON], [python3],
    [AS_IF(["$ac_path_PYTHON" -c 'import pytest, msgpack' 2>/dev/null],
           [ac_cv_path_PYTHON=$ac_path_PYTHON ac_path_PYTHON_found=:])],
    [ac_cv_path_PYTHON=no])])
PYTHON=$ac_cv_path_PYTHON
AS_IF([test "$PYTHON" = no], [have_python=no], [have_python=yes])
# make expands this. It is defined here because automake would take its words for test names.
AC_SUBST([PYTHON_TESTS],
         ['$(patsubst $(srcdir)/%,%,$(sort $(wildcard $(srcdir)/tests/*/test_*.py)))'])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
WARNINGS="-Wall -Wextra -Wshadow -Wformat=2 -Wvla -Wno-missing-field-initializers"
AS_IF([test "$enable_werror" = yes], [WARNINGS="$WARNINGS -Werror"])
AC_SUBST([WARNINGS])

AC_CONFIG_HEADERS([config.h])
AC_CONFIG_FILES([Makefile])
AC_SUBST([OPTIONAL_PARTS],
         ["systemd=$have_systemd onnx=$have_onnx tflite=$have_tflite ggml=$have_ggml man=$have_man"])
AC_OUTPUT

# summarise PART yes|no WHAT_IT_NEEDS
summarise() {
  AS_IF([test "$[2]" = yes], [verdict=yes], [verdict="no (needs $[3])"])
  printf '  %-24s%s\n' "$[1]" "$verdict"
}
{
  printf '\n%s, to be installed in %s:\n' "$PACKAGE_STRING" "$prefix"
  summarise "daemon, tool, library" yes
  summarise "systemd service" "$have_systemd" libsystemd
  summarise "ONNX importer" "$have_onnx" "C++, libonnx and libprotobuf"
  summarise "TFLite importer" "$have_tflite" "C++ and flatbuffers"
  summarise "ggml adapter" "$have_ggml" "ggml; see docs/ggml.md"
  summarise "man pages" "$have_man" scdoc
  summarise "tests in C" "$have_cmocka" cmocka
  summarise "tests in Python" "$have_python" "pytest and msgpack"
} >&AS_MESSAGE_FD
