/* Copies and removes what the kernel has at a path. A rename needs that when the layer is on another file system. */
#include "sandbox.h"

/* To the same offsets. A source that ends early is no error. */
int copy_range(int from, int to, off_t start, off_t end) {
  TRY(kernel(lseek, to, start, SEEK_SET));
  for (long sent = 1; start < end && sent;) {
    sent = kernel(sendfile, to, from, &start, end - start < INT_MAX / 2 ? end - start : INT_MAX / 2);
    if (sent < 0 && sent != -EINTR) return sent;
  }
  return 0;
}

static int copy_file(const char *source, const char *target, off_t size) {
  int from = TRY(kernel_open(source, O_RDONLY, 0));
  int to = kernel_open(target, O_WRONLY | O_CREAT | O_EXCL, 0600);
  int result = to < 0 ? to : copy_range(from, to, 0, size);
  kernel(close, from);
  kernel(close, to);
  return result;
}

static int copy_entry(const char *folder, const char *name, ino_t inode, unsigned char type, void *target_folder) {
  char from[PATH_MAX], to[PATH_MAX];
  TRY(join(from, folder, name));
  TRY(join(to, target_folder, name));
  return copy_tree(from, to);
}

int copy_tree(const char *from, const char *to) {
  struct stat status;
  TRY(kernel_lstat(from, &status));
  if (S_ISLNK(status.st_mode)) {
    char target[PATH_MAX];
    TRY(read_link(target, from));
    return kernel(symlinkat, target, AT_FDCWD, to);
  }
  if (S_ISDIR(status.st_mode)) {
    TRY(kernel(mkdirat, AT_FDCWD, to, 0700));
    TRY(for_each_entry(from, copy_entry, (void *)to));
  } else {
    TRY(S_ISREG(status.st_mode) ? copy_file(from, to, status.st_size)
                                : kernel(mknodat, AT_FDCWD, to, status.st_mode, 0));
  }
  struct timespec times[] = {status.st_atim, status.st_mtim};
  TRY(kernel(utimensat, AT_FDCWD, to, times, 0));
  return kernel(fchmodat, AT_FDCWD, to, status.st_mode & 07777);
}

static int remove_entry(const char *folder, const char *name, ino_t inode, unsigned char type, void *context) {
  char path[PATH_MAX];
  TRY(join(path, folder, name));
  return remove_tree(path);
}

/* It follows no link. */
int remove_tree(const char *path) {
  struct stat status;
  TRY(kernel_lstat(path, &status));
  if (S_ISDIR(status.st_mode)) TRY(for_each_entry(path, remove_entry, NULL));
  return kernel(unlinkat, AT_FDCWD, path, S_ISDIR(status.st_mode) ? AT_REMOVEDIR : 0);
}
