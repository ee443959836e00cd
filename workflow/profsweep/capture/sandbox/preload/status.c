/* Asking about a file. */
#include "sandbox.h"

#include <linux/stat.h>
#include <stdarg.h>
#include <sys/inotify.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <sys/sysmacros.h>

/* Where the kernel has what the job means by this path, or its stand-in. */
int locate(char *out, int folder_fd, const char *path, bool follow) {
  struct place place;
  TRY(resolve_existing(&place, folder_fd, path, follow));
  content_path(out, &place);
  return 0;
}

/* A real folder or large file keeps its identity, since descriptors are open on it. All else is the stand-in's. */
static void take_from_stand_in(struct stat *status, const struct stat *stand_in) {
  status->st_mode = stand_in->st_mode;
  status->st_atim = stand_in->st_atim;
  status->st_mtim = stand_in->st_mtim;
  status->st_ctim = stand_in->st_ctim;
  if (S_ISDIR(status->st_mode)) {
    status->st_nlink = 1; /* which tells `find` that the number of subfolders is not known */
  } else {
    status->st_size = stand_in->st_size;
    status->st_blocks = (stand_in->st_size + 511) / 512;
  }
}

/* Updates `place->status`. Returns 1 if there is a stand-in. */
static int complete_status(struct place *place) {
  char content[PATH_MAX];
  struct stat stand_in;
  if (!content_path(content, place)) return 0;
  TRY(kernel_lstat(content, &stand_in));
  if (S_ISDIR(stand_in.st_mode) || has_stand_in(place->path, BLOCKS)) {
    take_from_stand_in(&place->status, &stand_in);
  } else {
    place->status = stand_in;
  }
  return 1;
}

__attribute__((noinline)) static void complete_folder_status(int fd, struct stat *status) {
  struct place place;
  if (resolve_descriptor(&place, fd) == 0 && complete_status(&place) == 1) *status = place.status;
}

static int descriptor_status(int fd, struct stat *status) {
  TRY(fd == AT_FDCWD ? kernel(newfstatat, fd, ".", status, 0) : kernel(fstat, fd, status));
  struct stat stand_in;
  struct large_file *file = large_file_of(fd);
  if (file && kernel(fstat, file->content_fd, &stand_in) == 0) take_from_stand_in(status, &stand_in);
  if (S_ISDIR(status->st_mode) && is_active()) complete_folder_status(fd, status);
  return 0;
}

__attribute__((noinline)) static int status_by_walking(int folder_fd, const char *path, struct stat *status,
                                                       int flags) {
  struct place place;
  TRY(resolve_existing(&place, folder_fd, path, !(flags & AT_SYMLINK_NOFOLLOW)));
  TRY(complete_status(&place));
  *status = place.status;
  return 0;
}

static int status_of(int folder_fd, const char *path, struct stat *status, int flags) {
  if (!is_active()) return kernel(newfstatat, folder_fd, path, status, flags);
  if (flags & AT_EMPTY_PATH && (!path || !*path)) return descriptor_status(folder_fd, status);
  if (is_untouched(folder_fd, path) && kernel_lstat(path, status) == 0) {
    char target[PATH_MAX];
    bool follows = S_ISLNK(status->st_mode) && !(flags & AT_SYMLINK_NOFOLLOW);
    if (follows && links_to_untouched(target, path)) kernel_lstat(target, status);
    if (S_ISREG(status->st_mode)) return 0;
  }
  return status_by_walking(folder_fd, path, status, flags);
}

EXPORT int fstatat(int folder_fd, const char *path, struct stat *status, int flags) {
  return finish(status_of(folder_fd, path, status, flags));
}
ALIAS(fstatat, fstatat64);
EXPORT int stat(const char *path, struct stat *status) { return finish(status_of(AT_FDCWD, path, status, 0)); }
ALIAS(stat, stat64);
EXPORT int lstat(const char *path, struct stat *status) {
  return finish(status_of(AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW));
}
ALIAS(lstat, lstat64);
EXPORT int fstat(int fd, struct stat *status) { return finish(fd < 0 ? -EBADF : descriptor_status(fd, status)); }
ALIAS(fstat, fstat64);

/* Programs that were built before glibc 2.33 call these four. */
EXPORT int __fxstatat(int version, int folder_fd, const char *path, struct stat *status, int flags) {
  return finish(status_of(folder_fd, path, status, flags));
}
ALIAS(__fxstatat, __fxstatat64);
EXPORT int __xstat(int version, const char *path, struct stat *status) { return stat(path, status); }
ALIAS(__xstat, __xstat64);
EXPORT int __lxstat(int version, const char *path, struct stat *status) { return lstat(path, status); }
ALIAS(__lxstat, __lxstat64);
EXPORT int __fxstat(int version, int fd, struct stat *status) { return fstat(fd, status); }
ALIAS(__fxstat, __fxstat64);

