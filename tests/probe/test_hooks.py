"""Patches are made all or none, can be taken back, and never hand the program an error of ours."""

import io
import pickle
import sys
import types

import pytest

from profsweep.probe.hooks import BREAKS_GRAPH, TRACED, Hook, Hooks
from profsweep.probe.names import Field, MissingNameError, Name


@pytest.fixture
def library(monkeypatch):
    class Base:
        def double(self, number):
            return 2 * number

    module = types.ModuleType("library")
    module.__version__, module.Base, module.Child = "2.13.0+cpu", Base, type("Child", (Base,), {})
    module.divide = lambda one, other=1: one / other
    monkeypatch.setitem(sys.modules, "library", module)
    return module


@pytest.fixture
def lost():
    return []


@pytest.fixture
def hooks(lost):
    hooks = Hooks(lambda feature, error: lost.append((feature, type(error))))
    yield hooks
    hooks.remove()


def test_a_hook_runs_around_the_call_and_sees_its_outcome(library, hooks):
    seen = []

    def hook(call):
        seen.append(call.argument(1, "other"))
        yield
        seen.append(call.raised or call.result)

    hooks.feature("some").install(Hook("library:divide", hook))

    assert library.divide(6, other=3) == 2
    with pytest.raises(ZeroDivisionError):
        library.divide(6, 0)
    assert seen == [3, 2, 0, ZeroDivisionError]


def test_one_missing_name_installs_nothing_and_is_reported(library, hooks, lost):
    plain = library.divide

    hooks.feature("some").install(Hook("library:divide", print), Hook("library:Moved.double", print))

    assert (library.divide, lost) == (plain, [("some", MissingNameError)])


def test_a_patch_that_cannot_be_made_takes_back_those_before_it(library, hooks, lost):
    plain = library.divide

    hooks.feature("some").install(Hook("library:divide", print), Hook((int, "bit_length"), print))

    assert (library.divide, lost) == (plain, [("some", TypeError)])


def fails_before(call):
    call.set_argument(0, "one", 1000)
    raise KeyError


def fails_after(call):
    yield
    call.result = 1000
    raise KeyError


@pytest.mark.parametrize("hook", [fails_before, fails_after])
def test_a_hook_that_fails_leaves_the_call_as_it_was_and_takes_only_its_own_feature_along(library, hooks, lost, hook):
    calls, plain = [], library.Base.double
    hooks.feature("sound").install(Hook("library:divide", calls.append))
    hooks.feature("faulty").install(Hook("library:divide", hook), Hook("library:Base.double", calls.append))

    assert [library.divide(6, 3), library.divide(8, 2)] == [2, 4]
    assert (len(calls), library.Base.double, lost) == (2, plain, [("faulty", KeyError)])


def test_the_programs_own_error_survives_a_hook_that_fails_after_it(library, hooks):
    hooks.feature("faulty").install(Hook("library:divide", fails_after))

    with pytest.raises(ZeroDivisionError):
        library.divide(1, 0)


def test_every_patch_can_be_taken_back_in_any_order(library, hooks):
    before, calls = (dict(vars(library)), dict(vars(library.Child))), []
    first, second = hooks.feature("first"), hooks.feature("second")
    first.install(Hook("library:divide", lambda call: calls.append(1)), Hook((library.Child, "double"), print))
    second.install(Hook("library:divide", lambda call: calls.append(2)))

    first.remove()
    library.divide(1)
    second.remove()
    library.divide(1)

    assert calls == [2]
    assert (dict(vars(library)), dict(vars(library.Child))) == before


def test_a_hooked_built_in_is_still_one_function_that_binds_to_nothing_and_pickles(hooks):
    plain = io.open
    hooks.feature("some").install(Hook("io:open", lambda call: None, alias="builtins:open"))

    assert open is io.open is not plain
    assert type("Holder", (), {"opener": open})().opener is open
    assert pickle.loads(pickle.dumps(open)) is open


def test_a_method_that_is_a_built_in_function_is_still_given_its_object(library, hooks):
    library.Base.identity = id  # as pybind11's are, once they are read from their class
    hooks.feature("some").install(Hook("library:Base.identity", lambda call: None))

    assert (made := library.Base()).identity() == id(made)


def test_only_the_hooks_that_ask_for_it_run_while_the_compiler_traces(library, hooks):
    calls = []
    hooks.feature("early").install(Hook("library:divide", lambda call: calls.append("left out")))
    hooks.feature("early").install(Hook("library:divide", lambda call: calls.append("traced"), TRACED))
    hooks.expect_compiler(lambda: True, lambda function: lambda *args: calls.append("break") or function(*args))
    hooks.feature("late").install(Hook("library:divide", lambda call: calls.append("outside"), BREAKS_GRAPH))

    library.divide(1)

    assert calls == ["break", "outside", "traced", "break"]


def test_a_name_may_have_several_places_and_need_not_be_in_an_older_version(library, hooks, lost):
    assert Name("library:Newer.double", "library:Base.double").get() is library.Base.double
    hooks.feature("newer").install(Hook(Name("library:later", since="2.14"), print))
    hooks.feature("retired").install(Hook(Name("library:former", is_optional=True), print))
    hooks.feature("moved").install(Hook(Name("library:earlier", since="2.9"), print))

    assert lost == [("moved", MissingNameError)]


def test_a_field_that_has_moved_is_not_made_anew(library):
    with pytest.raises(MissingNameError, match=r"Base\._seed"):
        Field("_seed").change(library.Base(), 1)
