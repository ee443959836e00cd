/* Listing a folder. Where the job has changed one, its entries are gathered at the first read. */
#include "sandbox.h"

#include <dirent.h>
#include <glob.h>
#include <stddef.h>
#include <stdlib.h>

/* A job that copies or removes its whole folder must not descend into the layer. */
static bool is_ours(const char *name) { return !strncmp(name, ".profsweep", strlen(".profsweep")); }

struct visit {
  const char *folder;
  bool has_gone_names, has_new_names;
  visitor *visit;
  void *context;
};

static int visit_new_entry(const char *folder, const char *name, ino_t inode, unsigned char type, void *context) {
  struct visit *visit = context;
  char entry[PATH_MAX], real[PATH_MAX];
  struct stat status;
  if (is_ours(name)) return 0;
  if ((type == DT_LNK || type == DT_UNKNOWN) && join(entry, folder, name) == 0 && read_stub(real, entry)) {
    if (kernel_lstat(real, &status) < 0) return 0;
    inode = status.st_ino;
    type = IFTODT(status.st_mode);
  }
  visit->has_new_names = true;
  return visit->visit(visit->folder, name, inode, type, visit->context);
}

static bool layer_has(const char *folder, const char *part, const char *name) {
  char path[PATH_MAX];
  stand_in_path(path, folder, part);
  return join(path, path, name) == 0 && kernel_has(path);
}

static int visit_real_entry(const char *folder, const char *name, ino_t inode, unsigned char type, void *context) {
  struct visit *visit = context;
  if (is_ours(name) || (visit->has_gone_names && layer_has(folder, GONE, name))) return 0;
  if (visit->has_new_names && layer_has(folder, CONTENT, name)) return 0;
  return visit->visit(folder, name, inode, type, visit->context);
}

/* As for_each_entry, with the entries that the job sees in a real or new folder. */
static int for_each_visible_entry(const char *folder, visitor *function, void *context) {
  struct visit visit = {folder, has_stand_in(folder, GONE), false, function, context};
  if (is_in_layer(folder)) return for_each_entry(folder, visit_new_entry, &visit);
  char stand_in[PATH_MAX];
  stand_in_path(stand_in, folder, CONTENT);
  int result = for_each_entry(stand_in, visit_new_entry, &visit);
  return result && result != -ENOENT ? result : for_each_entry(folder, visit_real_entry, &visit);
}

static int stop_at_once(const char *folder, const char *name, ino_t inode, unsigned char type, void *context) {
  return 1;
}

/* 1 or 0, unless it cannot be read. */
int is_empty_folder(const char *folder) { return !TRY(for_each_visible_entry(folder, stop_at_once, NULL)); }

struct listing {
  bool is_gathered; /* if not, the C library lists it */
  char *entries;    /* one struct dirent after another */
  size_t size, capacity, position;
};
/* By descriptor. NULL until the first read. */
static struct listing *listings[MOST_DESCRIPTORS];

static int add_entry(const char *folder, const char *name, ino_t inode, unsigned char type, void *context) {
  struct listing *listing = context;
  size_t length = (offsetof(struct dirent, d_name) + strlen(name) + 8) & ~7;
  /* Some callers copy a whole struct, whatever the length of the name. */
  if (listing->size + sizeof(struct dirent) > listing->capacity) {
    char *larger = realloc(listing->entries, listing->capacity = 2 * listing->capacity + 4096);
    if (!larger) return -ENOMEM;
    listing->entries = larger;
  }
  struct dirent *entry = (struct dirent *)(listing->entries + listing->size);
  listing->size += length;
  entry->d_ino = inode;
  entry->d_off = listing->size;
  entry->d_reclen = length;
  entry->d_type = type;
  strcpy(entry->d_name, name);
  return 0;
}

static int gather(struct listing *listing, int fd) {
  struct place place;
  char content[PATH_MAX];
  if (resolve_descriptor(&place, fd) < 0 || (place.kind == REAL && !content_path(content, &place))) return 0;
  listing->is_gathered = true;
  TRY(add_entry(place.path, ".", place.status.st_ino, DT_DIR, listing));
  TRY(add_entry(place.path, "..", place.status.st_ino, DT_DIR, listing));
  return for_each_visible_entry(place.path, add_entry, listing);
}

static void forget_listing(DIR *stream) {
  int fd = dirfd(stream);
  if (fd >= MOST_DESCRIPTORS || !listings[fd]) return;
  free(listings[fd]->entries);
  free(listings[fd]);
  listings[fd] = NULL;
}

