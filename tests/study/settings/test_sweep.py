import re

import pytest

from tests.rig.notices import told


def names(planned, sweep, more=""):
    return planned(f"command: x\nprofilers: none\n{more}sweep: {sweep}").study.runs


def test_the_product_is_adjusted_by_exclude_and_include(planned):
    sweep = "{b: [1, 2], a: [x, y], exclude: [{b: 2, a: y}], include: [{b: 9, a: z}, {b: 3}, {b: 1, a: x}]}"
    assert names(planned, sweep) == [f"a-{a}_b-{b}_none" for b, a in ["1x", "1y", "2x", "9z", "3x", "3y"]]


def test_exclude_may_stand_at_the_top_and_match_a_number_spelt_another_way(planned):
    assert names(planned, "{lr: [1e-4, 1e-3]}", "exclude: {lr: 0.0001}\n") == ["lr-1e-3_none"]


def test_an_exclude_that_matches_nothing_is_a_warning(planned):
    plan = planned("command: x {{ v }}\nsweep: {v: [3.1], exclude: [{v: 3.10}]}")
    assert told(plan.warnings) == [("unused_exclude", {"where": "config.yaml:2", "entry": "{v:3.10}"})]


def test_repeats_go_round_the_sweep_and_keep_the_first_names(planned):
    plan = planned("command: x\nprofilers: none\nrepeats: 2\nsweep: {b: [1, 2]}")
    assert [run.name for run in plan.runs] == ["b-1_none", "b-2_none", "b-1_none_r2", "b-2_none_r2"]
    assert {run.record.point for run in plan.runs} == {"b-1", "b-2"}


def test_growing_or_reordering_a_sweep_keeps_names_and_captures(planned):
    def keys(sweep):
        return {run.name: run.record.fingerprint for run in planned(f"command: x {{{{ b }}}}\nsweep: {sweep}").runs}

    assert keys("{a: [1], b: [x y]}").items() < keys("{b: [z, x y], a: [0, 1]}").items()


def test_awkward_values_get_distinct_safe_names(planned):
    values = ["a b", "a/b", "a-b", "../..", "", "é", "x" * 300, "x" * 301, "$(a)"]
    found = names(planned, f"{{v: {values}}}")
    assert len(set(found)) == len(values)
    assert all(re.fullmatch(r"v-[\w.+-]{1,60}", name, re.ASCII) for name in found)


def test_a_mapping_gives_a_column_for_each_key(planned):
    plan = planned("command: x\ncompare_within: m\nsweep: {m: [{name: small, width: 08}]}")
    assert plan.runs[0].record.params == {"m.name": "small", "m.width": "08"}
    assert plan.runs[0].name.startswith("m-small_")
    assert plan.study.compare_within == ["m.name", "m.width"]


@pytest.mark.parametrize(("axis", "option"), [("gpus", "--gpus-per-node=2"), ("nodes", "--nodes=2")])
def test_sweeping_gpus_or_nodes_sets_the_resource(planned, axis, option):
    run = planned(
        f"command: x\nsamples_per_step: '{{{{ 8 * ranks }}}}'\nsweep: {{{axis}: [2]}}", f"resources.{axis}=1"
    ).runs[0]
    assert option in run.allocation.options
    assert run.record.samples_per_step == 16
