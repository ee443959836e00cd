/* Changes the folder `out`, which has old.txt and gone.txt, through functions that open files within the C library. */
#define _GNU_SOURCE
#include <assert.h>
#include <dirent.h>
#include <fcntl.h>
#include <glob.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
#include <utime.h>

int main(void) {
  FILE *file = fopen("out/old.txt", "a");
  printf("appends at %ld\n", ftell(file));
  assert(fputs("fopen\n", file) >= 0 && freopen("out/reopened.txt", "wx", file) && fputs("freopen\n", file) >= 0);
  assert(!fclose(file) && !remove("out/gone.txt") && !utime("out/old.txt", NULL) && tmpfile());

  char name[] = "out/fileXXXXXX", folder[] = "out/folderXXXXXX";
  assert(mkstemp(name) >= 0 && mkdtemp(folder) && !rename(folder, "out/folder") && !mkfifo("out/folder/pipe", 0600));
  assert(!syscall(SYS_renameat2, AT_FDCWD, name, AT_FDCWD, "out/renamed.txt", RENAME_NOREPLACE));
  assert(!renameat2(AT_FDCWD, "out/old.txt", AT_FDCWD, "out/reopened.txt", RENAME_EXCHANGE));

  posix_spawn_file_actions_t actions;
  pid_t child;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, 1, "out/spawned.txt", O_WRONLY | O_CREAT | O_EXCL, 0600);
  assert(!posix_spawnp(&child, "cat", &actions, NULL, (char *[]){"cat", "out/old.txt", NULL}, (char *[]){NULL}));
  wait(NULL);

  struct dirent **entries;
  for (int i = 0, count = scandir("out", &entries, NULL, alphasort); i < count; i++) puts(entries[i]->d_name);
  glob_t found;
  assert(!glob("out/*/p*", 0, NULL, &found));
  puts(found.gl_pathv[0]);
  fflush(stdout);

  clearenv();
  assert(!system("echo system >>out/old.txt"));
  execlp("tail", "tail", "out/old.txt", "out/reopened.txt", "out/spawned.txt", NULL);
  return 1;
}
