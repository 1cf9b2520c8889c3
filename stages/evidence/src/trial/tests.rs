//! Simulated trials of a loop whose costs are skewed, last for many steps, and follow a disturbance.

use super::*;
use gelato_base::arrays::Matrix;
use gelato_base::sampling::Seed;
use gelato_logs::{ActionCoding, Bounds, Ending, Logs};

const SETTLES_IN: usize = 12;

/// `cost` gives the share of the old controller's cost that a step has. The plant takes some steps to follow that.
fn logs(steps: usize, seed: u64, cost: impl Fn(usize) -> f32) -> Logs {
    let (mut stream, mut rows, mut rewards) =
        (Seed::new(seed).stream("plant", 0), Matrix::empty(2), Vec::new());
    let (mut error, mut setpoint, mut share) = (0.0f32, 0.0, 1.0);
    for step in 0..steps {
        let jump = if stream.happens(0.03) { stream.uniform(2.0) - setpoint } else { 0.0 };
        (setpoint, error) = (setpoint + jump, 0.75 * error + jump + 0.2 * stream.normal());
        share += 0.3 * (cost(step) - share);
        rows.push(&[error, setpoint]);
        rewards.push(-share * error.abs());
    }
    Logs::new(rows, stream.normals(steps, 1), rewards, vec![Ending::Continues; steps])
}

fn plan() -> (Comparison, f64) {
    let mut data = Dataset::new(logs(5000, 0, |_| 1.0), ActionCoding::Box(Bounds::unit(1)), None).unwrap();
    data.about.exogenous = vec![1];
    let cost = -stats::mean(data.logs.rewards.iter().copied());
    (Comparison::plan(&data, SETTLES_IN, 0.2 * cost).unwrap(), cost)
}

/// What is measured after each pair, where the new controller has this share of the old one's cost.
fn trial(plan: &Comparison, seed: u64, cost: f32) -> impl Iterator<Item = Measured> {
    let (blocks, length) = (plan.blocks(Control::Plant, Seed::new(seed)), plan.block_steps);
    let logs = logs(blocks.len() * length, 1 + seed, |step| {
        if blocks[step / length].control == Control::New { cost } else { 1.0 }
    });
    let step = |step: usize| Logged {
        block: Some(step / length),
        control: blocks[step / length].control as u8,
        alarm: 0,
    };
    let logged: Vec<Logged> = (0..logs.steps()).map(step).collect();
    (1..=blocks.len() / 2).map(move |pairs| {
        let steps = 2 * pairs * length;
        plan.measure(&blocks, &logs.slice(0..steps), &logged[..steps], &[]).unwrap()
    })
}

#[test]
fn equal_controllers_are_seldom_told_apart_however_often_the_trial_is_read() {
    let (plan, _) = plan();
    let adopts = |&seed: &u64| trial(&plan, seed, 1.0).any(|own| own.decision == Decision::Adopt);
    let adopted = (0..1000).filter(adopts).count();
    println!("{adopted} of 1000 trials of {} planned pairs adopt", plan.planned_pairs);
    assert!(adopted <= 50, "{adopted}");
}

#[test]
fn a_gain_is_confirmed_in_about_the_planned_time_and_lies_in_every_interval() {
    let (plan, cost) = plan();
    let (mut in_time, mut confirmed, mut held) = (0, 0, 0);
    for seed in 0..200 {
        let readings: Vec<Measured> = trial(&plan, seed, 0.8).collect();
        let first = readings.iter().find(|own| own.decision == Decision::Adopt);
        confirmed += usize::from(first.is_some());
        in_time += usize::from(first.is_some_and(|own| own.pairs <= plan.planned_pairs));
        let holds = |own: &Measured| {
            (own.gain_low.unwrap_or(f64::MIN)..own.gain_high.unwrap_or(f64::MAX)).contains(&(0.2 * cost))
        };
        held += usize::from(readings.iter().all(holds));
    }
    println!(
        "of 200, {in_time} are confirmed in time and {confirmed} in twice that, and {held} always hold the truth"
    );
    assert!(in_time >= 140 && confirmed >= 196 && held >= 190, "{in_time}, {confirmed}, {held}");
}

#[test]
fn a_worse_controller_is_stopped_and_so_is_one_that_raises_an_alarm() {
    let (plan, _) = plan();
    let stopped = trial(&plan, 0, 1.5).find(|own| own.decision != Decision::GoOn).unwrap();
    assert!(
        stopped.decision == Decision::Stop
            && stopped.pairs < plan.planned_pairs
            && stopped.reason.contains("worse")
    );

    let blocks = plan.blocks(Control::Plant, Seed::new(0));
    let decision = |control: Control, alarm: Alarm| {
        let block = blocks.iter().position(|own| own.control == control);
        let logged = [Logged { block, control: 0, alarm: alarm as u8 }; 2];
        plan.measure(&blocks, &logs(2, 0, |_| 1.0), &logged, &[]).unwrap().decision
    };
    assert_eq!(decision(Control::New, Alarm::PoorReward), Decision::Stop);
    assert_eq!(decision(Control::New, Alarm::FrozenReading), Decision::GoOn);
    assert_eq!(decision(Control::Plant, Alarm::OutOfRange), Decision::GoOn);
}

#[test]
fn taking_off_the_disturbances_shortens_a_trial() {
    let (adjusted, cost) = plan();
    let logs = logs(5000, 0, |_| 1.0).map_observations(1, |row| vec![row[0]]);
    let blind = Dataset::new(logs, ActionCoding::Box(Bounds::unit(1)), None).unwrap();
    let steps = |plan: Comparison| plan.planned_pairs * plan.block_steps;
    assert!(3 * steps(adjusted) < 2 * steps(Comparison::plan(&blind, SETTLES_IN, 0.2 * cost).unwrap()));
}

#[test]
fn a_gain_that_comes_with_a_broken_limit_is_not_adopted() {
    let (plan, _) = plan();
    let (blocks, length) = (plan.blocks(Control::Plant, Seed::new(0)), plan.block_steps);
    let is_new = |step: usize| blocks[step / length].control == Control::New;
    let mut logs = logs(blocks.len() * length, 1, |step| if is_new(step) { 0.5 } else { 1.0 });
    (0..logs.steps())
        .filter(|&step| is_new(step) && step % 10 == 0)
        .for_each(|step| logs.observations.row_mut(step)[0] = 9.0);
    let step = |step: usize| Logged { block: Some(step / length), control: is_new(step).into(), alarm: 0 };
    let logged: Vec<Logged> = (0..logs.steps()).map(step).collect();
    let data = Dataset::new(logs, ActionCoding::Box(Bounds::unit(1)), None).unwrap();
    let names = gelato_logs::ColumnNames {
        observations: vec!["error".into(), "setpoint".into()],
        actions: vec!["u".into()],
    };
    let text = gelato_control::goal::GoalText {
        reward: None,
        limits: &["error <= 8".into()],
        derived: &Default::default(),
    };
    let limits = text.bind_to(&data, &names, &Default::default()).unwrap().limits;
    let [free, limited] =
        [&[], &limits[..]].map(|limits| plan.measure(&blocks, &data.logs, &logged, limits).unwrap());
    assert_eq!([free.decision, limited.decision], [Decision::Adopt, Decision::Stop]);
    assert!(limited.reason.contains("breaks `error <= 8`") && (limited.limits[0].1[1] - 0.1).abs() < 0.02);
}
