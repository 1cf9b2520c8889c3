"""The copy that `fit` makes of a frame goes with the results that rest on it."""

import json
import os
import subprocess
from pathlib import Path

import pytest

import gelato

QUICK = {"action": "valve", "reward": "-abs(level)", "extends": "tiny.toml", "until": "model"}


def gc(*flags):
    printed = subprocess.run(["gelato", "cache", "gc", "--json", *flags], check=True, capture_output=True)
    return sorted(own["kind"] for own in json.loads(printed.stdout)["removed"])


def copies():
    return len(list(Path(".gelato/fits").glob("*/data.*")))


def test_a_copy_goes_with_its_last_result(tank):
    old, new = gelato.fit(tank[:900], **QUICK), gelato.fit(tank, **QUICK)
    assert (gc("--older-than", "1d"), copies()) == ([], 2)
    os.utime(old["dataset"].path.parent, (0, 0))
    assert (gc("--older-than", "1d"), copies()) == (["dataset"], 2)
    os.utime(old["model"].path.parent, (0, 0))
    assert (gc("--older-than", "1d", "-n"), copies()) == (["logs", "model"], 2)
    assert (gc("--older-than", "1d"), copies()) == (["logs", "model"], 1)
    assert not old.file.exists() and gelato.Pipeline(new.file).plan()["model"].state == "cached"

    assert gc("--keep", str(new.file)) == []
    assert gc("--max-size", "0") == ["dataset", "logs", "model"]
    assert not list(Path(".gelato/fits").iterdir())


def test_the_copy_of_a_fit_that_failed_goes_unless_one_is_under_way(tank):
    with pytest.raises(gelato.InvalidError):
        gelato.fit(tank, **QUICK | {"action": None})
    under_way = gelato._native.FitFiles(Path(".gelato"))
    under_way.store("data.npz", b"arrays")
    assert (gc("--max-size", "0"), copies()) == ([], 2)
    under_way.close()
    assert (gc("--max-size", "0"), copies()) == (["logs", "logs"], 0)


def test_a_copy_that_a_new_fit_has_taken_up_outlives_its_results(tank):
    gelato.fit(tank, **QUICK)
    [copy] = Path(".gelato/fits").glob("*/data.parquet")
    under_way = gelato._native.FitFiles(Path(".gelato"))
    under_way.store(copy.name, copy.read_bytes())
    assert (gc("--max-size", "0"), copies()) == (["dataset", "model"], 1)
