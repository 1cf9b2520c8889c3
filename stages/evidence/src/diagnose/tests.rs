//! The diagnosis of plants whose answers are known.

use super::*;
use gelato_base::arrays::Matrix;
use gelato_base::monitor::Silent;
use gelato_base::sampling::Seed;
use gelato_control::Layout;
use gelato_control::exogenous::{Sign, find_exogenous};
use gelato_logs::{ActionCoding, Bounds, ColumnNames, Logs};

/// A heater of the first order under a PI controller, whose valve goes from 0 to 100. It is logged as `temp`,
/// `setpoint` and `weather`, once a minute.
#[derive(Clone, Copy)]
struct Heater {
    steps: usize,
    dead_time: usize,
    gain: f32,
    /// The deviation of the noise that is added to the controller's output.
    dither: f32,
    sensor_noise: f32,
    /// The deviation of a slow load that is not logged.
    hidden_load: f32,
    /// Whether the valve is a switch under a thermostat, and the share of steps on which that is overruled.
    switched: Option<f32>,
    history: usize,
}

const HEATER: Heater = Heater {
    steps: 4000,
    dead_time: 0,
    gain: 3.0,
    dither: 5.0,
    sensor_noise: 0.02,
    hidden_load: 0.0,
    switched: None,
    history: 0,
};

impl Heater {
    fn logs(self) -> Logs {
        let mut noise = Seed::new(1).stream("heater", 0);
        let (mut temp, mut setpoint, mut weather, mut load, mut integral) = (40.0, 40.0, 0.0, 0.0, 50.0f32);
        let (mut readings, mut valves) = (Vec::new(), Vec::<f32>::new());
        for step in 0..self.steps {
            if noise.below(120) == 0 {
                setpoint = 40.0 + noise.uniform(12.0);
            }
            let reading = temp + self.sensor_noise * noise.normal();
            readings.push([reading, setpoint, weather]);
            let error = setpoint - reading;
            integral = (integral + 0.2 * error).clamp(0.0, 100.0);
            valves.push(match self.switched {
                None => (integral + self.gain * error + self.dither * noise.normal()).clamp(0.0, 100.0),
                Some(overruled) => {
                    let is_on = error > if valves.last() == Some(&1.0) { -2.0 } else { 2.0 };
                    f32::from(is_on != (noise.uniform(0.5) + 0.5 < overruled))
                }
            });
            let acting = valves[step.saturating_sub(self.dead_time)]
                * if self.switched.is_some() { 100.0 } else { 1.0 };
            temp += 0.05 * (20.0 + 0.4 * acting + weather + load - temp) + 0.02 * noise.normal();
            weather += -0.01 * weather + 0.3 * noise.normal();
            load += -0.02 * load + 0.2 * self.hidden_load * noise.normal();
        }
        valves.pop();
        let rewards = vec![0.0; valves.len()];
        Logs::episode(&Matrix::from_rows(3, readings), Matrix::new(valves, 1), rewards, false)
    }

    fn diagnose(self) -> Diagnosis {
        let bounds = Bounds { low: vec![0.0], high: vec![100.0] };
        let logs = Layout::new(3, self.history, bounds.clone()).apply(&self.logs());
        let coding =
            if self.switched.is_some() { ActionCoding::OneHot(2) } else { ActionCoding::Box(bounds) };
        let mut data = Dataset::new(logs, coding, None).unwrap();
        data.about.history = self.history;
        let observations = ["temp", "setpoint", "weather"].map(String::from).to_vec();
        let names = ColumnNames { observations, actions: vec!["valve".to_owned()] };
        diagnose(
            &data,
            &Schema { time_unit: Some(60.0), ..Schema::new(&data, Some(names), Some(1.0)) },
            &Silent,
        )
        .unwrap()
    }
}

/// Diagnoses one episode of numbered columns, given each step's observation and action.
fn of_arrays(steps: usize, step: impl FnMut(usize) -> (Vec<f32>, Vec<f32>)) -> Diagnosis {
    let (observations, actions): (Vec<_>, Vec<_>) = (0..=steps).map(step).unzip();
    let (observations, actions) = (
        Matrix::from_rows(observations[0].len(), &observations),
        Matrix::from_rows(actions[0].len(), &actions[..steps]),
    );
    let coding = ActionCoding::Box(Bounds::of(&actions));
    let data =
        Dataset::new(Logs::episode(&observations, actions, vec![0.0; steps], false), coding, None).unwrap();
    diagnose(&data, &Schema::new(&data, None, None), &Silent).unwrap()
}

fn remembered(found: &Diagnosis) -> Vec<&str> {
    found.hidden_state.as_ref().unwrap().iter().map(|memory| &memory.observation[..]).collect()
}

