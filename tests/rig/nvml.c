/* A stand-in for libnvidia-ml.so.1, with NVML's own signatures: three GPUs that draw 100, 200 and 300 W. */
#include <stdio.h>
#include <time.h>
#include <unistd.h>

typedef struct { unsigned gpu, memory; } Rates;
typedef struct { unsigned long long total, free, used; } Memory;
typedef struct { unsigned version; unsigned long long total, reserved, free, used; } Memory2;
typedef struct { unsigned pid; unsigned long long memory; unsigned gpu_instance, compute_instance; } Process;
enum { SUCCESS, UNINITIALIZED, INVALID_ARGUMENT, NOT_SUPPORTED };

static int started, numbers[] = {0, 1, 2};

int nvmlInit_v2(void) { started = 1; return SUCCESS; }
int nvmlDeviceGetCount_v2(unsigned *count) { *count = 3; return started ? SUCCESS : UNINITIALIZED; }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, int **gpu) { *gpu = &numbers[index]; return SUCCESS; }
int nvmlDeviceGetUUID(int *gpu, char *text, unsigned size) { snprintf(text, size, "GPU-%d", *gpu); return SUCCESS; }
int nvmlDeviceGetName(int *gpu, char *text, unsigned size) { snprintf(text, size, "Stand-in"); return SUCCESS; }
int nvmlDeviceGetUtilizationRates(int *gpu, Rates *rates) { *rates = (Rates){80, 5}; return SUCCESS; }
int nvmlDeviceGetMemoryInfo(int *gpu, Memory *m) { *m = (Memory){16ULL << 30, 9ULL << 30, 7ULL << 30}; return SUCCESS; }
int nvmlDeviceGetPowerUsage(int *gpu, unsigned *milliwatts) { *milliwatts = 100000 * (*gpu + 1); return SUCCESS; }

/* The first version counts the driver's 1 GiB as used. */
int nvmlDeviceGetMemoryInfo_v2(int *gpu, Memory2 *m) {
    if (m->version != (sizeof(Memory2) | 2 << 24)) return INVALID_ARGUMENT;
    *m = (Memory2){m->version, 16ULL << 30, 1ULL << 30, 9ULL << 30, 6ULL << 30};
    return SUCCESS;
}

int nvmlDeviceGetTemperature(int *gpu, int sensor, unsigned *degrees) {
    *degrees = 60 + *gpu;
    return sensor == 0 ? SUCCESS : INVALID_ARGUMENT;
}

/* GPU 1 is only at its power cap, and GPU 2 is too hot. */
int nvmlDeviceGetCurrentClocksThrottleReasons(int *gpu, unsigned long long *reasons) {
    *reasons = *gpu == 2 ? 0x44 : 0x04;
    return SUCCESS;
}

/* The process that asks, and on GPU 2 also process 1. */
int nvmlDeviceGetComputeRunningProcesses_v3(int *gpu, unsigned *count, Process *processes) {
    processes[0] = (Process){getpid(), 1 << 30, 0, 0};
    processes[1] = (Process){1, 1 << 30, 0, 0};
    *count = *gpu == 2 ? 2 : 1;
    return SUCCESS;
}

/* GPU 2 is too old to count energy. */
int nvmlDeviceGetTotalEnergyConsumption(int *gpu, unsigned long long *millijoules) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    *millijoules = (now.tv_sec * 1000ULL + now.tv_nsec / 1000000) * 100 * (*gpu + 1);
    return *gpu == 2 ? NOT_SUPPORTED : SUCCESS;
}
