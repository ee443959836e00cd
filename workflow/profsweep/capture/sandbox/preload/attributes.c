/* Changing a mode, an owner, times or extended attributes. Landlock guards none of these. */
#include "sandbox.h"

#include <sys/time.h>
#include <sys/xattr.h>
#include <utime.h>

/* What a call is about: a path, or else the descriptor itself. */
struct subject {
  int fd;
  const char *path;
  bool follow;
};

static struct subject subject_at(int folder_fd, const char *path, int flags) {
  bool is_descriptor = flags & AT_EMPTY_PATH && path && !*path;
  return (struct subject){folder_fd, is_descriptor ? NULL : path, !(flags & AT_SYMLINK_NOFOLLOW)};
}

enum target {
  AS_ASKED, /* a descriptor of something that is not the user's */
  AT_PATH,
  NOWHERE, /* a real link, pipe or device, which has no stand-in: the call succeeds and does nothing */
};

/* Says where to make the change. `unless_mode` is a mode with which the change would be none, or -1. */
static int prepare(char *out, struct subject subject, bool needs_owner, long unless_mode) {
  struct place place;
  if (!is_active()) return AS_ASKED;
  if (subject.path) {
    TRY(resolve_existing(&place, subject.fd, subject.path, subject.follow));
  } else if (resolve_descriptor(&place, subject.fd) < 0 || place.kind == NEW || own_folder(place.path)) {
    return AS_ASKED;
  }
  if (content_path(out, &place) || place.kind == NEW) return AT_PATH;
  if (changes_for_real(&place)) return note_real_write(CHANGED, out) ?: AT_PATH;

  int refusal = kernel_access(place.path, W_OK), user = kernel(geteuid, 0);
  bool is_owner = !user || (uid_t)user == place.status.st_uid;
  if (refusal == -EROFS) return refusal;
  if (!is_owner && (needs_owner || refusal)) return needs_owner ? -EPERM : refusal;
  if ((place.status.st_mode & 07777) == unless_mode) return NOWHERE;
  if (!S_ISREG(place.status.st_mode) && !S_ISDIR(place.status.st_mode)) return NOWHERE;
  TRY(make_stand_in(place.path, &place.status, false));
  stand_in_path(out, place.path, CONTENT);
  return AT_PATH;
}

static int change_mode(struct subject subject, mode_t mode) {
  char path[PATH_MAX];
  struct stat status;
  enum target target = TRY(prepare(path, subject, true, mode & 07777));
  if (target == AS_ASKED)
    return subject.path ? kernel(fchmodat, subject.fd, subject.path, mode) : kernel(fchmod, subject.fd, mode);
  /* The kernel would follow it, perhaps to a real file. */
  if (!subject.follow && kernel_lstat(path, &status) == 0 && S_ISLNK(status.st_mode)) return -EOPNOTSUPP;
  return target == NOWHERE ? 0 : kernel(fchmodat, AT_FDCWD, path, mode);
}

EXPORT int fchmodat(int folder_fd, const char *path, mode_t mode, int flags) {
  if (!is_active()) return NEXT(fchmodat)(folder_fd, path, mode, flags);
  return finish(change_mode(subject_at(folder_fd, path, flags), mode));
}
EXPORT int chmod(const char *path, mode_t mode) {
  return finish(change_mode((struct subject){AT_FDCWD, path, true}, mode));
}
EXPORT int lchmod(const char *path, mode_t mode) { return fchmodat(AT_FDCWD, path, mode, AT_SYMLINK_NOFOLLOW); }
EXPORT int fchmod(int fd, mode_t mode) { return finish(fd < 0 ? -EBADF : change_mode((struct subject){fd}, mode)); }

/* The flag for a path that `prepare` gave. One below /proc stands for an open file, and must be followed. */
static int link_flag(const char *path) { return is_within(path, "/proc") ? 0 : AT_SYMLINK_NOFOLLOW; }

static int change_owner(struct subject subject, uid_t user, gid_t group) {
  char path[PATH_MAX];
  enum target target = TRY(prepare(path, subject, true, -1));
  if (target != AS_ASKED) return target == NOWHERE ? 0 : kernel(fchownat, AT_FDCWD, path, user, group, link_flag(path));
  int flags = !subject.path ? AT_EMPTY_PATH : subject.follow ? 0 : AT_SYMLINK_NOFOLLOW;
  return kernel(fchownat, subject.fd, subject.path ?: "", user, group, flags);
}

EXPORT int fchownat(int folder_fd, const char *path, uid_t user, gid_t group, int flags) {
  return finish(change_owner(subject_at(folder_fd, path, flags), user, group));
}
EXPORT int chown(const char *path, uid_t user, gid_t group) { return fchownat(AT_FDCWD, path, user, group, 0); }
EXPORT int lchown(const char *path, uid_t user, gid_t group) {
  return fchownat(AT_FDCWD, path, user, group, AT_SYMLINK_NOFOLLOW);
}
EXPORT int fchown(int fd, uid_t user, gid_t group) {
  return finish(fd < 0 ? -EBADF : change_owner((struct subject){fd}, user, group));
}