#[test]
fn the_dither_on_a_pi_controller_is_measured() {
    for dither in [2.0, 8.0] {
        let found = Heater { dither, ..HEATER }.diagnose();
        let valve = &found.actions[0];
        assert!((valve.deviation / f64::from(dither) - 1.0).abs() < 0.15, "{dither}: {valve:?}");
        assert_eq!((valve.share, valve.variation), (valve.deviation / 100.0, Variation::Enough));
        assert!(found.advice.step_tests.is_empty());
    }
}

#[test]
fn a_pi_controller_that_saturates_does_not_pass_for_excitation() {
    let heater = Heater { gain: 30.0, dither: 0.0, sensor_noise: 0.3, ..HEATER };
    let saturated =
        heater.logs().actions.values().iter().filter(|&&valve| valve == 0.0 || valve == 100.0).count();
    assert!(saturated > 100, "{saturated}");
    let found = heater.diagnose();
    assert_eq!(found.actions[0].variation, Variation::Determined, "{found:?}");
    assert!(found.dead_times.is_empty());
    let test = &found.advice.step_tests[0];
    assert_eq!((test.size, test.hold_seconds), (Some(10.0), Some(60.0 * test.hold_steps as f64)));
    // The plant's time constant is 20 steps.
    assert!((15..=25).contains(&test.hold_steps), "{test:?}");
}

#[test]
fn the_time_constant_is_found_under_feedback_and_sensor_noise() {
    let exact = -1.0 / 0.95f64.ln();
    for (dither, sensor_noise) in [(5.0, 0.0), (5.0, 0.3), (0.0, 0.02)] {
        let logs = Heater { dither, sensor_noise, ..HEATER }.logs();
        let found = time_constant::time_constant(&Series::new(&logs, 3), 0, &[1, 2]).unwrap();
        assert!((found / exact - 1.0).abs() < 0.15, "{dither}, {sensor_noise}: {found}");
    }
}

#[test]
fn a_thermostat_is_determined_but_for_the_steps_on_which_it_is_overruled() {
    let left_alone = Heater { switched: Some(0.0), ..HEATER }.diagnose();
    assert_eq!(left_alone.actions[0].variation, Variation::Determined, "{left_alone:?}");
    let overruled = Heater { switched: Some(0.1), ..HEATER }.diagnose();
    // The overruled steps also blur the fit of the thermostat a little.
    assert!((0.09..0.16).contains(&overruled.actions[0].share), "{overruled:?}");
    assert_eq!(overruled.dead_times[0].steps, 0);
}

#[test]
fn dead_time_is_found_under_feedback_and_history_cures_it() {
    for dead_time in [0, 1, 3, 9] {
        let found = Heater { dead_time, ..HEATER }.diagnose();
        let [pair] = &found.dead_times[..] else { panic!("{found:?}") };
        assert_eq!((&pair.observation[..], pair.steps, pair.rises), ("temp", dead_time, true));
        assert_eq!(pair.seconds, Some(60.0 * dead_time as f64));
        assert_eq!(found.advice.history, (dead_time > 0).then_some(dead_time), "{found:?}");
    }
    let cured = Heater { dead_time: 3, history: 3, ..HEATER }.diagnose();
    assert_eq!((remembered(&cured), cured.advice.history), (vec![], None));
}

#[test]
fn a_load_that_is_not_logged_is_hidden_state_and_slight_sensor_noise_is_not() {
    // The controller's answers to a very noisy sensor do mislead a model of one step.
    assert!(Heater { sensor_noise: 1.0, ..HEATER }.diagnose().advice.history.is_some());
    for (dither, sensor_noise) in [(0.5, 0.0), (5.0, 0.0), (5.0, 0.1)] {
        let found = Heater { dither, sensor_noise, ..HEATER }.diagnose();
        assert!(remembered(&found).is_empty(), "{dither}, {sensor_noise}: {found:?}");
    }
    for dither in [0.5, 5.0] {
        let found = Heater { dither, hidden_load: 3.0, ..HEATER }.diagnose();
        assert_eq!(remembered(&found), ["temp"], "{dither}");
        assert!(found.advice.history.is_some());
    }
}

#[test]
fn a_pendulum_has_hidden_state_only_without_its_speed() {
    for (seen, hidden) in [(2, vec![]), (1, vec!["obs_0"])] {
        let (mut noise, mut angle, mut speed) = (Seed::new(2).stream("pendulum", 0), 0.0f32, 0.0);
        let found = of_arrays(3000, |_| {
            let (observation, torque) = ([angle, speed][..seen].to_vec(), noise.uniform(3.0) - 0.5 * angle);
            speed += 0.2 * (torque - 2.0 * angle.sin() - 0.1 * speed);
            angle += 0.2 * speed;
            (observation, vec![torque])
        });
        assert_eq!(remembered(&found), hidden);
    }
}

