// The few calls of CUDA's driver that the tracer for ncu makes. It says when measuring starts and stops.
#include <stdio.h>

static void *current;
int cuCtxGetCurrent(void **context) { *context = current; return 0; }
int cuDevicePrimaryCtxRetain(void **context, int device) { *context = &current; return device; }
int cuCtxPushCurrent_v2(void *context) { current = context; return 0; }
int cuCtxPopCurrent_v2(void **context) { *context = current; current = 0; return 0; }
static int say(const char *word) { puts(word); fflush(stdout); return current ? 0 : 201; }
int cuProfilerStart(void) { return say("measuring starts"); }
int cuProfilerStop(void) { return say("measuring stops"); }
