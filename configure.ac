AC_PREREQ([2.69])
AC_INIT([muster], [0.2.0])
AC_CONFIG_SRCDIR([include/muster/muster.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([build-aux/m4])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar no-define -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_PROG_CXX
AM_PROG_AR
LT_INIT([disable-static])
PKG_PROG_PKG_CONFIG
PKG_INSTALLDIR
AC_LANG([C++])

dnl MUSTER_NEED_HEADER(HEADER, DEBIAN-PACKAGE)
AC_DEFUN([MUSTER_NEED_HEADER],
  [AC_MSG_CHECKING([for $1])
   AC_PREPROC_IFELSE([AC_LANG_SOURCE([[#include <$1>]])], [AC_MSG_RESULT([yes])],
     [AC_MSG_RESULT([no])
      AC_MSG_ERROR([$1 is missing; on Debian, install $2])])])

m4_pattern_forbid([^AX_], [install autoconf-archive])
dnl The macro's test program has warnings, so it must not get a -Werror.
saved_CXXFLAGS=$CXXFLAGS
CXXFLAGS=
AX_CXX_COMPILE_STDCXX([20], [noext], [mandatory])
CXXFLAGS=$saved_CXXFLAGS
AC_COMPILE_IFELSE([AC_LANG_PROGRAM([[#include <bit>]], [[return std::bit_cast<int>(0.0f);]])], [],
  [AC_MSG_ERROR([the C++ library lacks std::bit_cast; muster needs that of g++ 11 or newer])])

MUSTER_NEED_HEADER([fmt/core.h], [libfmt-dev])
MUSTER_NEED_HEADER([CLI/Version.hpp], [libcli11-dev])
MUSTER_NEED_HEADER([nlohmann/json_fwd.hpp], [nlohmann-json3-dev])
PKG_CHECK_MODULES([SODIUM], [libsodium], [],
  [AC_MSG_ERROR([libsodium is missing; on Debian, install libsodium-dev])])
PKG_CHECK_MODULES([HWLOC], [hwloc >= 2], [],
  [AC_MSG_ERROR([hwloc 2 is missing; on Debian, install libhwloc-dev])])
PKG_CHECK_MODULES([LIBDW], [libdw >= 0.188], [],
  [AC_MSG_ERROR([elfutils 0.188 or later is missing; on Debian, install libdw-dev])])
AC_SEARCH_LIBS([dlopen], [dl])

dnl Loading the C++ runtime takes longer than all else that an agent does to start, and every step on
dnl the cluster, with muster or without, pays for whatever the plugin loads.
AC_ARG_ENABLE([fast-start],
  [AS_HELP_STRING([--disable-fast-start], [link the C++ runtime dynamically])],
  [], [AS_CASE([$CXXFLAGS], [*-fsanitize*], [enable_fast_start=no], [enable_fast_start=yes])])
AS_IF([test "$enable_fast_start" = yes],
  [AX_CHECK_LINK_FLAG([-static-libstdc++ -static-libgcc],
     [STATIC_RUNTIME='-Wc,-static-libstdc++ -Wc,-static-libgcc'
      PLUGIN_RUNTIME='-Wl,-Bstatic,-lstdc++,-Bdynamic -Wc,-static-libgcc'])])
AC_SUBST([STATIC_RUNTIME])
AC_SUBST([PLUGIN_RUNTIME], [${PLUGIN_RUNTIME:--lstdc++}])

AC_ARG_WITH([slurm],
  [AS_HELP_STRING([--with-slurm=DIR], [build the plugins with DIR/include/slurm @<:@default: if found@:>@])],
  [], [with_slurm=check])
AC_ARG_WITH([slurm-plugindir],
  [AS_HELP_STRING([--with-slurm-plugindir=DIR], [install the plugins in DIR @<:@LIBDIR/slurm@:>@])],
  [], [with_slurm_plugindir='${libdir}/slurm'])
AC_SUBST([slurmplugindir], [$with_slurm_plugindir])
have_slurm=no
AS_CASE([$with_slurm],
  [no], [],
  [yes|check], [AC_CHECK_HEADER([slurm/spank.h], [have_slurm=yes])],
  [AS_IF([test -f "$with_slurm/include/slurm/spank.h"], [have_slurm=yes])
   AC_SUBST([SLURM_CPPFLAGS], ["-isystem $with_slurm/include"])])
AS_IF([test $have_slurm = no && test "$with_slurm" != no && test "$with_slurm" != check],
  [AC_MSG_ERROR([slurm/spank.h is missing (--with-slurm=$with_slurm); on Debian, install libslurm-dev])])
AM_CONDITIONAL([WITH_SLURM], [test $have_slurm = yes])

AC_CHECK_PROG([SCDOC], [scdoc], [scdoc], [no])
AM_CONDITIONAL([WITH_MAN], [test "$SCDOC" != no])

AC_CONFIG_FILES([Makefile muster.pc:src/lib/api/muster.pc.in])
AC_OUTPUT
AC_MSG_NOTICE([Slurm plugins: $have_slurm; man pages: $SCDOC])