static int change_times(struct subject subject, const struct timespec times[2]) {
  char path[PATH_MAX];
  bool is_now = !times || (times[0].tv_nsec == UTIME_NOW && times[1].tv_nsec == UTIME_NOW);
  enum target target = TRY(prepare(path, subject, !is_now, -1));
  if (target != AS_ASKED) return target == NOWHERE ? 0 : kernel(utimensat, AT_FDCWD, path, times, link_flag(path));
  return kernel(utimensat, subject.fd, subject.path, times, subject.path && !subject.follow ? AT_SYMLINK_NOFOLLOW : 0);
}

static int change_times_in_microseconds(struct subject subject, const struct timeval times[2]) {
  if (!times) return change_times(subject, NULL);
  struct timespec exact[] = {{times[0].tv_sec, times[0].tv_usec * 1000}, {times[1].tv_sec, times[1].tv_usec * 1000}};
  return change_times(subject, exact);
}

EXPORT int utimensat(int folder_fd, const char *path, const struct timespec times[2], int flags) {
  return finish(change_times(subject_at(folder_fd, path, flags), times));
}
EXPORT int futimens(int fd, const struct timespec times[2]) {
  return finish(fd < 0 ? -EBADF : change_times((struct subject){fd}, times));
}
EXPORT int futimesat(int folder_fd, const char *path, const struct timeval times[2]) {
  return finish(change_times_in_microseconds((struct subject){folder_fd, path, true}, times));
}
EXPORT int utimes(const char *path, const struct timeval times[2]) { return futimesat(AT_FDCWD, path, times); }
EXPORT int futimes(int fd, const struct timeval times[2]) { return futimesat(fd, NULL, times); }
EXPORT int lutimes(const char *path, const struct timeval times[2]) {
  return finish(change_times_in_microseconds((struct subject){AT_FDCWD, path, false}, times));
}
EXPORT int utime(const char *path, const struct utimbuf *times) {
  return utimes(path, times ? (struct timeval[]){{times->actime, 0}, {times->modtime, 0}} : NULL);
}

/* The kernel has each call on extended attributes three times: for a path, for a link itself, and for a descriptor. */
static long call_for_attribute(long first_call, struct subject subject, long name, long value, long size, long flags) {
  long call = first_call + (!subject.path ? 2 : !subject.follow);
  return system_call(call, subject.path ? (long)subject.path : subject.fd, name, value, size, flags, 0);
}

static long change_attribute(long first_call, struct subject subject, const char *name, const void *value, size_t size,
                             int flags) {
  char path[PATH_MAX];
  enum target target = TRY(prepare(path, subject, false, -1));
  if (target == NOWHERE) return -EPERM;
  if (target == AT_PATH) subject = (struct subject){AT_FDCWD, path, !link_flag(path)};
  return call_for_attribute(first_call, subject, (long)name, (long)value, size, flags);
}

static long read_attribute(long first_call, struct subject subject, long name, long value, long size) {
  char path[PATH_MAX];
  if (is_active()) {
    TRY(locate(path, AT_FDCWD, subject.path, subject.follow));
    subject.path = path;
  }
  return call_for_attribute(first_call, subject, name, value, size, 0);
}

#define FOR_PATH ((struct subject){AT_FDCWD, path, true})
#define FOR_LINK ((struct subject){AT_FDCWD, path, false})
#define FOR_DESCRIPTOR ((struct subject){fd})

EXPORT int setxattr(const char *path, const char *name, const void *value, size_t size, int flags) {
  return finish(change_attribute(SYS_setxattr, FOR_PATH, name, value, size, flags));
}
EXPORT int lsetxattr(const char *path, const char *name, const void *value, size_t size, int flags) {
  return finish(change_attribute(SYS_setxattr, FOR_LINK, name, value, size, flags));
}
EXPORT int fsetxattr(int fd, const char *name, const void *value, size_t size, int flags) {
  return finish(change_attribute(SYS_setxattr, FOR_DESCRIPTOR, name, value, size, flags));
}
EXPORT int removexattr(const char *path, const char *name) {
  return finish(change_attribute(SYS_removexattr, FOR_PATH, name, NULL, 0, 0));
}
EXPORT int lremovexattr(const char *path, const char *name) {
  return finish(change_attribute(SYS_removexattr, FOR_LINK, name, NULL, 0, 0));
}
EXPORT int fremovexattr(int fd, const char *name) {
  return finish(change_attribute(SYS_removexattr, FOR_DESCRIPTOR, name, NULL, 0, 0));
}
EXPORT ssize_t getxattr(const char *path, const char *name, void *value, size_t size) {
  return finish(read_attribute(SYS_getxattr, FOR_PATH, (long)name, (long)value, size));
}
EXPORT ssize_t lgetxattr(const char *path, const char *name, void *value, size_t size) {
  return finish(read_attribute(SYS_getxattr, FOR_LINK, (long)name, (long)value, size));
}
EXPORT ssize_t listxattr(const char *path, char *names, size_t size) {
  return finish(read_attribute(SYS_listxattr, FOR_PATH, (long)names, size, 0));
}
EXPORT ssize_t llistxattr(const char *path, char *names, size_t size) {
  return finish(read_attribute(SYS_listxattr, FOR_LINK, (long)names, size, 0));
}