/* NULL with errno set if it fails. */
static struct listing *listing_of(DIR *stream) {
  int fd = dirfd(stream);
  if (fd >= MOST_DESCRIPTORS) return finish(-EMFILE), NULL;
  if (listings[fd]) return listings[fd];
  int earlier_error = errno;
  listings[fd] = calloc(1, sizeof(struct listing));
  int result = !listings[fd] ? -ENOMEM : is_active() ? gather(listings[fd], fd) : 0;
  if (result < 0) forget_listing(stream);
  errno = result < 0 ? -result : earlier_error;
  return listings[fd];
}

EXPORT DIR *opendir(const char *path) {
  int fd = finish(open_file(AT_FDCWD, path, O_RDONLY | O_DIRECTORY | O_NONBLOCK | O_CLOEXEC, 0));
  DIR *stream = fd < 0 ? NULL : fdopendir(fd);
  if (!stream) kernel(close, fd);
  return stream;
}

EXPORT struct dirent *readdir(DIR *stream) {
  struct listing *listing = listing_of(stream);
  struct dirent *entry = NULL;
  if (listing && !listing->is_gathered) {
    do entry = NEXT(readdir)(stream);
    while (entry && is_active() && is_ours(entry->d_name));
  } else if (listing && listing->position < listing->size) {
    entry = (struct dirent *)(listing->entries + listing->position);
    listing->position += entry->d_reclen;
  }
  return entry;
}
ALIAS(readdir, readdir64);

EXPORT int readdir_r(DIR *stream, struct dirent *buffer, struct dirent **result) {
  int earlier_error = errno;
  errno = 0;
  struct dirent *entry = readdir(stream);
  *result = entry ? memcpy(buffer, entry, offsetof(struct dirent, d_name) + strlen(entry->d_name) + 1) : NULL;
  int error = errno;
  errno = earlier_error;
  return error;
}
ALIAS(readdir_r, readdir64_r);

EXPORT long telldir(DIR *stream) {
  struct listing *listing = listing_of(stream);
  return listing && listing->is_gathered ? (long)listing->position : NEXT(telldir)(stream);
}

EXPORT void seekdir(DIR *stream, long position) {
  struct listing *listing = listing_of(stream);
  if (listing && listing->is_gathered) {
    listing->position = position;
  } else {
    NEXT(seekdir)(stream, position);
  }
}

EXPORT void rewinddir(DIR *stream) {
  forget_listing(stream);
  NEXT(rewinddir)(stream);
}

EXPORT int closedir(DIR *stream) {
  if (stream) forget_listing(stream);
  return NEXT(closedir)(stream);
}

/* The C library's scandir and glob would list the real folders. */

typedef int chooser(const struct dirent *);
typedef int comparer(const struct dirent **, const struct dirent **);

EXPORT int scandirat(int folder_fd, const char *path, struct dirent ***result, chooser *is_chosen, comparer *compare) {
  int fd = finish(open_file(folder_fd, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC, 0)), count = 0;
  DIR *stream = fd < 0 ? NULL : fdopendir(fd);
  if (!stream) return kernel(close, fd), -1;
  struct dirent **chosen = NULL;
  for (struct dirent *entry; (entry = readdir(stream));) {
    if (is_chosen && !is_chosen(entry)) continue;
    struct dirent *copy = malloc(entry->d_reclen), **longer = copy ? realloc(chosen, (count + 1) * sizeof copy) : NULL;
    if (!longer) return closedir(stream), finish(-ENOMEM);
    chosen = longer;
    chosen[count++] = memcpy(copy, entry, entry->d_reclen);
  }
  closedir(stream);
  if (compare) qsort(chosen, count, sizeof *chosen, (int (*)(const void *, const void *))compare);
  *result = chosen;
  return count;
}
ALIAS(scandirat, scandirat64);

EXPORT int scandir(const char *path, struct dirent ***result, chooser *is_chosen, comparer *compare) {
  return scandirat(AT_FDCWD, path, result, is_chosen, compare);
}
ALIAS(scandir, scandir64);

EXPORT int glob(const char *pattern, int flags, int (*on_error)(const char *, int), glob_t *found) {
  if (!(flags & GLOB_ALTDIRFUNC)) {
    found->gl_opendir = (void *)opendir;
    found->gl_readdir = (void *)readdir;
    found->gl_closedir = (void *)closedir;
    found->gl_stat = stat;
    found->gl_lstat = lstat;
  }
  return NEXT(glob)(pattern, flags | GLOB_ALTDIRFUNC, on_error, found);
}
ALIAS(glob, glob64);
