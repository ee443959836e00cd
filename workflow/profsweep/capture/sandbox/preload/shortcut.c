/* Lets a loader open its files with no more system calls than it would make anyway.
 *
 * A process remembers the folders in which the job has changed nothing real. It forgets them all when the layer's
 * link `generation` has a new text, and it reads that at most once in LEASE_NS. So whoever changes something real
 * replaces the link, and then waits for that long. No process on any node then acts on what it remembered before.
 * It is a link because a cluster's file system answers for those from the node's cache, and not always for a file's
 * size.
 */
#include "sandbox.h"

#include <time.h>

#define LEASE_NS 2000000
#define REMEMBERED (1 << 16)

enum state {
  DETOURED = 1, /* the path leads the job somewhere else than it leads the kernel */
  TOUCHED,      /* to a real folder in which the job has changed something real */
  UNTOUCHED,
};
#define STATE_BITS 3

/* Each is the hash of a folder's path as the program wrote it, with the state in its lowest bits. */
static uint64_t remembered[REMEMBERED];
static uint64_t working_folders;
static __thread __attribute__((tls_model("initial-exec"))) uint64_t generation, lease_end_ns;

__attribute__((noinline)) static uint64_t read_generation(void) {
  char path[PATH_MAX], text[16];
  join(path, settings.layer, "generation");
  long length = kernel(readlinkat, AT_FDCWD, path, text, sizeof text);
  return hash_bytes(HASH_START, text, length > 0 ? length : 0);
}

static uint64_t current_generation(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  uint64_t now_ns = now.tv_sec * 1000000000ull + now.tv_nsec;
  if (now_ns >= lease_end_ns) {
    generation = read_generation();
    lease_end_ns = now_ns + LEASE_NS;
  }
  return generation;
}

__attribute__((noinline)) static enum state find_state(const char *path, size_t length) {
  char folder[PATH_MAX];
  struct place place;
  strcpy(mempcpy(folder, path, length), ".");
  if (resolve(&place, AT_FDCWD, folder, true) < 0 || place.is_detoured) return DETOURED;
  if (is_within(place.path, "/proc")) return TOUCHED; /* where a link does not lead to what it says */
  return has_stand_in(place.path, GONE) ? TOUCHED : UNTOUCHED;
}

/* The folder is the first `length` bytes of the path: nothing, or something that ends with a slash. */
static enum state state_of(const char *path, size_t length) {
  if (length >= PATH_MAX - 2) return DETOURED;
  uint64_t start = current_generation() + (path[0] == '/' ? 0 : working_folders + 1);
  uint64_t hash = hash_bytes(start * 0x9e3779b97f4a7c15, path, length) * 0x9e3779b97f4a7c15 & ~STATE_BITS;
  uint64_t *slot = &remembered[hash >> 48], entry = __atomic_load_n(slot, __ATOMIC_RELAXED);
  if ((entry & ~STATE_BITS) != hash) __atomic_store_n(slot, entry = hash | find_state(path, length), __ATOMIC_RELAXED);
  return entry & STATE_BITS;
}

/* If so, and the kernel finds something there that is no link, the job finds the same. */
bool is_untouched(int folder_fd, const char *path) {
  if (!path || (path[0] != '/' && folder_fd != AT_FDCWD)) return false;
  const char *name = last_name(path);
  return strcmp(name, "..") && state_of(path, name - path) == UNTOUCHED;
}

/* The path ends with a slash. */
bool leads_to_real_folder(const char *path) { return state_of(path, strlen(path)) != DETOURED; }

void note_new_working_folder(void) { __atomic_fetch_add(&working_folders, 1, __ATOMIC_RELAXED); }

/* Call it once something in a real folder has been hidden or given a stand-in. */
int announce_change(const char *folder, bool affects_paths_below) {
  static uint64_t announced[256];
  uint64_t hash = hash_bytes(HASH_START, folder, strlen(folder));
  if (!affects_paths_below && announced[hash % 256] == hash) return 0;

  char text[17], unfinished[PATH_MAX], path[PATH_MAX];
  write_hex(text, random_number());
  join(unfinished, settings.layer, text);
  join(path, settings.layer, "generation");
  TRY(kernel(symlinkat, text, AT_FDCWD, unfinished));
  TRY(kernel_rename(unfinished, path));
  struct timespec left = {0, LEASE_NS};
  while (kernel(nanosleep, &left, &left) == -EINTR) continue;
  announced[hash % 256] = hash;
  return 0;
}

/* Data sets are often folders of links. For a link in an untouched folder, says whether its target is in one too. */
bool links_to_untouched(char *target, const char *path) {
  char text[PATH_MAX];
  if (read_link(text, path) < 0) return false;
  size_t folder_length = text[0] == '/' ? 0 : last_name(path) - path;
  if (folder_length + strlen(text) >= PATH_MAX) return false;
  strcpy(mempcpy(target, path, folder_length), text);
  return is_untouched(AT_FDCWD, target);
}
