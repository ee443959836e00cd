/* Memory maps of large files.
 *
 * The real file is mapped, and over it each block that the stand-in has. Where the program may write, the real file is
 * mapped privately. What it writes there is saved to the stand-in when it flushes or unmaps the memory, or exits.
 */
#include "sandbox.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/mman.h>

/* Bits of /proc/self/pagemap. */
#define IS_PRESENT (1ull << 63)
#define IS_SWAPPED (1ull << 62)
#define IS_OF_FILE (1ull << 61)
#define PAGES_AT_ONCE 512

struct mapping {
  char *address;
  off_t start, end; /* in the file */
  int protection;
  struct large_file *file;
  struct mapping *next;
};

/* The shared ones. Nothing is allocated or freed under the lock, since an allocator calls munmap. */
static struct mapping *mappings;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static __typeof__(&mmap) next_mmap;
static __typeof__(&munmap) next_munmap;
static __typeof__(&mremap) next_mremap;

static void reset_lock(void) { lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER; }

/* These are not found at their first use, as others are: an allocator calls them, and finding one may allocate. */
__attribute__((constructor)) static void find_next_functions(void) {
  pthread_atfork(NULL, NULL, reset_lock);
  next_mmap = NEXT(mmap);
  next_munmap = NEXT(munmap);
  next_mremap = NEXT(mremap);
}

static char *address_of(const struct mapping *mapping, off_t offset) {
  return mapping->address + (offset - mapping->start);
}

static int map_copied_blocks(const struct mapping *mapping, off_t start, off_t end, int sharing) {
  while (start < end) {
    bool is_copied;
    off_t stop = end_of_run(mapping->file, start, end, &is_copied);
    int fd = mapping->file->content_fd, flags = sharing | MAP_FIXED | MAP_NORESERVE;
    if (is_copied) TRY(kernel(mmap, address_of(mapping, start), stop - start, mapping->protection, flags, fd, start));
    start = stop;
  }
  return 0;
}

/* Only the bytes that differ from the real file, since another process may have written the others. */
static int save_page(const struct mapping *mapping, off_t offset, off_t size) {
  char real[4096];
  for (off_t end = offset + size; offset < end; offset += sizeof real) {
    const char *changed = address_of(mapping, offset);
    long count = TRY(kernel(pread64, mapping->file->real_fd, real, sizeof real, offset));
    for (long first = 0, last; first < count; first = last + 1) {
      for (last = first; last < count && changed[last] != real[last];) last++;
      if (last == first) continue;
      TRY(copy_blocks(mapping->file, offset + first, offset + last));
      TRY(kernel(pwrite64, mapping->file->content_fd, changed + first, last - first, offset + first));
    }
  }
  return 0;
}

/* A page that the program has written is no longer the file's. */
static int save_written_pages(const struct mapping *mapping, off_t start, off_t end) {
  if (!(mapping->protection & PROT_WRITE)) return 0;
  off_t page = getpagesize(), real_end = mapping->file->blocks * BLOCK_BYTES;
  end = end < real_end ? end : real_end;
  int fd = TRY(kernel_open("/proc/self/pagemap", O_RDONLY, 0)), result = 0;
  while (start < end && result >= 0) {
    uint64_t states[PAGES_AT_ONCE];
    result = kernel(pread64, fd, states, sizeof states, (uintptr_t)address_of(mapping, start) / page * sizeof *states)
                 ?: -EIO;
    for (int i = 0, count = result / (int)sizeof *states; i < count && start < end && result >= 0; i++, start += page)
      if (states[i] & (IS_PRESENT | IS_SWAPPED) && !(states[i] & IS_OF_FILE)) result = save_page(mapping, start, page);
  }
  kernel(close, fd);
  return result < 0 ? result : 0;
}

/* Saves what the program has written to these bytes of the file, and shows it what the stand-in has there. */
static int refresh(const struct mapping *mapping, off_t start, off_t end) {
  start -= start % BLOCK_BYTES;
  end += -end & (BLOCK_BYTES - 1);
  start = start > mapping->start ? start : mapping->start;
  end = end < mapping->end ? end : mapping->end;
  if (start >= end) return 0;
  TRY(save_written_pages(mapping, start, end));
  return map_copied_blocks(mapping, start, end, MAP_SHARED);
}

