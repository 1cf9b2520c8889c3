use super::*;
use crate::Dataset;
use anyhow::Result;
use gelato_base::arrays::Matrix;
use gelato_logs::{ActionCoding, Bounds, ColumnNames, Ending, Logs};

/// Four steps of `temp` and the exogenous `set`, under the amounts `heat` and `cool` and the switch `fan`.
fn bound(reward: Option<&str>, limits: &[&str], derived: &[(&str, &str)]) -> Result<Dataset> {
    let observations = Matrix::from_rows(2, [[20.0, 21.0], [22.0, 21.0], [25.0, 21.0], [23.0, 24.0]]);
    let actions =
        Matrix::from_rows(3, [[50.1, 0.0, 1.0], [55.1, 0.0, 1.0], [0.0, 9.0, 0.0], [3.0, 9.0, 0.0]]);
    let bounds = Bounds { low: vec![0.0; 3], high: vec![100.0, 100.0, 1.0] };
    let coding = ActionCoding::Mixed { bounds, levels: vec![vec![], vec![], vec![0.0, 1.0]] };
    let mut data = Dataset::new(
        Logs::new(observations, actions, vec![0.0; 4], vec![Ending::Continues; 4]),
        coding,
        None,
    )?;
    data.about.exogenous = vec![1];
    let owned = |names: &[&str]| names.iter().map(|&name| name.to_owned()).collect::<Vec<_>>();
    let names =
        ColumnNames { observations: owned(&["temp", "set"]), actions: owned(&["heat", "cool", "fan"]) };
    let derived = &derived.iter().map(|&(name, text)| (name.to_owned(), text.to_owned())).collect();
    let goal = GoalText { reward, limits: &owned(limits), derived }.bind(&data, &names)?;
    data.with_goal(goal, None)
}

#[test]
fn derived_observations_and_the_reward_are_computed_along_an_episode() {
    let derived = [("area", "sum(error, 4)"), ("error", "temp - Set")];
    let data = bound(Some("-abs(next(error)) - abs(cool - prev(cool))"), &[], &derived).unwrap();
    // The error, its sum, and the previous `cool`. The last row has no next error, so it is no step.
    let expected = [[20.0, 21.0, -1.0, -1.0, 0.0], [22.0, 21.0, 1.0, 0.0, 0.0], [25.0, 21.0, 4.0, 4.0, 0.0]];
    assert_eq!(data.logs.observations, Matrix::from_rows(5, expected));
    assert_eq!(data.logs.successor(2).unwrap(), [23.0, 24.0, -1.0, 3.0, 9.0]);
    assert_eq!(data.logs.rewards[..], [-1.0, -4.0, -10.0]);
    assert_eq!((data.modelled().obs_dim(), data.modelled().logs.steps()), (2, 4));
    assert_eq!(
        data.layout().next(&expected[2], &[0.0, 9.0, 0.0], &[23.0, 24.0]),
        data.logs.successor(2).unwrap()
    );
}

#[test]
fn each_limit_is_built_in_or_trained_for_and_counted_in_the_logs() {
    let cases = [
        ("temp <= 24", false, 1.0 / 3.0),
        ("21 <= temp < 25", false, 1.0 / 3.0),
        // From 50.1 to 55.1 is a little over 5 in 32 bits.
        ("abs(heat - prev(heat)) <= 5", true, 0.25),
        ("heat * cool <= 0", true, 0.25),
        ("min(fan, cool) == 0", true, 0.0),
        ("2 * (set - 20) + 50 >= heat", true, 0.25),
        ("heat + cool <= 52", false, 0.25),
        ("not (heat > 52 or cool > 9)", true, 0.25),
        ("fan != 1 or 50 <= heat <= 52", false, 0.25),
        ("fan == 1 or heat <= 0", false, 0.25),
        ("heat <= 60 and temp >= 23", false, 1.0 / 3.0),
    ];
    for (limit, built_in, rate) in cases {
        let logged = bound(None, &[limit], &[]).unwrap().logged_limits().remove(0);
        assert_eq!((logged.built_in, logged.logged_violation_rate), (built_in, rate), "{limit}");
    }
}

#[test]
fn windows_are_those_of_the_limits() {
    let limits = ["abs(prev(heat) - heat) / 2 <= 5", "-cool >= -30", "cool * heat <= 0"];
    let controls = bound(None, &limits, &[]).unwrap().goal.controls.unwrap();
    let windows = |heat| {
        controls.windows(&controls.coding.actuators(), 0.0f32, &|col| [20.0, 21.0, heat][col]).0.concat()
    };
    for (heat, expected) in
        [(4.0, [0.0, 14.0, 0.0, 30.0, 0.0, 1.0]), (95.0, [85.0, 100.0, 0.0, 0.0, 0.0, 1.0])]
    {
        assert!(windows(heat).iter().zip(expected).all(|(own, edge)| (own - edge).abs() < 1e-3), "{heat}");
    }
}

#[test]
fn a_fault_in_a_goal_is_named_with_its_place() {
    let fault = |limits: &[&str], derived: &[(&str, &str)]| {
        format!("{:#}", bound(None, limits, derived).err().unwrap())
    };
    for (message, expected) in [
        (fault(&["tmep <= 80"], &[]), "in the limit `tmep <= 80`: `tmep` is neither"),
        (fault(&["temp - 80"], &[]), "compares two values"),
        (fault(&["set <= 80"], &[]), "nothing that the policy can move"),
        (fault(&["next(heat) <= 5"], &[]), "`heat` is an action"),
        (fault(&["heat >= 200"], &[]), "leaves no action from 0 to 100"),
        (fault(&["heat <= 1 / (temp - 22)"], &[]), "not a finite number on step 1"),
        (fault(&["0.2 <= fan <= 0.8"], &[]), "leaves no action from 0 to 1"),
        (fault(&["heat >= 1", "heat * cool <= 0"], &[]), "must be able to be 0"),
        (fault(&[], &[("a", "b"), ("b", "a + 1")]), "`a` is defined by itself"),
        (fault(&[], &[("a", "heat")]), "in `derived.a`: the policy sees it before it acts"),
        (fault(&[], &[("a", "2 * sum(temp)")]), "only be the whole"),
        (fault(&[], &[("a", "sum(temp, -1)")]), "a number above 0"),
        (fault(&[], &[("a", "1 / (temp - 22)")]), "`derived.a`, on step 1"),
        (fault(&[], &[("Temp", "1")]), "already a column"),
    ] {
        assert!(message.contains(expected), "{message}");
    }
}
