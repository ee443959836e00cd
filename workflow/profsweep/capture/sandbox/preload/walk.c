/* Follows a path name by name, as the kernel would if the job's changes were real. */
#include "sandbox.h"

#define MOST_LINKS 40

/* Returns 1 if the layer says what the name stands for, and 0 if the real folder does. */
static int look_in_layer(struct place *place) {
  char entry[PATH_MAX];
  bool is_new_folder = is_in_layer(place->folder);
  if (!is_new_folder) {
    if (own_folder(place->folder) || !has_stand_in(place->folder, CONTENT)) return 0;
    /* What replaces a real name is put in place before that is hidden. Asked in this order, one of the two is seen. */
    stand_in_path(entry, place->folder, GONE);
    TRY(join(entry, entry, place->name));
    place->is_hidden = kernel_has(entry);
  }
  TRY(entry_path(entry, place));
  int result = kernel_lstat(entry, &place->status);
  if (result == -ENOENT) return is_new_folder || place->is_hidden;
  TRY(result);
  if (S_ISLNK(place->status.st_mode) && read_stub(place->path, entry)) {
    place->kind = kernel_lstat(place->path, &place->status) == 0 ? MOVED : ABSENT;
  } else {
    place->kind = NEW;
    strcpy(place->path, entry);
  }
  return 1;
}

/* Fills in `place` from its `folder` and `name`. */
int look_up(struct place *place) {
  place->kind = ABSENT;
  place->is_hidden = false;
  TRY(join(place->path, place->folder, place->name));
  if (TRY(look_in_layer(place))) {
    place->is_detoured = true;
    return 0;
  }
  int result = kernel_lstat(place->path, &place->status);
  if (result == 0) place->kind = REAL;
  return result == -ENOENT ? 0 : result;
}

/* Changes a real or new folder into the one that holds it now, and gives its name there. */
int parent_folder(char *folder, char *name) {
  struct place place;
  strcpy(place.name, last_name(folder));
  strcpy(place.folder, folder);
  cut_last_name(place.folder);
  if (*place.name && !is_in_layer(folder)) {
    TRY(look_up(&place));
    if (place.kind != REAL) {
      if (!find_stub(place.folder, settings.layer, folder)) return -ENOENT;
      strcpy(place.name, last_name(place.folder));
      cut_last_name(place.folder);
    }
  }
  real_folder_of(place.folder);
  strcpy(folder, place.folder);
  strcpy(name, place.name);
  return 0;
}

/* The path by which the job reaches a real or new folder. */
int visible_path(char *out, const char *folder) {
  char above[PATH_MAX], name[NAME_MAX + 1], *start = out + PATH_MAX - 1;
  *start = '\0';
  strcpy(above, folder);
  while (strcmp(above, "/") && (is_in_layer(above) || !own_folder(above))) {
    TRY(parent_folder(above, name));
    size_t length = strlen(name);
    if ((size_t)(start - out) <= length) return -ENAMETOOLONG;
    start = memcpy(start - length, name, length);
    *--start = '/';
  }
  size_t length = strcmp(above, "/") || !*start ? strlen(above) : 0;
  if ((size_t)(start - out) < length) return -ENAMETOOLONG;
  start = memcpy(start - length, above, length);
  memmove(out, start, strlen(start) + 1);
  return 0;
}

/* For something that is known by where the kernel has it, which is in `place->path`, and not by a name. */
static int arrive(struct place *place) {
  real_folder_of(place->path);
  TRY(kernel_lstat(place->path, &place->status));
  place->kind = is_in_layer(place->path) ? NEW : REAL;
  place->is_hidden = false;
  strcpy(place->folder, place->path);
  cut_last_name(place->folder);
  return 0;
}

int resolve_descriptor(struct place *place, int fd) {
  place->name[0] = '\0';
  place->ends_in_slash = place->is_detoured = false;
  TRY(descriptor_path(place->path, fd));
  return arrive(place);
}

/* A link such as /proc/self/fd/3 leads to an open file, whatever has become of its name. `place` stays the link itself
 * where the kernel must follow it: to a pipe, a deleted file, or a file that the job was given for writing. */
