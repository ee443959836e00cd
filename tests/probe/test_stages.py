"""Each kind of run, with no framework and no real time."""

import sys
import threading

import pytest

from profsweep.probe import cycle, protocol
from tests.rig.fake_program import FakeProgram, Held

MS = 10**6


@pytest.fixture
def start(tmp_path, monkeypatch):
    return lambda *args, **options: FakeProgram(tmp_path, monkeypatch, *args, **options)


def test_a_fixed_window_has_its_steps_and_its_tracer_is_prepared_one_step_ahead(start):
    program = start("fixed", "skip=3 record=2")

    assert program.make_steps(99)
    assert program.record["steps"] == [[3, 0, 10 * MS], [4, 10 * MS, 20 * MS]]
    assert program.tracer.calls == [("prepare", 2), ("start", 3), ("stop", 5)]
    assert (program.record["state"], program.record["steps_seen"]) == (protocol.DONE, 5)


def test_with_nothing_to_skip_the_window_opens_as_the_first_step_begins(start):
    program = start("fixed", "skip=0 record=2")
    program.spend(5000)

    assert program.make_steps(99)
    assert program.record["steps"] == [[0, 0, 10 * MS], [1, 10 * MS, 20 * MS]]


def test_a_program_with_a_profiler_of_its_own_is_not_held(start):
    program = start("fixed", "skip=1 record=2 collect=*.json")

    assert not program.make_steps(9)
    assert program.steps == [1, 2]


def test_a_phase_interrupts_another_but_nothing_interrupts_validation(start):
    program = start("fixed", "skip=1 record=1")
    program.make_steps(1)
    for outer in ("forward", "validation"):
        program.events.enter(outer)
        program.spend(1)
        program.spend(2, "data")
        program.events.leave(outer)
    program.make_steps(1)

    phases = [(name, (end - begin) // MS) for name, begin, end in program.record["phases"] if end > begin]
    assert phases == [("forward", 1), ("data", 2), ("validation", 3)]


def test_another_thread_neither_begins_nor_ends_a_phase(start):
    program = start("fixed", "skip=1 record=1")
    program.make_steps(1)
    program.events.enter("validation")
    other = threading.Thread(target=lambda: (program.events.leave("validation"), program.spend(4, "checkpoint")))
    other.start()
    other.join()
    program.events.leave("validation")
    program.make_steps(1)

    assert (program.record["phases"], program.reported_ms) == ([["validation", 0, 4 * MS]], [10, 10])


def test_the_task_hears_of_every_step_without_its_pauses(start):
    program = start("fixed", "skip=3 record=1")
    for pause in ("", "validation", "checkpoint", "data"):
        program.spend(500 if pause else 0, pause)
        program.make_steps(1)

    assert program.reported_ms == [10, 10, 10, 510]


def test_the_window_waits_for_an_optimizer_that_has_not_had_its_turn(start):
    program = start("fixed", "skip=1 record=2")
    critic, generator = threading.Event(), threading.Event()
    for optimizer in (critic, generator):
        program.events.add_optimizer(optimizer)

    with pytest.raises(Held):
        for optimizer in [critic, critic, critic, generator] * 9:
            program.spend(10)
            program.events.cycle.note_use(optimizer)
            program.events.update(cycle.OPTIMIZER, id(optimizer))

    assert [(end - begin) // MS for _, begin, end in program.record["steps"]] == [40, 40]


def test_an_epoch_ends_only_on_the_word_of_the_framework_that_owns_it(start):
    program = start("epoch", "epoch=true")
    program.events.expect_training("lightning")
    program.make_steps(3)
    program.events.end_epoch("")
    program.make_steps(1)

    with pytest.raises(Held):
        program.events.end_epoch("lightning")
    assert program.steps == [0, 1, 2, 3]


def test_a_window_in_seconds_has_the_whole_steps_between_two_orders_and_holds_nobody(start):
    program = start("seconds", "duration=1")
    program.make_steps(4)
    program.order(protocol.OPEN)
    program.make_steps(5)
    program.order(protocol.CLOSE)

    assert not program.make_steps(5)
    assert (program.steps, program.record["state"]) == ([6, 7, 8, 9], protocol.DONE)


def test_a_step_that_outlasts_a_window_in_seconds_is_left_out(start):
    program = start("seconds", "duration=1")
    program.order(protocol.OPEN)
    program.make_steps(2)
    program.spend(9000)
    program.order(protocol.FINISH)

    assert (program.steps, program.record["state"]) == ([0, 1], protocol.DONE)


@pytest.mark.parametrize(("world", "is_held"), [(1, True), (2, False)])
def test_automatic_timing_ends_at_the_step_named_and_holds_only_a_single_rank(start, world, is_held):
    program = start("auto_timed", "auto", world=world)
    program.make_steps(4)
    program.order(f"{protocol.CLOSE} 6")

    assert (program.make_steps(9), program.steps) == (is_held, [1, 2, 3, 4, 5])


@pytest.mark.parametrize(
    ("heard_after", "prepared", "traced"), [(2, 5, [8, 9, 10]), (5, 6, [8, 9, 10]), (7, 8, [9, 10, 11])]
)
def test_an_automatic_trace_begins_where_it_is_told_or_as_soon_after_as_it_can(start, heard_after, prepared, traced):
    program = start("auto_traced", "auto")
    program.make_steps(heard_after)
    assert program.tracer.calls == []
    program.order(f"{protocol.OPEN} 8 3 3")

    assert (program.make_steps(99), program.steps) == (True, traced)
    assert program.tracer.calls[0] == ("prepare", prepared)


@pytest.mark.parametrize(("world", "kept"), [(1, [1, 2, 3]), (2, [1, 2])])
def test_the_last_step_before_the_time_limit_counts_unless_it_may_have_waited_for_another_rank(start, world, kept):
    program = start("fixed", "skip=1 record=99", world=world)
    program.make_steps(3)
    program.order(protocol.LAST)

    assert not program.make_steps(5)
    assert (program.steps, program.record["state"]) == (kept, protocol.CUT)


@pytest.mark.parametrize("during", ["a checkpoint", "a backward pass"])
def test_an_order_to_halt_waits_for(start, during):
    program, is_saving = start("fixed", "skip=1 record=99"), during == "a checkpoint"
    program.make_steps(3)
    program.events.begin_saving("file") if is_saving else program.events.postpone_updates()
    program.order(protocol.HALT)
    assert program.record["busy"] and "held" not in program.record

    with pytest.raises(Held):
        program.events.end_saving("file") if is_saving else program.events.catch_up(program.events.take_postponed())
    assert (program.steps, program.record["state"]) == ([1, 2], protocol.CUT)


def test_a_program_that_ends_keeps_its_steps_and_names_its_error(start, monkeypatch):
    program = start("fixed", "skip=1 record=99")
    program.make_steps(3)
    monkeypatch.setattr(sys, "last_value", KeyError(), raising=False)
    program.end()

    assert (program.steps, program.record["state"], program.record["exception"]) == ([1, 2], protocol.ENDED, "KeyError")


@pytest.mark.parametrize("method", ["prepare", "push", "stop"])
def test_a_tracer_that_fails_ends_the_run_and_raises_nothing_in_the_program(start, method):
    program = start("fixed", "skip=2 record=2")
    setattr(program.tracer, method, lambda *_: {}["lost"])

    assert program.make_steps(99)
    assert (program.record["state"], "KeyError" in program.record["error"]) == (protocol.FAILED, True)
