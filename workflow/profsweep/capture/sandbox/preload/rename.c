/* Renaming. Something real is never moved or copied: a stub is moved in its place. */
#include "sandbox.h"

static bool is_folder(const struct place *place) { return place->kind != ABSENT && S_ISDIR(place->status.st_mode); }

/* Whether `outer` is a folder that holds the name `inner`, at any depth. */
static bool holds(const struct place *outer, const struct place *inner) {
  if (!is_folder(outer)) return false;
  char folder[PATH_MAX], name[NAME_MAX + 1];
  strcpy(folder, inner->folder);
  while (strcmp(folder, outer->path))
    if (!strcmp(folder, "/") || parent_folder(folder, name) < 0) return false;
  return true;
}

/* The kernel cannot make these checks, since to it a stub is a link. Returns 1 if there is nothing to do. */
static int check(const struct place *old, const struct place *new, unsigned flags) {
  if (!has_plain_name(old)) return -EBUSY;
  if (!has_plain_name(new)) return flags & RENAME_NOREPLACE ? -EEXIST : -EBUSY;
  if (old->kind == ABSENT || (flags & RENAME_EXCHANGE && new->kind == ABSENT)) return -ENOENT;
  if (flags & RENAME_NOREPLACE && new->kind != ABSENT) return -EEXIST;
  if (!is_folder(old) && (old->ends_in_slash || new->ends_in_slash)) return -ENOTDIR;
  if (holds(old, new)) return -EINVAL;
  if (holds(new, old)) return flags & RENAME_EXCHANGE ? -EINVAL : -ENOTEMPTY;
  bool replaces = new->kind != ABSENT && !(flags & RENAME_EXCHANGE);
  if (new->kind != ABSENT && old->status.st_dev == new->status.st_dev && old->status.st_ino == new->status.st_ino)
    return 1;
  TRY(check_folder(old->folder));
  TRY(check_folder(new->folder));
  if (replaces && is_folder(old) != is_folder(new)) return is_folder(old) ? -ENOTDIR : -EISDIR;
  if (is_folder(old) && strcmp(old->folder, new->folder)) TRY(check_folder(old->path)); /* its ".." changes */
  return replaces && is_folder(new) && is_empty_folder(new->path) == 0 ? -ENOTEMPTY : 0;
}

/* Has the layer hold this name, and says where. The job sees no change. */
static int take_into_layer(char *entry, const struct place *place) {
  TRY(prepare_entry(entry, place));
  if (place->kind != REAL) return 0;
  int result = make_stub(entry, place->path);
  if (result < 0 && result != -EEXIST) return result;
  result = hide(place);
  return result == -ENOENT ? 0 : result;
}

/* It would have worked outside the sandbox, where the layer's file system has no part in it. */
static int move_by_copying(const char *from, const char *to) {
  char unfinished[PATH_MAX], name[32] = ".profsweep-";
  write_hex(name + strlen(name), random_number());
  cut_last_name(strcpy(unfinished, to));
  TRY(join(unfinished, unfinished, name));
  int result = copy_tree(from, unfinished) ?: kernel_rename(unfinished, to);
  if (result < 0) remove_tree(unfinished);
  return result ?: remove_tree(from);
}

static int move(const char *from, const char *to, unsigned flags) {
  int result = flags ? kernel(renameat2, AT_FDCWD, from, AT_FDCWD, to, flags) : kernel_rename(from, to);
  if (!is_in_layer(from) && !is_in_layer(to)) return result;
  /* Lustre and NFS know no flags, and `check` has seen that the name is free. */
  if (flags == RENAME_NOREPLACE && (result == -EINVAL || result == -ENOSYS)) result = kernel_rename(from, to);
  return result == -EXDEV && !(flags & RENAME_EXCHANGE) ? move_by_copying(from, to) : result;
}

static bool ends_in_real_place(const struct place *old, const struct place *new, unsigned flags) {
  char stub[PATH_MAX];
  if (!(new->kind == ABSENT ? creates_for_real(new, false) : unlinks_for_real(new))) return false;
  if (old->kind != NEW) return may_go_to(old, true);
  return !(flags & RENAME_EXCHANGE) && !(is_folder(old) && find_stub(stub, old->path, NULL));
}

int rename_in_view(int old_folder_fd, const char *old_path, int folder_fd, const char *path, unsigned flags) {
  if (!is_active() && !flags) return kernel(renameat, old_folder_fd, old_path, folder_fd, path);
  if (!is_active()) return kernel(renameat2, old_folder_fd, old_path, folder_fd, path, flags);
  if (flags && flags != RENAME_NOREPLACE && flags != RENAME_EXCHANGE) return -EINVAL;
  struct place old, new;
  TRY(resolve(&old, old_folder_fd, old_path, false));
  TRY(resolve(&new, folder_fd, path, false));
  if (TRY(check(&old, &new, flags))) return 0;

  char from[PATH_MAX], to[PATH_MAX];
  bool is_real = ends_in_real_place(&old, &new, flags);
  bool moves_itself = is_real || (!(flags & RENAME_EXCHANGE) && may_go_to(&old, false));
  /* The layer is not consulted for the run's own folders, so a stub cannot stand there. `mv` then copies. */
  if (!is_real && !is_in_layer(new.folder) && own_folder(new.folder)) return -EXDEV;
  if (is_real) {
    TRY(note_real_write(new.kind == ABSENT ? CREATED : CHANGED, strcpy(to, new.path)));
  } else {
    TRY(take_into_layer(to, &new));
  }
  if (moves_itself) {
    if (old.kind == REAL) TRY(note_real_write(DELETED, old.path));
    strcpy(from, old.path);
  } else {
    TRY(take_into_layer(from, &old));
  }
  /* The kernel lets neither a folder replace a stub, nor a stub a folder. */
  bool old_is_stub = !moves_itself && old.kind != NEW, new_is_stub = !is_real && new.kind != NEW;
  if (is_folder(&new) && old_is_stub != new_is_stub && !(flags & RENAME_EXCHANGE))
    TRY(kernel(unlinkat, AT_FDCWD, to, new_is_stub ? 0 : AT_REMOVEDIR));
  return move(from, to, flags);
}

EXPORT int renameat2(int old_folder_fd, const char *old_path, int folder_fd, const char *path, unsigned flags) {
  return finish(rename_in_view(old_folder_fd, old_path, folder_fd, path, flags));
}
EXPORT int renameat(int old_folder_fd, const char *old_path, int folder_fd, const char *path) {
  return finish(rename_in_view(old_folder_fd, old_path, folder_fd, path, 0));
}
EXPORT int rename(const char *old_path, const char *path) {
  return finish(rename_in_view(AT_FDCWD, old_path, AT_FDCWD, path, 0));
}
