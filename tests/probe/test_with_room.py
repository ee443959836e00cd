import resource

from profsweep.probe.frameworks.common import with_room


def faults_of_calls_at(depth):
    if depth:
        return faults_of_calls_at(depth - 1)
    before = resource.getrusage(resource.RUSAGE_THREAD).ru_minflt
    for _ in range(500):
        (lambda: None)()
    return resource.getrusage(resource.RUSAGE_THREAD).ru_minflt - before


def test_with_room_no_depth_of_the_stack_maps_memory_at_each_call():
    assert max(with_room(faults_of_calls_at, depth) for depth in range(600)) < 100