int refresh_mappings(const struct large_file *file, off_t start, off_t end) {
  int result = 0;
  if (!mappings || start >= file->blocks * BLOCK_BYTES) return 0;
  pthread_mutex_lock(&lock);
  for (struct mapping *mapping = mappings; mapping && !result; mapping = mapping->next)
    if (!strcmp(mapping->file->blocks_path, file->blocks_path)) result = refresh(mapping, start, end);
  pthread_mutex_unlock(&lock);
  return result;
}

static void release(struct mapping *mapping) {
  kernel(close, mapping->file->real_fd);
  release_large_file(mapping->file);
  free(mapping);
}

/* Saves the mappings in this memory. If it is about to be unmapped, they are forgotten. */
static int save(const char *address, size_t size, bool is_ending) {
  if (!mappings) return 0;
  struct mapping *ended = NULL;
  int result = 0;
  pthread_mutex_lock(&lock);
  for (struct mapping **link = &mappings, *mapping; (mapping = *link);) {
    bool overlaps = address < address_of(mapping, mapping->end) && mapping->address < address + size;
    if (overlaps) result = refresh(mapping, mapping->start, mapping->end) ?: result;
    if (overlaps && is_ending) {
      *link = mapping->next;
      mapping->next = ended;
      ended = mapping;
    } else {
      link = &mapping->next;
    }
  }
  pthread_mutex_unlock(&lock);
  for (struct mapping *next; ended; ended = next) {
    next = ended->next;
    release(ended);
  }
  return result;
}

static int remember(const struct mapping *mapping) {
  int real_fd = TRY(own_duplicate(mapping->file->real_fd));
  struct mapping *kept = malloc(sizeof *kept);
  if (kept) *kept = *mapping;
  if (!kept || !(kept->file = duplicate_large_file(mapping->file, real_fd)))
    return free(kept), kernel(close, real_fd), -ENOMEM;
  pthread_mutex_lock(&lock);
  kept->next = mappings;
  mappings = kept;
  pthread_mutex_unlock(&lock);
  return 0;
}

static long map_large_file(struct large_file *file, void *wanted, size_t size, int protection, int flags,
                           off_t offset) {
  bool is_shared = (flags & MAP_TYPE) != MAP_PRIVATE;
  if (is_shared && protection & PROT_WRITE) {
    if (!can_write(file)) return -EACCES;
    /* Populating a private mapping would copy all of it. */
    flags = (flags & ~(MAP_TYPE | MAP_POPULATE)) | MAP_PRIVATE | MAP_NORESERVE;
  }
  long address = TRY(kernel(mmap, wanted, size, protection, flags, file->real_fd, offset));
  struct mapping mapping = {(char *)address, offset, offset + size, protection, file};
  int result = map_copied_blocks(&mapping, mapping.start, mapping.end, is_shared ? MAP_SHARED : MAP_PRIVATE);
  if (!result && is_shared) result = remember(&mapping);
  if (result) kernel(munmap, address, size);
  return result ?: address;
}

/* MPI libraries patch the C library's mmap and munmap to learn which memory has gone, so those must be called. */

EXPORT void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset) {
  struct large_file *file = flags & MAP_ANONYMOUS ? NULL : large_file_of(fd);
  if (flags & MAP_FIXED) save(address, size, true);
  if (file) return (void *)finish(map_large_file(file, address, size, protection, flags, offset));
  if (!next_mmap) return (void *)finish(kernel(mmap, address, size, protection, flags, fd, offset));
  return next_mmap(address, size, protection, flags, fd, offset);
}
ALIAS(mmap, mmap64);

EXPORT int munmap(void *address, size_t size) {
  save(address, size, true);
  return next_munmap ? next_munmap(address, size) : finish(kernel(munmap, address, size));
}

EXPORT void *mremap(void *address, size_t size, size_t new_size, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  void *new_address = flags & MREMAP_FIXED ? va_arg(rest, void *) : NULL;
  va_end(rest);
  save(address, size, true);
  if (!next_mremap) return (void *)finish(kernel(mremap, address, size, new_size, flags, new_address));
  return next_mremap(address, size, new_size, flags, new_address);
}

EXPORT int msync(void *address, size_t size, int flags) {
  return finish(save(address, size, false)) ?: NEXT(msync)(address, size, flags);
}

__attribute__((destructor)) static void save_all(void) {
  if (mappings && !shares_memory_with_parent()) save(NULL, PTRDIFF_MAX, false);
}

/* A loader's workers end this way. */
EXPORT void _exit(int status) {
  save_all();
  for (;;) kernel(exit_group, status);
}
