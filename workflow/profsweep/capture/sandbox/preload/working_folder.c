/* The working folder, and absolute paths. */
#include "sandbox.h"

#include <stdlib.h>

static int change_folder(const char *path) {
  struct place place;
  if (is_active()) TRY(resolve_existing(&place, AT_FDCWD, path, true));
  return kernel(chdir, is_active() ? place.path : path);
}

EXPORT int chdir(const char *path) {
  int result = change_folder(path);
  note_new_working_folder();
  return finish(result);
}

EXPORT int fchdir(int fd) {
  int result = kernel(fchdir, fd);
  note_new_working_folder();
  return finish(result);
}

/* Into the caller's buffer, or else a new one. */
static char *hand_over(const char *path, char *buffer, size_t size) {
  if (strlen(path) >= size) return finish(-ERANGE), NULL;
  buffer = buffer ?: malloc(size);
  return buffer ? strcpy(buffer, path) : NULL;
}

EXPORT char *getcwd(char *buffer, size_t size) {
  char folder[PATH_MAX], path[PATH_MAX];
  if (!is_active() || (buffer && !size) || descriptor_path(folder, AT_FDCWD) < 0) return NEXT(getcwd)(buffer, size);
  if (join(path, folder, "") == 0 && leads_to_real_folder(path)) {
    strcpy(path, folder);
  } else if (finish(visible_path(path, folder)) < 0) {
    return NULL;
  }
  return hand_over(path, buffer, size ?: strlen(path) + 1);
}
ALIAS(getcwd, __getcwd_chk);

EXPORT char *get_current_dir_name(void) { return getcwd(NULL, 0); }

static int absolute_path(char *out, const char *path) {
  struct place place;
  TRY(resolve_existing(&place, AT_FDCWD, path, true));
  if (S_ISDIR(place.status.st_mode)) return visible_path(out, place.path);
  /* By way of a link such as /proc/self/exe, it has no name but the kernel's. */
  if (place.kind != MOVED && strcmp(place.name, last_name(place.path))) return strcpy(out, place.path), 0;
  TRY(visible_path(out, place.folder));
  return join(out, out, place.name);
}

EXPORT char *realpath(const char *path, char *buffer) {
  char absolute[PATH_MAX];
  if (!is_active()) return NEXT(realpath)(path, buffer);
  if (finish(path ? absolute_path(absolute, path) : -EINVAL) < 0) return NULL;
  return hand_over(absolute, buffer, strlen(absolute) + 1);
}
ALIAS(realpath, __realpath_chk);

EXPORT char *canonicalize_file_name(const char *path) { return realpath(path, NULL); }
