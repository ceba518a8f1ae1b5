"""The plan as TypeScript writes it."""

import json
import re
from dataclasses import fields
from unittest.mock import Mock

import pytest
from plans import NUMERICS, REF, ROOT, run_task, write_plan, write_shard

from yardstick.errors import InputError
from yardstick.plan import FORMAT, Plan, Recipe, snake_case
from yardstick.supervise.child import child_environment
from yardstick.supervise.preflight import Checked, check_inputs


def check(path):
    plan = Plan(path)
    check_inputs(plan, plan.tasks, Checked(plan.folder))


def test_the_recipe_has_the_schemas_settings_and_types():
    schema = json.loads((ROOT.parent / "study.schema.json").read_text())["definitions"]["recipe"]
    types = {int: "integer", float: "number", str: "string", bool: "boolean", tuple[float, float]: "array"}
    types[str | None] = "string"
    declared = {snake_case(key): setting["type"] for key, setting in schema["properties"].items()}
    assert {each.name: types[each.type] for each in fields(Recipe)} == declared


def test_the_versions_are_typescripts():
    source = (ROOT.parent / "src/core/plan.ts").read_text()
    files = (path for path in ROOT.parent.glob("src/workloads/**/*.ts") if path.parent.name != "testing")
    workloads = "".join(path.read_text() for path in files)
    numerics = re.findall(r'name: "(\w+)",\s+description: .*\s+numerics: (\d+)', workloads)
    assert {name: int(version) for name, version in numerics} == NUMERICS
    assert f"const FORMAT = {FORMAT};" in source


@pytest.mark.parametrize("path", sorted(ROOT.parent.glob("data/*/plan.json")), ids=lambda p: p.parent.name)
def test_recorded_plans_are_read(path):
    plan = Plan(path)
    readers = {"run": plan.run, "probe": plan.probe, "command": plan.command}
    assert [(readers[t["kind"]](t), plan.corpus(t)) for t in plan.tasks if t["kind"] in readers]


@pytest.mark.parametrize(
    ("task", "settings", "unknown"),
    [
        (run_task("a", dropout=0.1), {}, "key 'dropout'"),
        (run_task("a") | {"loraRank": 8}, {}, "key 'loraRank'"),
        (run_task("a", REF | {"eps": 1}), {}, "key 'eps'"),
        (run_task("a", {"kind": "magic"}), {}, "kind 'magic'"),
        (run_task("a") | {"kind": "distil"}, {}, "kind 'distil'"),
        (run_task("a"), {"parallel": "ddp"}, "key 'parallel'"),
    ],
)
def test_what_is_unknown_is_refused(task, settings, unknown, tmp_path):
    with pytest.raises(InputError, match=f"plan.json has .*{unknown}, which this version does not know"):
        check(write_plan(tmp_path, [task], **settings))


def test_each_corpus_is_checked_against_its_own_runs(tmp_path):
    shard = write_shard(tmp_path / "own.bin", [300] * 40)
    corpora = {"own": {"vocab": 301, "train": [shard], "val": shard}}
    long = run_task("long", context=64)
    check(write_plan(tmp_path, [long, run_task("a") | {"corpus": "own"}], corpora=corpora))
    with pytest.raises(InputError, match=r"own\.bin has 40 tokens"):
        check(write_plan(tmp_path, [long | {"corpus": "own"}], corpora=corpora))


def test_a_launch_checks_each_shard_once_unless_it_changes(tmp_path, monkeypatch):
    plan, spy = Plan(write_plan(tmp_path, [run_task("a")])), Mock()
    monkeypatch.setattr("yardstick.workloads.pretraining.preflight.check_shard", spy)

    def checks(launch):
        monkeypatch.setenv("YARDSTICK_LAUNCH", launch)
        spy.reset_mock()
        check_inputs(plan, plan.tasks, checked := Checked(tmp_path))
        checked.save({"devices": []})
        return len(spy.mock_calls), checked.machine

    assert [checks("a"), checks("a"), checks("b")] == [(2, None), (0, {"devices": []}), (2, None)]
    write_shard(tmp_path / "val.bin", [1] * 99)
    assert checks("b")[0] == 1


def test_a_worker_gets_no_secret(monkeypatch):
    secrets = ("HF_TOKEN", "WANDB_API_KEY", "AWS_SECRET_ACCESS_KEY", "db_password")
    for name in (*secrets, "TOKENIZERS_PARALLELISM"):
        monkeypatch.setenv(name, "long-enough")
    monkeypatch.setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")
    assert not set(secrets) & set(child_environment())
    assert {"TOKENIZERS_PARALLELISM", "HF_HUB_DISABLE_IMPLICIT_TOKEN"} <= set(child_environment())
