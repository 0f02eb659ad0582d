AC_PREREQ([2.69])
AC_INIT([onncc], [1.0.0])
ONNCC_SPARE_CORE
AC_CONFIG_SRCDIR([core/driver/pipeline.c])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AC_REQUIRE_AUX_FILE([tap-driver.sh])
AM_INIT_AUTOMAKE([1.15 foreign subdir-objects -Wall -Wno-portability tar-ustar std-options])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_PROG_AWK
: "${AR_FLAGS=cr}" "${ARFLAGS=cr}"
AC_SUBST([ARFLAGS])
AM_PROG_AR
LT_INIT([disable-static dlopen])
LT_LIB_M
AC_SEARCH_LIBS([dlopen], [dl])

PKG_CHECK_MODULES([JANSSON], [jansson >= 2.13])
PKG_CHECK_MODULES([PROTOBUF_C], [libprotobuf-c >= 1.3])
PKG_CHECK_MODULES([NETTLE], [nettle])
PKG_CHECK_MODULES([ZLIB], [zlib])
PKG_CHECK_MODULES([UV], [libuv >= 1.40])
dnl These two are loaded when they are needed, so only their headers are used here.
PKG_CHECK_MODULES([ARCHIVE], [libarchive >= 3.3])
PKG_CHECK_MODULES([CURL], [libcurl])
PKG_CHECK_MODULES([CHECK], [check >= 0.12], [have_check=yes], [have_check=no])
AM_CONDITIONAL([HAVE_CHECK], [test "$have_check" = yes])
PKG_CHECK_MODULES([EDDO], [yaml-0.1 isl >= 0.22], [have_eddo=yes], [have_eddo=no])
AM_CONDITIONAL([HAVE_EDDO], [test "$have_eddo" = yes])
AS_IF([test "$have_eddo" = no],
  [AC_MSG_WARN([the eddo target and onncc-eddo are left out: they need libyaml and isl])])
AC_CHECK_PROGS([PROTOC], [protoc-c protoc])
AS_IF([test -z "$PROTOC"], [AC_MSG_ERROR([protoc-c is missing: install protobuf-c's compiler])])

ONNCC_FLAGS

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