#[test]
fn a_setpoint_and_the_weather_look_exogenous_and_what_is_controlled_does_not() {
    let names = ["temp", "setpoint", "weather"].map(String::from);
    for (dither, sensor_noise) in [(5.0, 0.02), (0.0, 0.02), (1.0, 1.0)] {
        let found = find_exogenous(&Heater { dither, sensor_noise, ..HEATER }.logs(), &names);
        let found: Vec<_> = found.iter().map(|own| (&own.observation[..], own.sign)).collect();
        assert_eq!(found, [("setpoint", Sign::HoldsAndJumps), ("weather", Sign::Unaffected)]);
    }
}

#[test]
fn a_copy_of_an_action_that_holds_and_jumps_does_not_look_exogenous() {
    let (mut noise, mut level, mut damper) = (Seed::new(5).stream("dampers", 0), 0.0, 0.0);
    let found = of_arrays(2000, |step| {
        if noise.below(40) == 0 {
            damper = noise.uniform(1.0);
        }
        let observation = vec![level, damper, (step / 150 % 2) as f32];
        level = 0.9 * level + damper + 0.1 * noise.normal();
        (observation, vec![damper])
    });
    let names: Vec<_> = found.looks_exogenous.iter().map(|own| &own.observation[..]).collect();
    assert_eq!(names, ["obs_2"]);
}

#[test]
fn in_a_short_log_only_names_make_a_column_look_exogenous() {
    let logs = Heater { steps: 100, ..HEATER }.logs();
    for (name, is_exogenous) in [
        ("Outdoor temp (°C)", true),
        ("Flow SP", true),
        ("Set Point 2", true),
        ("Outdoor damper", false),
        ("setpoint_error", false),
        ("speed", false),
    ] {
        let found = find_exogenous(&logs, &["a", "b", name].map(String::from));
        let found: Vec<_> = found.iter().map(|own| (&own.observation[..], own.sign)).collect();
        assert_eq!(found, Vec::from_iter(is_exogenous.then_some((name, Sign::Name))), "{name}");
    }
}

#[test]
fn actions_that_move_together_or_never_or_to_no_effect_each_get_a_test() {
    let (mut noise, mut level) = (Seed::new(3).stream("pumps", 0), 0.0);
    let found = of_arrays(1000, |_| {
        let (observation, pump) = (vec![level, 7.0], noise.uniform(1.0));
        level = 0.9 * level + pump + 0.1 * noise.normal();
        (observation, vec![pump, 2.0 * pump, 5.0, noise.uniform(1.0)])
    });
    let ties: Vec<_> = found.actions.iter().map(|own| own.tied_to.as_deref()).collect();
    assert_eq!(ties, [Some("action_1"), Some("action_0"), None, None]);
    assert_eq!(found.actions[2].variation, Variation::Constant);
    assert!(found.dead_times.iter().all(|pair| pair.action != "action_3"));
    let sizes: Vec<_> =
        found.advice.step_tests.iter().map(|test| test.size.map(|size| (10.0 * size).round())).collect();
    assert_eq!(sizes, [Some(2.0), Some(4.0), None, Some(5.0)]);
    assert_eq!(found.notes, ["observations that never change: `obs_1`"]);
}

#[test]
fn of_many_columns_those_that_matter_are_examined() {
    let (mut noise, mut level) = (Seed::new(4).stream("wide", 0), 0.0);
    let found = of_arrays(1500, |_| {
        let mut observation = noise.normals(1, 300).values().to_vec();
        let action = noise.uniform(1.0) - 0.3 * level;
        observation[271] = level;
        level = 0.9 * level + action;
        (observation, vec![action])
    });
    let responding: Vec<_> = found.dead_times.iter().map(|pair| &pair.observation[..]).collect();
    assert_eq!(responding, ["obs_271"]);
    assert!(found.notes[0].starts_with("of 300 observations, only the 48"));
}

#[test]
fn logs_of_any_length_get_words_and_no_false_alarm() {
    for steps in [2, 5, 30, 61, 66, 80, 130, 300] {
        let found = Heater { steps, ..HEATER }.diagnose();
        assert_eq!(found.steps_used == 0, steps < 62, "{steps}");
        assert!(found.hidden_state.iter().all(Vec::is_empty), "{steps}: {found:?}");
        assert!(
            found.sections().iter().all(|(_, lines)| !lines.is_empty() && !lines.concat().contains("NaN"))
        );
    }
    let still = of_arrays(200, |_| (vec![1.0], vec![2.0]));
    assert_eq!(still.actions[0].variation, Variation::Constant);
}
