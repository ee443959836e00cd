"""`make SEED...` makes a random tree for each seed. `use SEED...` does random things in it, and prints them."""

import ctypes
import errno
import mmap
import os
import random
import shutil
import stat
import sys
import zlib

NAMES = "abcd"
OPERATIONS = 250
# Beyond the size that the sandbox copies whole.
LARGE = (17 << 20) + 1234
OFFSETS = (0, 3, 65530, 131072, LARGE - 1300, LARGE - 2, LARGE + 70000)
FLAGS = (os.O_CREAT, os.O_CREAT, os.O_EXCL, os.O_TRUNC, os.O_APPEND, os.O_NOFOLLOW)


def make(chance, folder, depth=0):
    os.mkdir(folder)
    for name in NAMES:
        path = f"{folder}/{name}"
        kind = chance.choice(["folder", "folder", "folder", "file", "file", "large", "link", "none"])
        if kind == "folder" and depth < 2:
            make(chance, path, depth + 1)
        elif kind == "link":
            os.symlink(link_text(chance), path)
        elif kind != "none":
            with open(path, "wb") as file:
                for offset in OFFSETS[:-1] if kind == "large" else [0]:
                    file.seek(offset)
                    file.write(chance.randbytes(2 if offset == LARGE - 2 else 40))


def link_text(chance):
    return "/".join(chance.choices(NAMES, k=chance.randint(1, 2)))


def content(fd):
    return [zlib.crc32(os.pread(fd, 70, offset)) for offset in OFFSETS], os.fstat(fd).st_size


def describe(status):
    return status.st_mode, status.st_size if stat.S_ISREG(status.st_mode) else None


