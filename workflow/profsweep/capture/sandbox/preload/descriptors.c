/* Calls on descriptors. For all but those of large_files.c, each goes straight on to the C library. */
#include "sandbox.h"

#include <stdarg.h>
#include <sys/file.h>
#include <sys/sendfile.h>
#include <sys/uio.h>

#define AT_POSITION ((off_t)INT64_MIN)

/* Reads or writes at an offset, or at the descriptor's position, which then moves. */
static ssize_t transfer(struct large_file *file, bool writes, const struct iovec *parts, int count, off_t offset) {
  bool moves = offset == AT_POSITION;
  if (writes && file->flags & O_APPEND) {
    offset = TRY(kernel(lseek, file->content_fd, 0, SEEK_END));
  } else if (moves) {
    offset = TRY(kernel(lseek, file->real_fd, 0, SEEK_CUR));
  }
  ssize_t total = 0, done = 0;
  for (const struct iovec *part = parts; part < parts + count; part++) {
    done = writes ? write_large_file(file, part->iov_base, part->iov_len, offset + total)
                  : read_large_file(file, part->iov_base, part->iov_len, offset + total);
    total += done > 0 ? done : 0;
    if (done != (ssize_t)part->iov_len) break;
  }
  if (moves && total) kernel(lseek, file->real_fd, offset + total, SEEK_SET);
  return total ?: done;
}

/* The first line of each function below. */
#define IF_LARGE(fd, answer)                   \
  struct large_file *file = large_file_of(fd); \
  if (file) return finish(answer)
#define ONE_PART (&(struct iovec){(void *)buffer, count}), 1

EXPORT ssize_t read(int fd, void *buffer, size_t count) {
  IF_LARGE(fd, transfer(file, false, ONE_PART, AT_POSITION));
  return NEXT(read)(fd, buffer, count);
}
ALIAS(read, __read_chk);

EXPORT ssize_t pread(int fd, void *buffer, size_t count, off_t offset) {
  IF_LARGE(fd, transfer(file, false, ONE_PART, offset));
  return NEXT(pread)(fd, buffer, count, offset);
}
ALIAS(pread, pread64);
ALIAS(pread, __pread_chk);
ALIAS(pread, __pread64_chk);

EXPORT ssize_t readv(int fd, const struct iovec *parts, int count) {
  IF_LARGE(fd, transfer(file, false, parts, count, AT_POSITION));
  return NEXT(readv)(fd, parts, count);
}

EXPORT ssize_t preadv(int fd, const struct iovec *parts, int count, off_t offset) {
  IF_LARGE(fd, transfer(file, false, parts, count, offset));
  return NEXT(preadv)(fd, parts, count, offset);
}
ALIAS(preadv, preadv64);

EXPORT ssize_t preadv2(int fd, const struct iovec *parts, int count, off_t offset, int flags) {
  IF_LARGE(fd, transfer(file, false, parts, count, offset == -1 ? AT_POSITION : offset));
  return NEXT(preadv2) ? NEXT(preadv2)(fd, parts, count, offset, flags) : finish(-ENOSYS);
}
ALIAS(preadv2, preadv64v2);

EXPORT ssize_t write(int fd, const void *buffer, size_t count) {
  IF_LARGE(fd, transfer(file, true, ONE_PART, AT_POSITION));
  return NEXT(write)(fd, buffer, count);
}

EXPORT ssize_t pwrite(int fd, const void *buffer, size_t count, off_t offset) {
  IF_LARGE(fd, transfer(file, true, ONE_PART, offset));
  return NEXT(pwrite)(fd, buffer, count, offset);
}
ALIAS(pwrite, pwrite64);

EXPORT ssize_t writev(int fd, const struct iovec *parts, int count) {
  IF_LARGE(fd, transfer(file, true, parts, count, AT_POSITION));
  return NEXT(writev)(fd, parts, count);
}

EXPORT ssize_t pwritev(int fd, const struct iovec *parts, int count, off_t offset) {
  IF_LARGE(fd, transfer(file, true, parts, count, offset));
  return NEXT(pwritev)(fd, parts, count, offset);
}
ALIAS(pwritev, pwritev64);

EXPORT ssize_t pwritev2(int fd, const struct iovec *parts, int count, off_t offset, int flags) {
  IF_LARGE(fd, transfer(file, true, parts, count, offset == -1 ? AT_POSITION : offset));
  return NEXT(pwritev2) ? NEXT(pwritev2)(fd, parts, count, offset, flags) : finish(-ENOSYS);
}
ALIAS(pwritev2, pwritev64v2);

/* With these errors, programs fall back on reading and writing. */

