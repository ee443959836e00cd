/* Unix sockets, whose addresses are paths. */
#include "sandbox.h"

#include <stddef.h>
#include <sys/socket.h>
#include <sys/un.h>

static bool path_of(char *out, const struct sockaddr *address, socklen_t size) {
  const struct sockaddr_un *local = (const struct sockaddr_un *)address;
  size_t start = offsetof(struct sockaddr_un, sun_path);
  if (!is_active() || !address || size <= start || size > sizeof *local || address->sa_family != AF_UNIX) return false;
  *(char *)mempcpy(out, local->sun_path, size - start) = '\0';
  return *out; /* an abstract address starts with a NUL */
}

/* An address has about 100 bytes, too few for a path in the layer. So that is reached through a descriptor of its
 * folder, which is returned. */
static int short_address(struct sockaddr_un *address, char *path) {
  char name[NAME_MAX + 1];
  strcpy(name, last_name(path));
  cut_last_name(path);
  int fd = TRY(kernel_open(path, O_PATH, 0));
  address->sun_family = AF_UNIX;
  size_t length = snprintf(address->sun_path, sizeof address->sun_path, "/proc/%d/fd/%d/%s", getpid(), fd, name);
  return length < sizeof address->sun_path ? fd : (kernel(close, fd), -ENAMETOOLONG);
}

EXPORT int bind(int fd, __CONST_SOCKADDR_ARG address, socklen_t size) {
  char path[PATH_MAX], target[PATH_MAX];
  if (!path_of(path, address.__sockaddr__, size)) return NEXT(bind)(fd, address, size);
  int result = prepare_name(target, AT_FDCWD, path);
  if (result < 0) return finish(result == -EEXIST ? -EADDRINUSE : result);
  if (!is_in_layer(target)) {
    struct place place;
    /* As it was given, since programs ask the socket for its address. */
    if (resolve(&place, AT_FDCWD, path, false) == 0 && !place.is_detoured) return NEXT(bind)(fd, address, size);
  }
  /* The folder stays open, since the program may tell others the address that the socket now has. */
  struct sockaddr_un diverted;
  if (finish(short_address(&diverted, target)) < 0) return -1;
  return finish(kernel(bind, fd, &diverted, sizeof diverted));
}

EXPORT int connect(int fd, __CONST_SOCKADDR_ARG address, socklen_t size) {
  char path[PATH_MAX];
  struct place place;
  if (!path_of(path, address.__sockaddr__, size)) return NEXT(connect)(fd, address, size);
  if (finish(resolve_existing(&place, AT_FDCWD, path, true)) < 0) return -1;
  if (!place.is_detoured) return NEXT(connect)(fd, address, size);
  struct sockaddr_un diverted;
  int folder_fd = short_address(&diverted, place.path);
  int result = folder_fd < 0 ? folder_fd : kernel(connect, fd, &diverted, sizeof diverted);
  kernel(close, folder_fd);
  return finish(result);
}
