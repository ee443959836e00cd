/* Small helpers for paths. */
#include "sandbox.h"

#include <dirent.h>
#include <dlfcn.h>
#include <time.h>

void *find_next(const char *name) { return dlsym(RTLD_NEXT, name); }

/* `out` may be `folder`. */
int join(char *out, const char *folder, const char *name) {
  size_t length = strcmp(folder, "/") ? strlen(folder) : 0;
  if (length + 1 + strlen(name) >= PATH_MAX) return -ENAMETOOLONG;
  memmove(out, folder, length);
  out[length] = '/';
  strcpy(out + length + 1, name);
  return 0;
}

/* True for the folder itself too. */
bool is_within(const char *path, const char *folder) {
  size_t length = strcmp(folder, "/") ? strlen(folder) : 0;
  return !strncmp(path, folder, length) && (path[length] == '/' || !path[length]);
}

void cut_last_name(char *path) {
  char *slash = strrchr(path, '/');
  slash[slash == path] = '\0';
}

const char *last_name(const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? slash + 1 : path;
}

/* `out` needs room for 32 bytes. */
void descriptor_link(char *out, int fd) { snprintf(out, 32, "/proc/self/fd/%d", fd); }

int read_link(char *out, const char *path) {
  long length = TRY(kernel(readlinkat, AT_FDCWD, path, out, PATH_MAX - 1));
  out[length] = '\0';
  return 0;
}

/* Where the kernel has what the descriptor is open on. ENOENT for what has no name, such as a pipe or a deleted file.
 */
int descriptor_path(char *out, int fd) {
  if (fd == AT_FDCWD) {
    TRY(kernel(getcwd, out, PATH_MAX));
  } else {
    struct stat status;
    char link[32];
    TRY(kernel(fstat, fd, &status));
    if (!status.st_nlink) return -ENOENT;
    descriptor_link(link, fd);
    TRY(read_link(out, link));
  }
  return out[0] == '/' ? 0 : -ENOENT;
}

/* FNV-1a. */
uint64_t hash_bytes(uint64_t hash, const char *bytes, size_t count) {
  for (size_t i = 0; i < count; i++) hash = (hash ^ (unsigned char)bytes[i]) * 0x100000001b3;
  return hash;
}

/* Sixteen digits and a closing NUL. */
void write_hex(char *out, uint64_t number) {
  for (int i = 0; i < 16; i++) out[i] = "0123456789abcdef"[number >> (60 - 4 * i) & 15];
  out[16] = '\0';
}

/* Good enough for the names of temporary files. */
uint64_t random_number(void) {
  static uint64_t calls;
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  uint64_t parts[] = {now.tv_nsec, now.tv_sec, kernel(gettid, 0), __atomic_fetch_add(&calls, 1, __ATOMIC_RELAXED)};
  return hash_bytes(HASH_START, (const char *)parts, sizeof parts);
}

int for_each_entry(const char *folder, visitor *visit, void *context) {
  _Alignas(struct dirent64) char buffer[4096];
  int fd = TRY(kernel_open(folder, O_RDONLY | O_DIRECTORY, 0));
  long result = 0;
  while (!result && (result = kernel(getdents64, fd, buffer, sizeof buffer)) > 0) {
    char *end = buffer + result;
    result = 0;
    for (char *at = buffer; at < end && !result; at += ((struct dirent64 *)at)->d_reclen) {
      struct dirent64 *entry = (struct dirent64 *)at;
      if (strcmp(entry->d_name, ".") && strcmp(entry->d_name, ".."))
        result = visit(folder, entry->d_name, entry->d_ino, entry->d_type, context);
    }
  }
  kernel(close, fd);
  return result;
}
