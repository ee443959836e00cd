/* stdio, which opens, reads and writes without going through the functions that this library replaces. */
#include "sandbox.h"

#include <stdlib.h>

static int flags_of(const char *mode) {
  int flags = mode[0] == 'r' ? 0 : mode[0] == 'w' ? O_CREAT | O_TRUNC : mode[0] == 'a' ? O_CREAT | O_APPEND : -1;
  if (flags < 0) return -EINVAL;
  size_t length = strcspn(mode, ",");
  flags |= memchr(mode, '+', length) ? O_RDWR : mode[0] == 'r' ? O_RDONLY : O_WRONLY;
  return flags | (memchr(mode, 'x', length) ? O_EXCL : 0) | (memchr(mode, 'e', length) ? O_CLOEXEC : 0);
}

static int open_with_mode(const char *path, const char *mode) {
  int flags = TRY(flags_of(mode));
  int fd = TRY(open_file(AT_FDCWD, path, flags, 0666));
  if (flags & O_APPEND && (flags & O_ACCMODE) == O_WRONLY) kernel(lseek, fd, 0, SEEK_END);
  return fd;
}

static ssize_t read_stream(void *fd, char *buffer, size_t count) { return read((intptr_t)fd, buffer, count); }

static ssize_t write_stream(void *fd, const char *buffer, size_t count) {
  ssize_t written = write((intptr_t)fd, buffer, count);
  return written < 0 ? 0 : written;
}

static int seek_stream(void *fd, off64_t *offset, int whence) {
  *offset = lseek((intptr_t)fd, *offset, whence);
  return *offset < 0 ? -1 : 0;
}

static int close_stream(void *fd) { return close((intptr_t)fd); }

EXPORT FILE *fdopen(int fd, const char *mode) {
  if (!large_file_of(fd)) return NEXT(fdopen)(fd, mode);
  cookie_io_functions_t functions = {read_stream, write_stream, seek_stream, close_stream};
  FILE *stream = fopencookie((void *)(intptr_t)fd, mode, functions);
  if (stream) stream->_fileno = fd; /* C++ streams and NumPy ask for it */
  return stream;
}

static FILE *stream_of(int fd, const char *mode) {
  if (finish(fd) < 0) return NULL;
  FILE *stream = fdopen(fd, mode);
  if (!stream) close(fd);
  return stream;
}

EXPORT FILE *fopen(const char *path, const char *mode) { return stream_of(open_with_mode(path, mode), mode); }
ALIAS(fopen, fopen64);

EXPORT FILE *freopen(const char *path, const char *mode, FILE *stream) {
  char link[32], plain_mode[16] = "";
  descriptor_link(link, fileno(stream));
  fflush(stream);
  int fd = open_with_mode(path ?: link, mode);
  if (large_file_of(fd)) {
    /* The C library would reopen the real file. */
    close(fd);
    fd = -ENOTSUP;
  }
  /* The file has been made by now, so it must not be new any more. */
  for (size_t length = 0; *mode && length < sizeof plain_mode - 1; mode++)
    if (*mode != 'x') plain_mode[length++] = *mode;
  descriptor_link(link, fd);
  /* Where that failed, so does this, and it closes the stream as it should. */
  stream = NEXT(freopen)(link, plain_mode, stream);
  kernel(close, fd);
  finish(fd);
  return stream;
}
ALIAS(freopen, freopen64);

EXPORT FILE *tmpfile(void) {
  char path[] = P_tmpdir "/tmpfXXXXXX";
  int fd = mkstemp(path);
  if (fd < 0) return NULL;
  unlink(path);
  return stream_of(fd, "w+");
}
ALIAS(tmpfile, tmpfile64);
