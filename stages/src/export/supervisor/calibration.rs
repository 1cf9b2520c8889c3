//! What a supervisor takes for healthy: what the logs show of the sensors, and the judge of the controller's own loop.

use super::gain;
use gelato_base::arrays::stats;
use gelato_base::sampling::Seed;
use gelato_control::goal::Formula;
use gelato_control::{Controller, Dataset, Layout, Steps};
use gelato_evidence::judge::{Evaluator, Judging, Replayer, Trials};
use gelato_evidence::trial::settling_steps;
use gelato_logs::Bounds;

const EPISODES: usize = 32;
/// The share of a healthy loop's steps that its range leaves out at each end, since a member of the judge may be unstable.
const STRAY: f64 = 0.001;
/// A reading may pass the healthy range by this share of it.
const MARGIN: f32 = 0.5;
/// The mean reward, over two settling times, may fall this many times as far as it does in a healthy loop. A few changes of
/// setpoint in a row can take it twice as far.
const POOR: f32 = 2.5;
/// A reading is frozen once it has repeated this many times as long as it ever did in the logs, and at least this long.
const FROZEN: [usize; 2] = [3, 8];
/// One that has no noise may stand still, unless the actuators travel twice as far meanwhile as they ever did in the logs,
/// and at least this share of their range.
const LEAST_TRAVEL: f32 = 0.01;
/// A takeover lasts a quarter of the settling time, and no more steps than this.
const LONGEST_TAKEOVER: usize = 16;

/// A running mean of the reward.
pub struct WatchedReward {
    pub formula: Formula,
    pub rate: f32,
    pub usual: f32,
    pub least: f32,
}

/// What is never an alarm has the greatest number as its limit.
pub struct Calibration {
    pub reading_low: Vec<f32>,
    pub reading_high: Vec<f32>,
    pub frozen_steps: Vec<f32>,
    pub frozen_travel: Vec<f32>,
    pub action_spans: Vec<f32>,
    pub settling_steps: Option<usize>,
    pub takeover_steps: usize,
    pub reward: Option<WatchedReward>,
    pub gain: Option<gain::Monitor>,
}

impl Calibration {
    /// That of a controller which has no logs. Only bad readings are alarms.
    pub fn none(layout: &Layout) -> Self {
        let each = |limit: f32| vec![limit; layout.reading];
        Self {
            reading_low: each(f32::MIN),
            reading_high: each(f32::MAX),
            frozen_steps: each(f32::MAX),
            frozen_travel: each(0.0),
            action_spans: (0..layout.bounds.cols())
                .map(|col| (2.0 * layout.bounds.radius(col)).max(f32::EPSILON))
                .collect(),
            settling_steps: None,
            takeover_steps: 1,
            reward: None,
            gain: None,
        }
    }

    /// `data` is as the controller sees it.
    pub fn new(controller: &dyn Controller, data: &Dataset, judge: Option<&Judging>) -> Self {
        let (trials, seed) = (Trials::of(data, EPISODES, None), Seed::new(0).child("supervisor", 0));
        let (healthy, system) = match judge {
            Some(Judging::Identified(system)) => {
                let replayer = Replayer::new(system, data, trials, seed);
                (
                    replayer.episodes_in_members(controller),
                    Some((&**system, replayer.harmful_gain(controller))),
                )
            }
            Some(Judging::Networks(judge)) => {
                (Evaluator::new(judge, data, trials, seed).episodes(controller), None)
            }
            None => (Vec::new(), None),
        };
        let (mut own, logged) = (Self::none(&data.layout()), Bounds::of(&data.logs.observations));
        for col in 0..data.reading_dim() {
            let values = || healthy.iter().flat_map(|steps| steps.next.iter().map(move |row| row[col]));
            let low = stats::quantile(values(), STRAY).unwrap_or(f32::MAX).min(logged.low[col]);
            let high = stats::quantile(values(), 1.0 - STRAY).unwrap_or(f32::MIN).max(logged.high[col]);
            let margin = MARGIN * (high - low) + 1e-6 * high.abs();
            (own.reading_low[col], own.reading_high[col]) = (low - margin, high + margin);
            (own.frozen_steps[col], own.frozen_travel[col]) =
                frozen(data, col, &own.action_spans).unwrap_or((f32::MAX, 0.0));
        }
        // A task that ends by itself starts with the controller, and may not forgive a gentle one.
        if data.logs.terminals() > 0 || data.about.deadline.is_some() {
            return own;
        }
        let settling = settling_steps(data, system.map(|own| own.0));
        Self {
            settling_steps: Some(settling),
            takeover_steps: (settling / 4).clamp(1, LONGEST_TAKEOVER),
            reward: watched_reward(data, settling, &healthy),
            gain: system.map(|(system, harmful)| {
                gain::Monitor::new(system, data.reading_dim(), settling, harmful, &healthy)
            }),
            ..own
        }
    }

