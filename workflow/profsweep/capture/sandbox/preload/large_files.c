/* A large real file that the job has opened for writing, or has changed. Only the blocks that it writes are copied.
 *
 * The program's descriptor is open on the real file, for reading only. So a read that this library does not see still
 * gets real data, and a write that it does not see fails.
 */
#include "sandbox.h"

#include <pthread.h>
#include <sys/file.h>
#include <sys/mman.h>

/* Above the numbers that scripts choose for themselves. */
#define FIRST_OWN_DESCRIPTOR 300

static struct large_file *by_descriptor[MOST_DESCRIPTORS];
bool has_opened_large_file;
static pid_t owner;

static void note_owner(void) { owner = kernel(getpid, 0); }

__attribute__((constructor)) static void watch_forks(void) {
  note_owner();
  pthread_atfork(NULL, NULL, note_owner);
}

/* True in the child of a vfork, which must leave its parent's tables alone. */
bool shares_memory_with_parent(void) { return owner != kernel(getpid, 0); }

bool can_write(const struct large_file *file) { return (file->flags & O_ACCMODE) != O_RDONLY; }

int own_duplicate(int fd) {
  int high = kernel(fcntl, fd, F_DUPFD_CLOEXEC, FIRST_OWN_DESCRIPTOR);
  return high >= 0 ? high : kernel(fcntl, fd, F_DUPFD_CLOEXEC, 3);
}

void release_large_file(struct large_file *file) {
  kernel(close, file->content_fd);
  kernel(munmap, file->is_copied, file->blocks);
  kernel(munmap, file, sizeof *file);
}