static struct statx_timestamp timestamp(struct timespec time) {
  return (struct statx_timestamp){.tv_sec = time.tv_sec, .tv_nsec = time.tv_nsec};
}

/* It gives what stat gives, which a caller must be content with on any file system. */
int extended_status(int folder_fd, const char *path, int flags, unsigned mask, void *extended) {
  /* Rust passes no buffer, to find out whether the call exists. */
  if (!is_active() || !extended) return kernel(statx, folder_fd, path, flags, mask, extended);
  struct stat status;
  TRY(status_of(folder_fd, path, &status, flags));
  *(struct statx *)extended = (struct statx){
      .stx_mask = STATX_BASIC_STATS,
      .stx_blksize = status.st_blksize,
      .stx_nlink = status.st_nlink,
      .stx_uid = status.st_uid,
      .stx_gid = status.st_gid,
      .stx_mode = status.st_mode,
      .stx_ino = status.st_ino,
      .stx_size = status.st_size,
      .stx_blocks = status.st_blocks,
      .stx_atime = timestamp(status.st_atim),
      .stx_ctime = timestamp(status.st_ctim),
      .stx_mtime = timestamp(status.st_mtim),
      .stx_rdev_major = major(status.st_rdev),
      .stx_rdev_minor = minor(status.st_rdev),
      .stx_dev_major = major(status.st_dev),
      .stx_dev_minor = minor(status.st_dev),
  };
  return 0;
}

EXPORT int statx(int folder_fd, const char *path, int flags, unsigned mask, struct statx *status) {
  return finish(extended_status(folder_fd, path, flags, mask, status));
}

static int check_access(int folder_fd, const char *path, int mode, int flags) {
  struct place place;
  char content[PATH_MAX];
  TRY(resolve_existing(&place, folder_fd, path, !(flags & AT_SYMLINK_NOFOLLOW)));
  if (S_ISLNK(place.status.st_mode)) return 0;
  content_path(content, &place);
  return kernel_access(content, mode);
}

EXPORT int faccessat(int folder_fd, const char *path, int mode, int flags) {
  if (!is_active() || (path && !*path)) return NEXT(faccessat)(folder_fd, path, mode, flags);
  return finish(check_access(folder_fd, path, mode, flags));
}
EXPORT int access(const char *path, int mode) {
  return finish(is_active() ? check_access(AT_FDCWD, path, mode, 0) : kernel_access(path, mode));
}
EXPORT int euidaccess(const char *path, int mode) { return faccessat(AT_FDCWD, path, mode, AT_EACCESS); }
ALIAS(euidaccess, eaccess);

static ssize_t link_text(int folder_fd, const char *path, char *text, size_t size) {
  if (!is_active() || (path && !*path)) return kernel(readlinkat, folder_fd, path, text, size);
  struct place place;
  TRY(resolve_existing(&place, folder_fd, path, false));
  return kernel(readlinkat, AT_FDCWD, place.path, text, size);
}

EXPORT ssize_t readlinkat(int folder_fd, const char *path, char *text, size_t size) {
  return finish(link_text(folder_fd, path, text, size));
}
ALIAS(readlinkat, __readlinkat_chk);
EXPORT ssize_t readlink(const char *path, char *text, size_t size) {
  return finish(link_text(AT_FDCWD, path, text, size));
}
ALIAS(readlink, __readlink_chk);

/* Where the kernel has it, and not its stand-in: these ask about the file system. NULL with errno set if it is absent.
 */
static const char *found(struct place *place, const char *path) {
  if (!is_active()) return path;
  return finish(resolve_existing(place, AT_FDCWD, path, true)) < 0 ? NULL : place->path;
}

EXPORT int statfs(const char *path, struct statfs *status) {
  struct place place;
  return (path = found(&place, path)) ? NEXT(statfs)(path, status) : -1;
}
ALIAS(statfs, statfs64);

EXPORT int statvfs(const char *path, struct statvfs *status) {
  struct place place;
  return (path = found(&place, path)) ? NEXT(statvfs)(path, status) : -1;
}
ALIAS(statvfs, statvfs64);

EXPORT long pathconf(const char *path, int name) {
  struct place place;
  return (path = found(&place, path)) ? NEXT(pathconf)(path, name) : -1;
}

EXPORT int inotify_add_watch(int fd, const char *path, uint32_t mask) {
  struct place place;
  return (path = found(&place, path)) ? NEXT(inotify_add_watch)(fd, path, mask) : -1;
}
