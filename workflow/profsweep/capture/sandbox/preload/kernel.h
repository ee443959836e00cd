/* System calls that bypass the C library, and so this library's own functions too. They leave errno alone. */
#pragma once

#include <sys/syscall.h>

static inline long system_call(long number, long a, long b, long c, long d, long e, long f) {
#if defined(__x86_64__)
  register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
  __asm__ volatile("syscall"
                   : "+a"(number)
                   : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                   : "rcx", "r11", "memory");
  return number;
#elif defined(__aarch64__)
  register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c;
  register long x3 __asm__("x3") = d, x4 __asm__("x4") = e, x5 __asm__("x5") = f;
  __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5) : "memory");
  return x0;
#endif
}

#define SIX_ARGUMENTS(number, a, b, c, d, e, f, ...) \
  system_call(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
/* kernel(openat, AT_FDCWD, path, O_RDONLY) */
#define kernel(name, ...) SIX_ARGUMENTS(SYS_##name, __VA_ARGS__, 0, 0, 0, 0, 0, 0)

static inline int kernel_open(const char *path, int flags, mode_t mode) {
  return kernel(openat, AT_FDCWD, path, flags | O_CLOEXEC, mode);
}

static inline int kernel_lstat(const char *path, struct stat *status) {
  return kernel(newfstatat, AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW);
}

static inline int kernel_access(const char *path, int mode) { return kernel(faccessat, AT_FDCWD, path, mode); }

static inline int kernel_rename(const char *from, const char *to) {
  return kernel(renameat, AT_FDCWD, from, AT_FDCWD, to);
}

static inline bool kernel_has(const char *path) {
  struct stat status;
  return kernel_lstat(path, &status) == 0;
}
