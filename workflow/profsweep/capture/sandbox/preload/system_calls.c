/* Programs that were built for a glibc older than 2.28 reach these two calls through syscall(). */
#include "sandbox.h"

#include <stdarg.h>

EXPORT long syscall(long number, ...) {
  va_list rest;
  long words[6];
  va_start(rest, number);
  for (int i = 0; i < 6; i++) words[i] = va_arg(rest, long);
  va_end(rest);
  if (number == SYS_renameat2)
    return finish(rename_in_view(words[0], (char*)words[1], words[2], (char*)words[3], words[4]));
  if (number == SYS_statx)
    return finish(extended_status(words[0], (char*)words[1], words[2], words[3], (void*)words[4]));
  long result = system_call(number, words[0], words[1], words[2], words[3], words[4], words[5]);
  return result > -4096 ? finish(result) : result;
}