static int follow_process_link(struct place *place, const char *target) {
  struct stat status;
  bool is_open_for_writing = (place->status.st_mode & 0277) == 0200;
  place->is_detoured = true;
  TRY(kernel(newfstatat, AT_FDCWD, place->path, &status, 0));
  if (target[0] != '/' || !status.st_nlink || is_open_for_writing) {
    place->status = status;
    return 0;
  }
  strcpy(place->path, target);
  return arrive(place);
}

static bool is_process_link(const struct place *place, const char *target) {
  return is_within(place->path, "/proc") && (target[0] == '/' || strchr(target, ':'));
}

/* Goes from the folder in `place->path` to the name in it. */
static int step(struct place *place) {
  if (place->kind == ABSENT) return -ENOENT;
  if (!S_ISDIR(place->status.st_mode)) return -ENOTDIR;
  if (!strcmp(place->name, ".")) return 0;
  if (!strcmp(place->name, "..")) {
    char name[NAME_MAX + 1], real_parent[PATH_MAX];
    strcpy(real_parent, place->path);
    cut_last_name(real_parent);
    TRY(parent_folder(place->path, name));
    place->is_detoured |= strcmp(place->path, real_parent) != 0;
    return arrive(place);
  }
  strcpy(place->folder, place->path);
  real_folder_of(place->folder);
  return look_up(place);
}

/* Where an absolute path starts. The run's own folders stay in reach when the job removes a folder above them. */
static int start_of(struct place *place, char **path) {
  const char *folder = own_folder(*path) ?: "/";
  *path += strlen(folder);
  strcpy(place->path, folder);
  if (arrive(place) == 0 && S_ISDIR(place->status.st_mode)) return 0;
  *path -= strlen(folder);
  strcpy(place->path, "/");
  return arrive(place);
}

/* It is no error if only the last name is missing. `follow` says whether that is followed if it is a link. */
int resolve(struct place *place, int folder_fd, const char *path, bool follow) {
  if (!path) return -EFAULT;
  if (!*path) return -ENOENT;
  if (strlen(path) >= PATH_MAX) return -ENAMETOOLONG;
  /* What is still to be walked ends where the buffer does, so that a link's target can be put in front of it. */
  char buffer[2 * PATH_MAX], target[PATH_MAX];
  char *rest = strcpy(buffer + sizeof buffer - strlen(path) - 1, path);
  place->name[0] = '\0';
  place->is_detoured = false;
  if (*rest == '/') {
    TRY(start_of(place, &rest));
  } else {
    TRY(resolve_descriptor(place, folder_fd));
    place->is_detoured = place->kind == NEW;
  }

  for (int links = 0;;) {
    place->ends_in_slash = *rest == '/';
    rest += strspn(rest, "/");
    if (!*rest) return 0;
    size_t length = strcspn(rest, "/");
    if (length > NAME_MAX) return -ENAMETOOLONG;
    *(char *)mempcpy(place->name, rest, length) = '\0';
    rest += length;
    TRY(step(place));

    bool is_last = !rest[strspn(rest, "/")];
    if (place->kind == ABSENT || !S_ISLNK(place->status.st_mode) || (is_last && !follow)) continue;
    if (++links > MOST_LINKS) return -ELOOP;
    TRY(read_link(target, place->path));
    if (is_process_link(place, target)) {
      TRY(follow_process_link(place, target));
      continue;
    }
    if ((size_t)(rest - buffer) < strlen(target)) return -ENAMETOOLONG;
    rest = memcpy(rest - strlen(target), target, strlen(target));
    place->name[0] = '\0';
    strcpy(place->path, place->folder);
    TRY(*rest == '/' ? start_of(place, &rest) : arrive(place));
  }
}

/* For a call that neither makes nor removes a name. There, a closing slash asks for a folder, through a link too. */
int resolve_existing(struct place *place, int folder_fd, const char *path, bool follow) {
  TRY(resolve(place, folder_fd, path, follow || (path && *path && !*last_name(path))));
  if (place->kind == ABSENT) return -ENOENT;
  return place->ends_in_slash && !S_ISDIR(place->status.st_mode) ? -ENOTDIR : 0;
}

bool has_plain_name(const struct place *place) {
  return *place->name && strcmp(place->name, ".") && strcmp(place->name, "..");
}
