"""A result as one file."""

import json
import pickle
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import gelato

TANK = {
    "action": "valve",
    "reward": "-abs(next(level) - 0.3)",
    "extends": "tiny-auto.toml",
    "progress": False,
}
ELSEWHERE = """
import pickle, gelato
saved, new = gelato.load("tank.gelato"), pickle.load(open("new.pickle", "rb"))
saved.export("export", candidate=saved.policy)
found = saved.predict(new), saved.score(new, error=True), saved.verdict, saved.explanation, saved.chosen
pickle.dump(found, open("found.pickle", "wb"))
"""


def contents(folder):
    return {file.name: file.read_bytes() for file in Path(folder).iterdir()}


def rewritten(source, change):
    """A copy of a saved result, each of whose members has passed through `change`."""
    with zipfile.ZipFile(source) as old, zipfile.ZipFile("changed.gelato", "w") as new:
        for name in old.namelist():
            new.writestr(*change(name, old.read(name)))
    return "changed.gelato"


def test_it_acts_scores_explains_and_exports_alike_with_no_cache_and_no_logs(tank, tmp_path_factory):
    tank.to_csv("logs.csv", index=False)
    result, new = gelato.fit("logs.csv", **TANK), tank[:200].assign(level=tank.level[:200] * 1.5)
    actions, scores = result.predict(new), result.score(new, error=True)
    verdict = [result.verdict, result.explanation, result.chosen]
    assert result.verdict == "better"
    exported = contents(result.export("export").parent)
    there = tmp_path_factory.mktemp("elsewhere")
    result.save(there / "tank.gelato")
    shutil.rmtree(".gelato")
    Path("logs.csv").unlink()

    (there / "new.pickle").write_bytes(pickle.dumps(new))
    subprocess.run([sys.executable, "-c", ELSEWHERE], cwd=there, check=True)
    found_actions, found_scores, *found_verdict = pickle.loads((there / "found.pickle").read_bytes())
    np.testing.assert_array_equal(found_actions, actions)
    assert found_verdict == verdict and contents(there / "export") == exported
    assert found_scores.keys() == scores.keys() - {"nearest"}
    for column in ("time", "error", "drift", "policy_valve"):
        np.testing.assert_array_equal(found_scores[column], scores[column])
    assert not (there / ".gelato").exists()


def test_its_penalty_is_the_guards_and_an_unproven_policy_stays_withheld(tank):
    result = gelato.fit(tank, **TANK)
    saved = gelato.load(result.save("clone.gelato", candidate="clone"))
    assert (saved.policy, saved.verdict, saved.chosen) == ("clone", "unproven", result.chosen)
    np.testing.assert_array_equal(saved.predict(tank), result.predict(tank, candidate="clone"))
    with pytest.raises(gelato.FailedError, match='`candidate="clone"` exports it'):
        saved.export("out")
    with pytest.raises(gelato.InvalidError, match="holds `clone`, not `bold`"):
        saved.export("out", candidate="bold")
    assert not Path("out").exists()

    saved.export("out", candidate="clone")
    far = tank.assign(level=tank.level * 3)
    inputs = {"observation": far[["level"]].to_numpy("float32"), "action": far[["valve"]].to_numpy("float32")}
    guarded = onnxruntime.InferenceSession("out/guard.onnx").run(None, inputs)[0].reshape(-1)
    np.testing.assert_allclose(saved.score(far)["penalty"], guarded, rtol=0.02, atol=0.02)
    assert guarded.max() > 1


def test_it_holds_no_logged_step_in_any_form_and_no_folder():
    rng = np.random.default_rng(0)
    logs = {"observations": rng.normal(size=(1500, 3)), "actions": rng.uniform(-1, 1, (1500, 2))}
    logs |= {"rewards": rng.normal(size=1500), "timeouts": np.arange(1500) % 50 == 49}
    result = gelato.fit(logs, extends="tiny.toml", until="policy", progress=False)
    held, model = result.save("all.gelato").read_bytes(), result.model()
    observations, actions = (model.transitions()[name] for name in ("observations", "actions"))
    codes = model.codes(observations, actions)
    stored = (result["embed"].path / "embed.safetensors").read_bytes()
    assert sum(code[:2].tobytes() in stored for code in codes) > 1000
    for rows in (observations, actions, codes, model.predict(observations, actions).next_observations):
        assert not any(row[:2].tobytes() in held for row in rows)
    assert str(Path.cwd()).encode() not in held

    rbf = gelato.fit(logs, extends="tiny.toml", until="policy", settings={"variance.method": "rbf"})
    with pytest.raises(gelato.InvalidError, match="centres can be logged states"):
        rbf.save("rbf.gelato")
    assert not Path("rbf.gelato").exists()


def test_a_damaged_foreign_or_newer_file_is_refused():
    whole = gelato.Pipeline("walk.toml", progress=False).run().save("walk.gelato").read_bytes()
    assert gelato.load("walk.gelato").verdict is None
    middle = whole.index(b"scoring/model.safetensors", whole.index(b"PK", 4)) + 500
    with zipfile.ZipFile("other.zip", "w") as other:
        other.writestr("data.pkl", "")
    for wrong, message in [
        (b"", "not a result that gelato saved"),
        (Path("other.zip").read_bytes(), "not a result that gelato saved"),
        (whole[: len(whole) // 2], "is damaged: it is not whole"),
        (whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :], "is damaged: `scoring/model"),
    ]:
        Path("wrong.gelato").write_bytes(wrong)
        with pytest.raises(gelato.InvalidError, match=message):
            gelato.load("wrong.gelato")

    def newer(name, data):
        return name, json.dumps({"format": 2}) if name == "gelato-result.json" else data

    def edited(name, data):
        return name, data + b" " if name == "export/policy.json" else data

    def escaping(name, data):
        if name == "gelato-result.json":
            return name, data.replace(b'"policy.onnx"', b'"../p"').replace(
                b"export/policy.onnx", b"export/../p"
            )
        return name.replace("export/policy.onnx", "export/../p"), data

    for change, message in [
        (newer, "has format 2"),
        (edited, "not as it was saved"),
        (escaping, "is no name"),
    ]:
        with pytest.raises(gelato.InvalidError, match=message):
            gelato.load(rewritten("walk.gelato", change))
    with pytest.raises(gelato.InvalidError, match="cannot read `absent`"):
        gelato.load("absent")


def test_a_policy_without_a_penalty_acts_and_says_that_it_cannot_score():
    result = gelato.Pipeline("walk.toml", {"policy.algorithm": "bc"}, progress=False).run(until="policy")
    saved = gelato.load(result.save("bc.gelato"))
    np.testing.assert_array_equal(saved.predict([0.1, 0.2]), result.predict([0.1, 0.2]))
    with pytest.raises(gelato.InvalidError, match="no guard to score with"):
        saved.score({"observations": np.zeros((3, 2)), "actions": np.zeros((3, 2))})