EXPORT ssize_t sendfile(int to, int from, off_t *offset, size_t count) {
  return finish(large_file_of(to) || large_file_of(from) ? -EINVAL : kernel(sendfile, to, from, offset, count));
}
ALIAS(sendfile, sendfile64);

EXPORT ssize_t copy_file_range(int from, off_t *from_offset, int to, off_t *to_offset, size_t count, unsigned flags) {
  if (large_file_of(to) || large_file_of(from)) return finish(-EXDEV);
  return finish(kernel(copy_file_range, from, from_offset, to, to_offset, count, flags));
}

EXPORT ssize_t splice(int from, off_t *from_offset, int to, off_t *to_offset, size_t count, unsigned flags) {
  if (large_file_of(to) || large_file_of(from)) return finish(-EINVAL);
  return NEXT(splice)(from, from_offset, to, to_offset, count, flags);
}

/* The file is said to have no holes. */
static off_t seek(struct large_file *file, off_t offset, int whence) {
  if (whence == SEEK_SET || whence == SEEK_CUR) return kernel(lseek, file->real_fd, offset, whence);
  off_t size = TRY(kernel(lseek, file->content_fd, 0, SEEK_END));
  if (whence != SEEK_END && (offset < 0 || offset >= size)) return -ENXIO;
  return kernel(lseek, file->real_fd,
                whence == SEEK_END    ? size + offset
                : whence == SEEK_HOLE ? size
                                      : offset,
                SEEK_SET);
}

EXPORT off_t lseek(int fd, off_t offset, int whence) {
  IF_LARGE(fd, seek(file, offset, whence));
  return NEXT(lseek)(fd, offset, whence);
}
ALIAS(lseek, lseek64);

EXPORT int ftruncate(int fd, off_t size) {
  IF_LARGE(fd, can_write(file) ? truncate_large_file(file, size) : -EINVAL);
  return NEXT(ftruncate)(fd, size);
}
ALIAS(ftruncate, ftruncate64);

/* It takes no room, and only makes the file longer. */
static int allocate(struct large_file *file, off_t size) {
  if (!can_write(file)) return -EBADF;
  return size > TRY(kernel(lseek, file->content_fd, 0, SEEK_END)) ? truncate_large_file(file, size) : 0;
}

EXPORT int fallocate(int fd, int mode, off_t offset, off_t count) {
  IF_LARGE(fd, mode ? -EOPNOTSUPP : allocate(file, offset + count));
  return NEXT(fallocate)(fd, mode, offset, count);
}
ALIAS(fallocate, fallocate64);

EXPORT int posix_fallocate(int fd, off_t offset, off_t count) {
  struct large_file *file = large_file_of(fd);
  return file ? -allocate(file, offset + count) : NEXT(posix_fallocate)(fd, offset, count);
}
ALIAS(posix_fallocate, posix_fallocate64);

/* Locks are on the stand-in. On the real file they would keep a real run from opening it. */
static int lockable(int fd) {
  struct large_file *file = large_file_of(fd);
  return file ? file->content_fd : fd;
}

EXPORT int flock(int fd, int operation) { return NEXT(flock)(lockable(fd), operation); }
EXPORT int lockf(int fd, int command, off_t count) { return NEXT(lockf)(lockable(fd), command, count); }
ALIAS(lockf, lockf64);

EXPORT int fcntl(int fd, int command, ...) {
  va_list rest;
  va_start(rest, command);
  void *argument = va_arg(rest, void *);
  va_end(rest);
  struct large_file *file = large_file_of(fd);
  if (!file) return NEXT(fcntl)(fd, command, argument);
  switch (command) {
    case F_DUPFD:
    case F_DUPFD_CLOEXEC:
      return finish(share_large_file(fd, kernel(fcntl, fd, command, argument)));
    case F_GETFL:
      return kernel(fcntl, fd, command) | (file->flags & (O_ACCMODE | O_APPEND));
    case F_GETLK:
    case F_SETLK:
    case F_SETLKW:
    case F_OFD_GETLK:
    case F_OFD_SETLK:
    case F_OFD_SETLKW:
      return NEXT(fcntl)(file->content_fd, command, argument);
  }
  return NEXT(fcntl)(fd, command, argument);
}
ALIAS(fcntl, fcntl64);

EXPORT int dup(int fd) { return finish(share_large_file(fd, kernel(dup, fd))); }
EXPORT int dup3(int fd, int new_fd, int flags) { return finish(share_large_file(fd, kernel(dup3, fd, new_fd, flags))); }
EXPORT int dup2(int fd, int new_fd) { return fd == new_fd ? NEXT(dup2)(fd, new_fd) : dup3(fd, new_fd, 0); }

EXPORT int close(int fd) {
  if (large_file_of(fd)) forget_descriptor(fd);
  return NEXT(close)(fd);
}
