/* Calls that programs make through syscall(), since the glibc that they were built for had no function for them. */
#include "sandbox.h"

#include <stdarg.h>

struct open_how;

EXPORT long syscall(long number, ...) {
  va_list rest;
  long words[6];
  va_start(rest, number);
  for (int i = 0; i < 6; i++) words[i] = va_arg(rest, long);
  va_end(rest);
  if (number == SYS_renameat2)
    return finish(rename_in_view(words[0], (char *)words[1], words[2], (char *)words[3], words[4]));
  if (number == SYS_statx)
    return finish(extended_status(words[0], (char *)words[1], words[2], words[3], (void *)words[4]));
  if (number == SYS_openat2) return finish(-ENOSYS); /* its callers then use openat */
  long result = system_call(number, words[0], words[1], words[2], words[3], words[4], words[5]);
  return result > -4096 ? finish(result) : result;
}

EXPORT int openat2(int folder_fd, const char *path, const struct open_how *how, size_t size) { return finish(-ENOSYS); }
