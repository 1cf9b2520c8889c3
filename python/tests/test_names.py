"""Whatever has names is read by them, and text is given and taken as words."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import gelato

QUICK = {"extends": "tiny.toml", "until": "policy", "progress": False}


@pytest.fixture
def customers():
    """Monthly rows of customers, of whom a tenth leave each month. Only businesses pay more for gold."""
    rng, rows = np.random.default_rng(0), []
    for customer in range(200):
        segment = rng.choice(["business", "family", "student"])
        for _ in range(12):
            plan, left = rng.choice(["basic", "gold"]), rng.random() < 0.1
            revenue = 2.0 if (plan == "gold") == (segment == "business") else 1.0
            rows.append((customer, segment, round(rng.normal(), 3), plan, revenue, left))
            if left:
                break
    return pd.DataFrame(rows, columns=["customer", "segment", "usage", "plan", "revenue", "left"])


def fit(customers, **given):
    named = {"action": "plan", "reward": "revenue", "episode": "customer", "terminal": "left"}
    return gelato.fit(customers, **named, **QUICK | given)


def test_a_row_is_read_by_name_in_any_order(tank):
    logs = tank.assign(heat=np.cos(np.arange(len(tank)) / 7) * 50, pump=tank.valve[::-1].to_numpy() * 9)
    result = gelato.fit(logs, action=["valve", "pump"], reward="-abs(level)", **QUICK)
    model, shuffled = result.model(), logs[logs.columns[::-1]]
    action, step = result.predict(logs)[7], model.predict(logs, logs).next_observations[7:8]
    for row in (shuffled.iloc[7], shuffled.set_index("time").iloc[7], list(shuffled.itertuples())[7]):
        np.testing.assert_allclose(result.predict(row), action, atol=1e-5, strict=True)
        np.testing.assert_allclose(model.predict(row, row).next_observations, step, atol=1e-4)
        assert result.score(row)["penalty"] == pytest.approx(result.score(logs)["penalty"][7:8], abs=1e-2)
    np.testing.assert_allclose(result.predict(shuffled.iloc[7].to_dict())[0], action, atol=1e-5)
    assert list(model.env().in_units(pd.Series({"pump": 3.0, "valve": 0.5}))) == [0.5, 3.0]

    for wrong, message in [
        (shuffled.iloc[7].drop("heat"), "no column `heat`"),
        (logs.valve, "no column `level`"),
        (np.ma.masked_equal([0.1, -999], -999), "not finite"),
        ({"level": "high", "heat": 1}, "`level` does not hold numbers"),
    ]:
        with pytest.raises(gelato.InvalidError, match=message):
            result.predict(wrong)


def test_a_column_is_read_by_its_name(tank):
    result = gelato.fit(tank, action="valve", reward="-abs(level)", **QUICK)
    labelled = tank.level.set_axis([f"row {i}" for i in tank.index])
    for column in (tank.level, labelled, tank.level.rename(None), pl.from_pandas(tank)["level"]):
        np.testing.assert_array_equal(result.predict(column), result.predict(tank))
    with pytest.raises(gelato.InvalidError, match="no column `level`"):
        result.predict(tank.valve)


def test_words_go_in_and_come_out(customers):
    trained = {"policy.steps": 1000, "model.steps": 1500, "model.learning_rate": 0.01, "policy.lambda": 0}
    result = fit(customers, settings=trained, limits="usage <= 99")
    model, plans = result.model(), result.predict(customers)
    assert model.obs_columns == ["segment=business", "segment=family", "segment=student", "usage"]
    assert model.action_labels == {"plan": ["basic", "gold"]}
    assert (plans[:, 0] == np.where(customers.segment == "business", "gold", "basic")).mean() > 0.9
    assert model.predict(customers, plans).rewards.mean() > 1.8
    assert list(result.score(customers)["policy_plan"]) == list(plans[:, 0])

    coded = pd.get_dummies(customers, columns=["segment"], prefix_sep="=")
    for form in (
        customers.astype({"segment": "category"}),
        customers.assign(segment=" " + customers.segment.str.upper()),
        pl.from_pandas(customers).cast({"segment": pl.Categorical}),
        customers.to_dict("list"),
        coded,
        coded[model.obs_columns].to_numpy(float),
    ):
        np.testing.assert_array_equal(result.predict(form), plans)
    assert list(result.predict(customers.iloc[3])) == list(plans[3])
    families = customers[customers.segment == "family"]
    assert list(result.score(families)["policy_plan"]) == list(plans[families.index, 0])
    np.testing.assert_array_equal(
        model.predict(customers, customers).rewards,
        model.predict(customers, (customers.plan == "gold").to_numpy(float)).rewards,
    )
    for call in (result.predict, result.score):
        with pytest.raises(gelato.Error, match="pensioner"):
            call(customers.assign(segment="pensioner"))


def test_switches_and_numbered_categories_are_read_as_the_logs_were(tank):
    rng = np.random.default_rng(0)
    logs = tank.assign(pump=rng.choice(["On", "off"], len(tank)), gear=rng.choice([1, 2, 10], len(tank)))
    named = {"obs": ["level", "pump"], "action": "gear", "categories": ["gear"], "reward": "-abs(level)"}
    model = gelato.fit(logs, **named, **QUICK | {"until": "penalty"}).model()
    assert model.action_labels == {"gear": ["1", "10", "2"]}
    expected = model.codes(
        np.c_[logs.level, logs.pump == "On"], logs.gear.map({1: 0, 10: 1, 2: 2}).to_numpy()
    )
    for form in (logs, logs.astype({"gear": float}), logs.astype(str)):
        np.testing.assert_array_equal(model.codes(form, form), expected)
    env = model.env()
    env.reset(seed=0)
    with pytest.raises(gelato.InvalidError, match="`gear` has no choice 10"):
        env.step(10)


def test_past_words_are_read_too(customers):
    result = fit(customers, history=1)
    now = {"segment": "family", "usage": 0.5}
    past = {"segment[t-1]": "family", "usage[t-1]": 0.2, "plan[t-1]": "gold"}
    numbers, model = [0, 1, 0, 0.5, 0, 1, 0, 0.2, 1], result.model()
    np.testing.assert_array_equal(model.codes(now | past, ["basic"]), model.codes(numbers, [0]))


def test_episodes_in_the_model_end_as_often_as_the_logged_ones(customers):
    model = fit(customers, until="penalty", settings={"model.steps": 1500}).model()
    logged = customers.left.mean()
    assert model.end_probabilities(customers, customers).mean() == pytest.approx(logged, abs=0.04)
    env, ends = model.env(starts="anywhere"), []
    for seed in range(600):
        env.reset(seed=seed)
        ends.append(env.step(seed % 2)[2])
    assert np.mean(ends) == pytest.approx(logged, abs=0.05)
    for seed in np.flatnonzero(ends):
        env.reset(seed=int(seed))
        assert env.step(seed % 2)[2]