class Operations:
    def __init__(self, chance):
        self.chance, self.top = chance, os.getcwd()

    def path(self):
        """No path leads out of the tree: `..` only follows a name, and links only lead down."""
        chance = self.chance
        parts, here = [], "."
        for _ in range(chance.choice([1, 1, 2, 2, 3])):
            if parts and not os.path.isdir(here) and chance.random() < 0.9:
                break
            parts += [chance.choice(NAMES)] + chance.choices([[], ["."], ["..", chance.choice(NAMES)]], [20, 1, 2])[0]
            here = "/".join(parts)
        return chance.choice(["", "", f"{self.top}/"]) + "/".join(parts) + chance.choices(["", "/"], [20, 1])[0]

    def opened(self, flags, use):
        fd = os.open(self.path(), flags, 0o644)
        try:
            return use(fd)
        finally:
            os.close(fd)

    def do_write(self):
        def use(fd):
            os.lseek(fd, self.chance.choice(OFFSETS), os.SEEK_SET)
            os.write(fd, self.chance.randbytes(20))
            return os.lseek(fd, 0, os.SEEK_CUR), os.lseek(fd, 0, os.SEEK_END), content(fd)

        flags = self.chance.choice([os.O_WRONLY, os.O_RDWR, os.O_RDWR])
        for flag in self.chance.sample(FLAGS, self.chance.randint(0, 2)):
            flags |= flag
        return self.opened(flags, use)

    def do_map(self):
        def use(fd):
            if not (size := os.fstat(fd).st_size):
                return None
            one, other = (self.chance.choice([at for at in OFFSETS if at < size]) for _ in range(2))
            with mmap.mmap(fd, 0) as memory:
                memory[one] = self.chance.randrange(256)
                os.pwrite(fd, b"?", other)
                seen = memory[other]
            return seen, content(fd)

        return self.opened(os.O_RDWR, use)

    def do_read(self):
        return self.opened(os.O_RDONLY, content)

    def do_truncate(self):
        return os.truncate(self.path(), self.chance.choice(OFFSETS))

    def do_stat(self):
        return describe(os.stat(self.path(), follow_symlinks=self.chance.random() < 0.5))

    def do_list(self):
        with os.scandir(self.path()) as entries:
            return sorted((one.name, one.is_dir(follow_symlinks=False), one.is_symlink()) for one in entries)

    def do_mkdir(self):
        return os.mkdir(self.path())

    def do_rmdir(self):
        return os.rmdir(self.path())

    def do_unlink(self):
        return os.unlink(self.path())

    def do_rename(self):
        # Where a closing slash is one of two mistakes, kernels differ in which they name.
        return os.rename(self.path().rstrip("/"), self.path().rstrip("/"))

    do_rename_too = do_rename

    def do_symlink(self):
        return os.symlink(link_text(self.chance), self.path())

    def do_link(self):
        return os.link(self.path(), self.path(), follow_symlinks=False)

    def do_readlink(self):
        return os.readlink(self.path())

    def do_chmod(self):
        path = self.path()
        modes = [0o755, 0o750, 0o555] if os.path.isdir(path) else [0o644, 0o444, 0o700]
        return os.chmod(path, self.chance.choice(modes))

    def do_utime(self):
        path = self.path()
        os.utime(path, (1000, self.chance.randrange(10**9)))
        return os.stat(path).st_mtime

    def do_access(self):
        return os.access(self.path(), self.chance.choice([os.F_OK, os.W_OK, os.X_OK]))

    def do_realpath(self):
        resolved = ctypes.create_string_buffer(4096)
        if not ctypes.CDLL(None, use_errno=True).realpath(self.path().encode(), resolved):
            raise OSError(ctypes.get_errno(), "")
        return os.path.relpath(resolved.value.decode(), self.top)

    def do_rmtree(self):
        path = self.path()
        if self.chance.random() < 0.4 and "." not in path.replace(self.top, ""):
            # What is left after an error depends on the order of a listing.
            for folder in [path, *(above for above, _, _ in os.walk(path))]:
                os.chmod(folder, 0o755)
            shutil.rmtree(path)

    def do_by_descriptor(self):
        def use(fd):
            name, other = self.chance.sample(NAMES, 2)
            action = self.chance.choice(["mkdir", "unlink", "rename", "stat"])
            if action == "rename":
                os.rename(name, other, src_dir_fd=fd, dst_dir_fd=fd)
            else:
                getattr(os, action)(name, dir_fd=fd)
            return sorted(os.listdir(fd)), describe(os.fstat(fd))

        return self.opened(os.O_RDONLY | os.O_DIRECTORY, use)

    def do_from_within(self):
        os.chdir(self.path())
        try:
            with open(self.chance.choice(NAMES), "ab") as file:
                file.write(b"+")
            return os.path.relpath(os.getcwd(), self.top), sorted(os.listdir()), sorted(os.listdir(".."))
        finally:
            os.chdir(self.top)


def use(seed):
    operations = Operations(random.Random(seed))
    choices = [name for name in dir(operations) if name.startswith("do_")]
    asked, choose_path = [], operations.path
    operations.path = lambda: asked.append(choose_path()) or asked[-1]
    for number in range(OPERATIONS):
        name = operations.chance.choice(choices)
        asked.clear()
        try:
            outcome = getattr(operations, name)()
        except OSError as error:
            outcome = errno.errorcode.get(error.errno, "refused")
        print(seed, number, name, [path.replace(operations.top, "TOP") for path in asked], outcome)
    for above, folders, files in sorted((above, folders, files) for above, folders, files in os.walk(".")):
        for path in sorted(f"{above}/{name}" for name in folders + files):
            status = os.lstat(path)
            if stat.S_ISREG(status.st_mode):
                with open(path, "rb") as file:
                    print(seed, path, content(file.fileno()))
            print(seed, path, describe(status))


def become_ordinary_user():
    """Root may write anywhere, so it gives up its capabilities."""
    header, nothing = (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
    assert ctypes.CDLL(None).capset(header, nothing) == 0


become_ordinary_user()
start = os.getcwd()
for seed in sys.argv[2:]:
    if sys.argv[1] == "make":
        make(random.Random(seed), f"{start}/{seed}")
    else:
        os.chdir(f"{start}/{seed}")
        use(seed)