/* A copy that needs nothing of `file`, or NULL. */
struct large_file *duplicate_large_file(const struct large_file *file, int real_fd) {
  long address = kernel(mmap, NULL, sizeof *file, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (address < 0) return NULL;
  struct large_file *copy = memcpy((void *)address, file, sizeof *file);
  copy->real_fd = real_fd;
  copy->content_fd = own_duplicate(file->content_fd);
  int blocks_fd = kernel_open(file->blocks_path, O_RDONLY, 0);
  if (blocks_fd == -ENOENT) {
    /* It has been emptied since, so the stand-in has all of it. */
    copy->blocks = address = 0;
  } else {
    copy->blocks = kernel(lseek, blocks_fd, 0, SEEK_END);
    address = kernel(mmap, NULL, copy->blocks, PROT_READ, MAP_SHARED, blocks_fd, 0);
    kernel(close, blocks_fd);
  }
  copy->is_copied = (char *)address;
  if (address >= 0 && copy->content_fd >= 0) return copy;
  release_large_file(copy);
  return NULL;
}

void forget_descriptor(int fd) {
  if (fd < 0 || fd >= MOST_DESCRIPTORS || !by_descriptor[fd] || shares_memory_with_parent()) return;
  struct large_file *file = __atomic_exchange_n(&by_descriptor[fd], NULL, __ATOMIC_ACQ_REL);
  if (file) release_large_file(file);
}

/* Returns the descriptor, or closes it. */
static int register_descriptor(const struct large_file *file, int fd) {
  has_opened_large_file = true;
  forget_descriptor(fd);
  if (fd < MOST_DESCRIPTORS && (by_descriptor[fd] = duplicate_large_file(file, fd))) return fd;
  kernel(close, fd);
  return -EMFILE;
}

struct large_file *find_large_file(int fd) {
  struct large_file *file = fd >= 0 && fd < MOST_DESCRIPTORS ? by_descriptor[fd] : NULL;
  struct stat status;
  if (!file) return NULL;
  /* It may have been closed unseen, as by close_range, and the number used again. */
  if (kernel(fstat, fd, &status) == 0 && status.st_ino == file->inode && status.st_dev == file->device) return file;
  if (!shares_memory_with_parent()) by_descriptor[fd] = NULL;
  return NULL;
}

/* After `new_fd` has been made a duplicate, or has failed to. Returns it. */
int share_large_file(int old_fd, int new_fd) {
  if (new_fd < 0 || new_fd == old_fd) return new_fd;
  forget_descriptor(new_fd);
  struct large_file *file = large_file_of(old_fd);
  return file && !shares_memory_with_parent() ? register_descriptor(file, new_fd) : new_fd;
}

int open_large_file(const char *real, int flags) {
  struct large_file file = {.flags = flags};
  struct stat status;
  char content[PATH_MAX];
  stand_in_path(content, real, CONTENT);
  stand_in_path(file.blocks_path, real, BLOCKS);
  int fd = TRY(kernel(openat, AT_FDCWD, real, flags & (O_CLOEXEC | O_NONBLOCK | O_DIRECT | O_DIRECTORY), 0));
  kernel(fstat, fd, &status);
  file.device = status.st_dev;
  file.inode = status.st_ino;
  file.content_fd = kernel_open(content, can_write(&file) || flags & O_TRUNC ? O_RDWR : O_RDONLY, 0);
  if (file.content_fd < 0) return kernel(close, fd), file.content_fd;
  fd = register_descriptor(&file, fd);
  kernel(close, file.content_fd);
  return fd;
}

/* The bytes from `start` to the offset that is returned are all in the stand-in, or all in the real file. */
off_t end_of_run(const struct large_file *file, off_t start, off_t end, bool *is_copied) {
  off_t block = start / BLOCK_BYTES;
  *is_copied = block >= file->blocks || file->is_copied[block];
  while (block < file->blocks && block * BLOCK_BYTES < end && file->is_copied[block] == *is_copied) block++;
  return (block >= file->blocks && *is_copied) || block * BLOCK_BYTES > end ? end : block * BLOCK_BYTES;
}

ssize_t read_large_file(struct large_file *file, char *buffer, size_t count, off_t offset) {
  if ((file->flags & O_ACCMODE) == O_WRONLY) return -EBADF;
  if (offset < 0) return -EINVAL;
  size_t done = 0;
  while (done < count) {
    bool is_copied;
    off_t start = offset + done, end = end_of_run(file, start, offset + count, &is_copied);
    long got = kernel(pread64, is_copied ? file->content_fd : file->real_fd, buffer + done, end - start, start);
    if (got <= 0) return done ? (ssize_t)done : got;
    done += got;
  }
  return done;
}

/* Marks these blocks as the stand-in's, with the real content or without. The lock keeps a second process from copying
 * a block over what the first has already written there. */
static int take_blocks(struct large_file *file, off_t first, off_t end, bool with_content) {
  char ones[1024];
  memset(ones, 1, sizeof ones);
  int fd = kernel_open(file->blocks_path, O_WRONLY, 0), result = 0;
  if (fd < 0) return fd == -ENOENT ? 0 : fd;
  while (kernel(flock, fd, LOCK_EX) == -EINTR) continue;
  for (off_t block = first, count; block < end && result >= 0; block += count) {
    count = with_content ? 1 : end - block < (off_t)sizeof ones ? end - block : (off_t)sizeof ones;
    if (with_content && !file->is_copied[block])
      result = copy_range(file->real_fd, file->content_fd, block * BLOCK_BYTES, (block + 1) * BLOCK_BYTES);
    if (result >= 0) result = kernel(pwrite64, fd, ones, count, block);
  }
  kernel(close, fd);
  return result < 0 ? result : 0;
}

/* Has the stand-in hold every block that these bytes touch. */
int copy_blocks(struct large_file *file, off_t start, off_t end) {
  bool is_copied;
  if (start >= end || (end_of_run(file, start, end, &is_copied) == end && is_copied)) return 0;
  off_t end_block = (end + BLOCK_BYTES - 1) / BLOCK_BYTES;
  return take_blocks(file, start / BLOCK_BYTES, end_block < file->blocks ? end_block : file->blocks, true);
}

ssize_t write_large_file(struct large_file *file, const char *buffer, size_t count, off_t offset) {
  if (!can_write(file)) return -EBADF;
  if (offset < 0) return -EINVAL;
  TRY(copy_blocks(file, offset, offset + count));
  TRY(refresh_mappings(file, offset, offset + count));
  return kernel(pwrite64, file->content_fd, buffer, count, offset);
}

int truncate_large_file(struct large_file *file, off_t size) {
  if (size < 0) return -EINVAL;
  TRY(copy_blocks(file, size - size % BLOCK_BYTES, size));
  TRY(take_blocks(file, (size + BLOCK_BYTES - 1) / BLOCK_BYTES, file->blocks, false));
  TRY(refresh_mappings(file, size, file->blocks * BLOCK_BYTES));
  return kernel(ftruncate, file->content_fd, size);
}
