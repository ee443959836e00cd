/* Making and removing names. */
#include "sandbox.h"

/* The checks that come before every call that makes a name. */
static int resolve_absent(struct place *place, int folder_fd, const char *path, bool is_folder) {
  TRY(resolve(place, folder_fd, path, false));
  if (place->kind != ABSENT) return -EEXIST;
  return place->ends_in_slash && !is_folder ? -ENOENT : 0;
}

/* Where to create it. */
int prepare_name(char *out, int folder_fd, const char *path) {
  struct place place;
  TRY(resolve_absent(&place, folder_fd, path, false));
  return prepare_creation(out, &place, false);
}

int make_folder(int folder_fd, const char *path, mode_t mode) {
  if (!is_active()) return kernel(mkdirat, folder_fd, path, mode);
  struct place place;
  char target[PATH_MAX];
  TRY(resolve_absent(&place, folder_fd, path, true));
  /* After `rm -r cache; mkdir cache`, a writable folder must be real again. It was only hidden. */
  if (place.is_hidden && is_writable_root(place.path) && is_empty_folder(place.path) == 1) return unhide(&place);
  TRY(prepare_creation(target, &place, true));
  return kernel(mkdirat, AT_FDCWD, target, mode);
}

EXPORT int mkdirat(int folder_fd, const char *path, mode_t mode) { return finish(make_folder(folder_fd, path, mode)); }
EXPORT int mkdir(const char *path, mode_t mode) { return finish(make_folder(AT_FDCWD, path, mode)); }

static int make_node(int folder_fd, const char *path, mode_t mode, dev_t device) {
  if (!is_active()) return kernel(mknodat, folder_fd, path, mode, device);
  char target[PATH_MAX];
  TRY(prepare_name(target, folder_fd, path));
  return kernel(mknodat, AT_FDCWD, target, mode, device);
}

EXPORT int mknodat(int folder_fd, const char *path, mode_t mode, dev_t device) {
  return finish(make_node(folder_fd, path, mode, device));
}
EXPORT int mknod(const char *path, mode_t mode, dev_t device) {
  return finish(make_node(AT_FDCWD, path, mode, device));
}
EXPORT int mkfifoat(int folder_fd, const char *path, mode_t mode) {
  return finish(make_node(folder_fd, path, mode | S_IFIFO, 0));
}
EXPORT int mkfifo(const char *path, mode_t mode) { return finish(make_node(AT_FDCWD, path, mode | S_IFIFO, 0)); }

/* Programs that were built before glibc 2.33 call these two. */
EXPORT int __xmknodat(int version, int folder_fd, const char *path, mode_t mode, dev_t *device) {
  return finish(make_node(folder_fd, path, mode, *device));
}
EXPORT int __xmknod(int version, const char *path, mode_t mode, dev_t *device) {
  return finish(make_node(AT_FDCWD, path, mode, *device));
}

static int make_symbolic_link(const char *text, int folder_fd, const char *path) {
  if (!is_active()) return kernel(symlinkat, text, folder_fd, path);
  char target[PATH_MAX];
  TRY(prepare_name(target, folder_fd, path));
  return kernel(symlinkat, text, AT_FDCWD, target);
}

EXPORT int symlinkat(const char *text, int folder_fd, const char *path) {
  return finish(make_symbolic_link(text, folder_fd, path));
}
EXPORT int symlink(const char *text, const char *path) { return finish(make_symbolic_link(text, AT_FDCWD, path)); }

static int make_hard_link(int old_folder_fd, const char *old_path, int folder_fd, const char *path, int flags) {
  if (!is_active()) return kernel(linkat, old_folder_fd, old_path, folder_fd, path, flags);
  struct place old, new;
  char target[PATH_MAX], link[32];
  if (flags & AT_EMPTY_PATH && old_path && !*old_path) {
    descriptor_link(link, old_folder_fd);
    old_path = link;
    flags |= AT_SYMLINK_FOLLOW;
  }
  TRY(resolve_existing(&old, old_folder_fd, old_path, flags & AT_SYMLINK_FOLLOW));
  TRY(resolve_absent(&new, folder_fd, path, false));
  TRY(check_folder(new.folder));
  if (S_ISDIR(old.status.st_mode)) return -EPERM;
  if (!may_go_to(&old, creates_for_real(&new, false))) {
    if (!is_in_layer(new.folder) && own_folder(new.folder)) return -EXDEV; /* as for a rename */
    /* A real link would let the job write to the user's file through its other name. */
    TRY(prepare_entry(target, &new));
    return make_stub(target, old.path);
  }
  TRY(prepare_creation(target, &new, false));
  int result = kernel(linkat, AT_FDCWD, old.path, AT_FDCWD, target, flags & AT_SYMLINK_FOLLOW);
  return result == -EXDEV && (old.kind == NEW || is_in_layer(target)) ? copy_tree(old.path, target) : result;
}

EXPORT int linkat(int old_folder_fd, const char *old_path, int folder_fd, const char *path, int flags) {
  return finish(make_hard_link(old_folder_fd, old_path, folder_fd, path, flags));
}
EXPORT int link(const char *old_path, const char *path) {
  return finish(make_hard_link(AT_FDCWD, old_path, AT_FDCWD, path, 0));
}

static int check_removal(const struct place *place, bool as_folder) {
  if (!has_plain_name(place)) {
    if (!as_folder) return -EISDIR;
    return !*place->name ? -EBUSY : strcmp(place->name, ".") ? -ENOTEMPTY : -EINVAL;
  }
  if (place->kind == ABSENT) return -ENOENT;
  if (place->ends_in_slash && !as_folder) return S_ISDIR(place->status.st_mode) ? -EISDIR : -ENOTDIR;
  TRY(check_folder(place->folder));
  if (!S_ISDIR(place->status.st_mode)) return as_folder ? -ENOTDIR : 0;
  if (!as_folder) return -EISDIR;
  return is_empty_folder(place->path) == 0 ? -ENOTEMPTY : 0;
}

static int remove_name(int folder_fd, const char *path, int flags) {
  if (!is_active()) return kernel(unlinkat, folder_fd, path, flags);
  struct place place;
  TRY(resolve(&place, folder_fd, path, false));
  TRY(check_removal(&place, flags & AT_REMOVEDIR));
  if (unlinks_for_real(&place)) {
    TRY(note_real_write(DELETED, place.path));
    return kernel(unlinkat, AT_FDCWD, place.path, flags);
  }
  if (place.kind == REAL) return hide(&place);
  char entry[PATH_MAX];
  TRY(entry_path(entry, &place));
  return kernel(unlinkat, AT_FDCWD, entry, place.kind == MOVED ? 0 : flags);
}

EXPORT int unlinkat(int folder_fd, const char *path, int flags) { return finish(remove_name(folder_fd, path, flags)); }
EXPORT int unlink(const char *path) { return finish(remove_name(AT_FDCWD, path, 0)); }
EXPORT int rmdir(const char *path) { return finish(remove_name(AT_FDCWD, path, AT_REMOVEDIR)); }

EXPORT int remove(const char *path) {
  int result = remove_name(AT_FDCWD, path, 0);
  return finish(result == -EISDIR ? remove_name(AT_FDCWD, path, AT_REMOVEDIR) : result);
}
