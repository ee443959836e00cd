/* Opening a file. */
#include "sandbox.h"

#include <stdarg.h>

static bool writes(int flags) { return !(flags & O_PATH) && ((flags & O_ACCMODE) != O_RDONLY || flags & O_TRUNC); }

static bool is_nameless(int flags) { return (flags & O_TMPFILE) == O_TMPFILE; }

static int open_at_path(const char *path, int flags, mode_t mode) {
  return kernel(openat, AT_FDCWD, path, flags, mode);
}

static int create(const struct place *place, int flags, mode_t mode) {
  char path[PATH_MAX];
  TRY(prepare_creation(path, place, false));
  return open_at_path(path, flags, mode);
}

/* It is made where a file with a name would be, so that it can be given one. */
static int create_nameless(struct place *place, int flags, mode_t mode) {
  if (!S_ISDIR(place->status.st_mode)) return -ENOTDIR;
  strcpy(place->folder, place->path);
  write_hex(place->name, random_number());
  TRY(look_up(place));
  if (creates_for_real(place, false)) return open_at_path(place->folder, flags, mode);
  char path[PATH_MAX];
  TRY(prepare_entry(path, place));
  cut_last_name(path);
  return open_at_path(path, flags, mode);
}

static int open_real_file(const struct place *place, int flags) {
  char content[PATH_MAX];
  if (!content_path(content, place)) {
    if (!writes(flags)) return open_at_path(place->path, flags, 0);
    if (changes_for_real(place)) {
      TRY(note_real_write(CHANGED, place->path));
      return open_at_path(place->path, flags, 0);
    }
    TRY(kernel_access(place->path, (flags & O_ACCMODE) == O_WRONLY ? W_OK : R_OK | W_OK));
    TRY(make_stand_in(place->path, &place->status, flags & O_TRUNC));
    stand_in_path(content, place->path, CONTENT);
  }
  /* Appending never touches a block that the stand-in lacks. */
  bool only_appends = (flags & (O_ACCMODE | O_APPEND | O_TRUNC)) == (O_WRONLY | O_APPEND);
  if (only_appends || !has_stand_in(place->path, BLOCKS)) return open_at_path(content, flags, 0);
  if (flags & O_PATH) return open_at_path(place->path, flags, 0);
  int fd = open_large_file(place->path, flags);
  if (fd < 0 || !(flags & O_TRUNC)) return fd;

  /* Once it has been emptied, nothing of it is real any more. */
  int result =
      truncate_large_file(large_file_of(fd), 0) ?: kernel(unlinkat, AT_FDCWD, large_file_of(fd)->blocks_path, 0);
  forget_descriptor(fd);
  kernel(close, fd);
  return result < 0 && result != -ENOENT ? result : open_at_path(content, flags, 0);
}

__attribute__((noinline)) static int open_by_walking(int folder_fd, const char *path, int flags, mode_t mode) {
  struct place place;
  bool creates = flags & O_CREAT && !(flags & O_PATH), must_be_new = creates && flags & O_EXCL;
  bool follow = !(flags & O_NOFOLLOW) && !must_be_new && !(creates && path && !*last_name(path));
  TRY((creates ? resolve : resolve_existing)(&place, folder_fd, path, follow));
  if (creates && place.ends_in_slash && has_plain_name(&place)) return -EISDIR;
  if (place.kind == ABSENT) return create(&place, flags, mode);
  if (must_be_new) return -EEXIST;
  if (is_nameless(flags)) return create_nameless(&place, flags, mode);
  if (place.kind == NEW || S_ISDIR(place.status.st_mode)) return open_at_path(place.path, flags, mode);
  /* Without O_CREAT, so that nothing real is made if someone has just removed it. */
  flags &= ~O_CREAT;
  return S_ISREG(place.status.st_mode) ? open_real_file(&place, flags) : open_at_path(place.path, flags, 0);
}

__attribute__((noinline)) static int open_through_link(const char *path, int flags) {
  char target[PATH_MAX];
  return links_to_untouched(target, path) ? open_at_path(target, flags | O_NOFOLLOW, 0) : -ELOOP;
}

int open_file(int folder_fd, const char *path, int flags, mode_t mode) {
  if (!is_active()) return kernel(openat, folder_fd, path, flags, mode);
  if (!writes(flags) && !(flags & (O_CREAT | O_PATH)) && is_untouched(folder_fd, path)) {
    int fd = open_at_path(path, flags | O_NOFOLLOW, 0);
    if (fd == -ELOOP && !(flags & O_NOFOLLOW)) fd = open_through_link(path, flags);
    if (fd >= 0 || fd == -EINTR) return fd;
  }
  return open_by_walking(folder_fd, path, flags, mode);
}

#define MODE_AFTER(flags)                                                           \
  ({                                                                                \
    va_list rest;                                                                   \
    va_start(rest, flags);                                                          \
    mode_t mode = flags & O_CREAT || is_nameless(flags) ? va_arg(rest, mode_t) : 0; \
    va_end(rest);                                                                   \
    mode;                                                                           \
  })

EXPORT int openat(int folder_fd, const char *path, int flags, ...) {
  return finish(open_file(folder_fd, path, flags, MODE_AFTER(flags)));
}
ALIAS(openat, openat64);
ALIAS(openat, __openat_2);
ALIAS(openat, __openat64_2);

EXPORT int open(const char *path, int flags, ...) {
  return finish(open_file(AT_FDCWD, path, flags, MODE_AFTER(flags)));
}
ALIAS(open, open64);
ALIAS(open, __open);
ALIAS(open, __open64);
ALIAS(open, __open_2);
ALIAS(open, __open64_2);

EXPORT int creat(const char *path, mode_t mode) {
  return finish(open_file(AT_FDCWD, path, O_WRONLY | O_CREAT | O_TRUNC, mode));
}
ALIAS(creat, creat64);

EXPORT int truncate(const char *path, off_t size) {
  if (size < 0) return finish(-EINVAL);
  int fd = open_file(AT_FDCWD, path, O_WRONLY | O_CLOEXEC | O_NONBLOCK | (size ? 0 : O_TRUNC), 0);
  if (fd < 0) return finish(fd);
  struct large_file *file = large_file_of(fd);
  int result = file ? truncate_large_file(file, size) : kernel(ftruncate, fd, size);
  forget_descriptor(fd);
  kernel(close, fd);
  return finish(result);
}
ALIAS(truncate, truncate64);
