dnl ONNCC_SPARE_CORE: configure runs `rm -f core ...` after each test, meaning a core dump. Here that
dnl is a folder of sources, so the name is dropped, and with it a complaint for every test.
AC_DEFUN([ONNCC_SPARE_CORE], [
  rm() {
    if test "x$[]2" = xcore; then
      shift 2
      set -- -f "$[]@"
    fi
    command rm "$[]@"
  }
])
