/* Gives each Python of a watched job the probe. So the job's scripts never see, or lose, an entry of ours in
 * PYTHONPATH: they may test it, extend it or replace it as they always do. This library does nothing else.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

extern void Py_Initialize(void) __attribute__((weak, visibility("default")));

/* The probe takes its folder out again. */
__attribute__((constructor)) static void put_probe_on_path(void) {
  const char *probe = getenv("PROFSWEEP_WATCH_PROBE"), *given = getenv("PYTHONPATH");
  if (!Py_Initialize || !probe || (given && strstr(given, probe))) return;
  char path[strlen(probe) + strlen(given ?: "") + 2];
  sprintf(path, given && *given ? "%s:%s" : "%s", probe, given);
  setenv("PYTHONPATH", path, 1);
}
