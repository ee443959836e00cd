/* Files and folders with random names. The C library would create them behind this library's back. */
#include "sandbox.h"

#include <stdlib.h>

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
#define TRIES 1000

static int create_unique(char *pattern, int suffix_length, int flags, bool is_folder) {
  long start = (long)strlen(pattern) - suffix_length - 6;
  if (suffix_length < 0 || start < 0 || strncmp(pattern + start, "XXXXXX", 6)) return -EINVAL;
  int result = -EEXIST;
  for (int tried = 0; tried < TRIES && result == -EEXIST; tried++) {
    uint64_t number = random_number();
    for (int i = 0; i < 6; i++, number /= strlen(LETTERS)) pattern[start + i] = LETTERS[number % strlen(LETTERS)];
    if (is_folder) {
      result = make_folder(AT_FDCWD, pattern, 0700);
    } else {
      result = open_file(AT_FDCWD, pattern, (flags & ~O_ACCMODE) | O_RDWR | O_CREAT | O_EXCL, 0600);
    }
  }
  return result;
}

EXPORT int mkostemps(char *pattern, int suffix_length, int flags) {
  return finish(create_unique(pattern, suffix_length, flags, false));
}
ALIAS(mkostemps, mkostemps64);

EXPORT int mkstemps(char *pattern, int suffix_length) {
  return finish(create_unique(pattern, suffix_length, 0, false));
}
ALIAS(mkstemps, mkstemps64);

EXPORT int mkostemp(char *pattern, int flags) { return finish(create_unique(pattern, 0, flags, false)); }
ALIAS(mkostemp, mkostemp64);

EXPORT int mkstemp(char *pattern) { return finish(create_unique(pattern, 0, 0, false)); }
ALIAS(mkstemp, mkstemp64);

EXPORT char *mkdtemp(char *pattern) { return finish(create_unique(pattern, 0, 0, true)) < 0 ? NULL : pattern; }