    /// The steps to watch for before a takeover, so that its history is whole and a noisy sensor that froze has shown.
    pub fn watch_steps(&self, history: usize) -> usize {
        history.max(2 * FROZEN[1])
    }
}

/// The repeats and the travel that mean that a column is frozen. It is `None` for one that is meant to hold its value.
fn frozen(data: &Dataset, col: usize, action_spans: &[f32]) -> Option<(f32, f32)> {
    let logs = &data.logs;
    let rows = Vec::from_iter((1..logs.steps()).filter(|&row| logs.continues(row - 1)));
    let change = |row: usize| logs.observations.row(row)[col] - logs.observations.row(row - 1)[col];
    let (mut longest, mut furthest) = (0, 0.0f32);
    let repeats = Vec::from_iter(rows.iter().copied().filter(|&row| change(row) == 0.0));
    for run in repeats.chunk_by(|a, b| a + 1 == *b) {
        let moved = |&row: &usize| {
            let moves = logs.actions.row(row).iter().zip(logs.actions.row(row - 1)).zip(action_spans);
            moves.map(|((new, old), span)| (new - old).abs() / span).sum::<f32>()
        };
        (longest, furthest) = (longest.max(run.len()), furthest.max(run.iter().map(moved).sum()));
    }
    let holds = 2 * repeats.len() >= rows.len();
    if repeats.len() == rows.len()
        || data.about.flags.contains(&col)
        || (holds && data.replayed().contains(&col))
    {
        return None;
    }
    // Noise turns a change round on most steps, and a smooth signal seldom does.
    let turns = rows.windows(2).filter(|pair| change(pair[0]) * change(pair[1]) < 0.0).count();
    let travel = if !holds && 5 * turns > rows.len() { 0.0 } else { LEAST_TRAVEL.max(2.0 * furthest) };
    Some(((FROZEN[0] * longest).max(FROZEN[1]) as f32, travel))
}

/// It is poor once it is clearly worse than in any healthy episode, and worse than the logs' on average.
fn watched_reward(data: &Dataset, settling_steps: usize, healthy: &[Steps]) -> Option<WatchedReward> {
    let (formula, rate) = (data.goal.reward.clone()?, 0.5 / settling_steps as f64);
    let usual = stats::mean(healthy.iter().flat_map(|steps| steps.rewards.iter().copied()));
    let running = |steps: &'_ Steps| {
        Vec::from_iter(steps.rewards.iter().scan(usual, |mean, reward| {
            *mean += rate * (reward - *mean);
            Some(*mean as f32)
        }))
    };
    let (usual, worst) = (usual as f32, stats::quantile(healthy.iter().flat_map(running), STRAY)?);
    let logged = stats::mean(data.baseline_logs().rewards.iter().copied()) as f32;
    Some(WatchedReward {
        formula,
        rate: rate as f32,
        usual,
        least: (usual - POOR * (usual - worst)).min(logged),
    })
}
