dnl ONNCC_FLAGS: sets WARNING_FLAGS and SANITIZER_FLAGS from --enable-werror and --enable-sanitizers.
AC_DEFUN([ONNCC_FLAGS], [
  WARNING_FLAGS="-Wall -Wextra -Wno-missing-field-initializers -Wshadow -Wstrict-prototypes -Wvla"
  AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [make warnings errors])])
  AS_IF([test "x$enable_werror" = xyes], [WARNING_FLAGS="$WARNING_FLAGS -Werror"])
  AC_ARG_ENABLE([sanitizers],
    [AS_HELP_STRING([--enable-sanitizers], [build, and test bundles, with ASan and UBSan])])
  AS_IF([test "x$enable_sanitizers" = xyes],
    [SANITIZER_FLAGS="-fsanitize=address,undefined -fno-sanitize-recover=all"])
  AC_SUBST([WARNING_FLAGS])
  AC_SUBST([SANITIZER_FLAGS])
])
