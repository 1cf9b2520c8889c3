//! A trial of a new controller against the old one, in pairs of blocks whose order is drawn at random.

use super::adjustment::Adjustment;
use super::{Alarm, Block, Control, sequence};
use anyhow::{Result, ensure};
use gelato_base::arrays::stats;
use gelato_base::error::hinted;
use gelato_base::sampling::Seed;
use gelato_control::Dataset;
use gelato_control::goal::Limit;
use gelato_logs::Logs;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// A block lasts one of these many settling times, of which the first does not count.
const LENGTHS: [usize; 3] = [2, 3, 4];
/// The logs must hold this many pairs of the shortest blocks to show how blocks vary.
const FEWEST_PAIRS: usize = 3;
const MOST_PAIRS: usize = 10_000;
/// A trial has blocks for this many times the pairs that it should take.
const PATIENCE: usize = 2;
/// A block counts if this share of its steps was logged under its controller.
const WHOLE: f64 = 0.9;
/// A limit may be broken on this share of the steps more than under the old controller, beyond a standard error.
const RARE: f64 = 0.002;

gelato_base::choice! {
    pub enum Decision { GoOn = "go_on", Adopt = "adopt", Stop = "stop" }
}

/// What is fixed before the first block.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Comparison {
    pub settling_steps: usize,
    pub block_steps: usize,
    /// The gain in reward a step that it should confirm, and the pairs that this should take.
    pub gain: f64,
    pub planned_pairs: usize,
    tuning: f64,
    adjustment: Adjustment,
}

/// What a run's log says of a step.
#[derive(Clone, Copy)]
pub struct Logged {
    /// Its place among the trial's blocks.
    pub block: Option<usize>,
    pub control: u8,
    pub alarm: u8,
}

/// Rewards are those of a step.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Measured {
    pub pairs: usize,
    pub old_reward: Option<f64>,
    pub gain: Option<f64>,
    /// An end of the interval is `None` until there are enough pairs.
    pub gain_low: Option<f64>,
    pub gain_high: Option<f64>,
    /// Each limit that is not built in, with the share of steps that broke it under the old controller and the new.
    pub limits: Vec<(String, [f64; 2])>,
    pub decision: Decision,
    /// As a clause.
    pub reason: String,
}

impl Comparison {
    /// The shortest one that should confirm this `gain`, if blocks vary as they do in the logs.
    pub fn plan(data: &Dataset, settling_steps: usize, gain: f64) -> Result<Self> {
        let adjustment = Adjustment::fit(data, settling_steps);
        let mut rewards = adjustment.rewards(&data.logs);
        let usual =
            stats::mean((0..rewards.len()).filter(|&row| data.is_settled(row)).map(|row| rewards[row]));
        (0..rewards.len()).filter(|&row| !data.is_settled(row)).for_each(|row| rewards[row] = usual);
        let of_length = |length: usize| {
            let block_steps = length * settling_steps;
            let mean = |block: &[f64]| stats::mean(block[settling_steps..block_steps].iter().copied());
            let pairs = rewards.windows(2 * block_steps).step_by(settling_steps);
            let squares = Vec::from_iter(pairs.map(|pair| (mean(pair) - mean(&pair[block_steps..])).powi(2)));
            let (planned_pairs, tuning) = sequence::planned(gain, stats::mean(squares).sqrt());
            (rewards.len() >= FEWEST_PAIRS * 2 * block_steps).then(|| Self {
                settling_steps,
                block_steps,
                gain,
                planned_pairs,
                tuning,
                adjustment: adjustment.clone(),
            })
        };
        let shortest = LENGTHS
            .into_iter()
            .filter_map(of_length)
            .min_by_key(|own| own.planned_pairs.saturating_mul(own.block_steps));
        let Some(shortest) = shortest else {
            let message = format!(
                "the logs are too short to plan a trial of a plant that settles in {settling_steps} steps"
            );
            return Err(hinted(message, "log for longer, or give `--settling` if it is quicker").into());
        };
        ensure!(
            (1..=MOST_PAIRS).contains(&shortest.planned_pairs),
            hinted(
                format!("so small a gain would take over {MOST_PAIRS} pairs of blocks to confirm"),
                "give a larger `--gain`"
            )
        );
        Ok(shortest)
    }

    /// `old` is who acts in the other block of each pair.
    pub fn blocks(&self, old: Control, seed: Seed) -> Vec<Block> {
        let mut stream = seed.stream("order", 0);
        let pair = |_| if stream.happens(0.5) { [old, Control::New] } else { [Control::New, old] };
        let controls = (0..PATIENCE * self.planned_pairs).flat_map(pair);
        controls.map(|control| Block { control, steps: self.block_steps, offsets: Vec::new() }).collect()
    }

    /// What a log shows so far. `logged` has an item for each of its steps.
    pub fn measure(
        &self,
        blocks: &[Block],
        logs: &Logs,
        logged: &[Logged],
        limits: &[Limit],
    ) -> Result<Measured> {
        ensure!(self.adjustment.suits(logs), "the trial was planned for other columns than the pipeline has");
        let (mut rows_of, mut alarm) = (BTreeMap::<usize, Vec<usize>>::new(), None);
        for (row, own) in logged.iter().enumerate() {
            let Some((at, block)) = own.block.and_then(|at| Some((at, blocks.get(at)?))) else { continue };
            if own.control == block.control as u8 && logs.rewards[row].is_finite() {
                rows_of.entry(at).or_default().push(row);
            }
            // A sensor's fault is not the controller's.
            let mut faults = Alarm::NAMED[1..].iter().filter(|_| block.control == Control::New);
            alarm = alarm.or(faults.find(|(_, code)| *code as u8 == own.alarm).map(|(name, _)| *name));
        }
        let counted = |at: usize| {
            let rows =
                rows_of.get(&at).filter(|rows| rows.len() as f64 >= WHOLE * self.block_steps as f64)?;
            rows.get(self.settling_steps..)
        };
        let old_and_new = |pair: usize| {
            let new = usize::from(blocks[2 * pair].control != Control::New);
            Some([counted(2 * pair + 1 - new)?, counted(2 * pair + new)?])
        };
        let pairs: Vec<[&[usize]; 2]> = (0..blocks.len() / 2).filter_map(old_and_new).collect();
        let means = |of: &dyn Fn(usize) -> f64| {
            Vec::from_iter(
                pairs.iter().map(|pair| pair.map(|rows| stats::mean(rows.iter().map(|&row| of(row))))),
            )
        };
        let adjusted = self.adjustment.rewards(logs);
        let gains = Vec::from_iter(means(&|row| adjusted[row]).into_iter().map(|[old, new]| new - old));
        let (mut rates, mut broken) = (Vec::new(), None);
        for limit in limits.iter().filter(|limit| !limit.is_built_in()) {
            let by_pair = means(&|row| f64::from(limit.is_broken(logs.step(row))));
            let (excess, count) =
                (Vec::from_iter(by_pair.iter().map(|[old, new]| new - old)), pairs.len().max(1) as f64);
            if excess.iter().sum::<f64>() / count > RARE + stats::deviation(&excess) / count.sqrt() {
                broken = Some(format!("it breaks `{}` more often", limit.text));
            }
            rates.push((
                limit.text.clone(),
                [0, 1].map(|side| by_pair.iter().map(|own| own[side]).sum::<f64>() / count),
            ));
        }

        let [gain_low, gain_high] = sequence::interval(&gains, self.tuning);
        let is_over = counted(blocks.len().saturating_sub(1)).is_some();
        let (decision, reason) = match (alarm, broken) {
            (Some(alarm), _) => {
                (Decision::Stop, format!("the supervisor took the plant from it, with `{alarm}`"))
            }
            _ if gain_high.is_some_and(|high| high < 0.0) => {
                (Decision::Stop, "it is worse than the old one".to_owned())
            }
            (_, None) if gain_low.is_some_and(|low| low > 0.0) => {
                (Decision::Adopt, "its gain is confirmed".to_owned())
            }
            (_, broken) => {
                let reason = broken.unwrap_or("no gain is confirmed".to_owned());
                if is_over {
                    (Decision::Stop, format!("{reason}, and the blocks have run out"))
                } else {
                    (Decision::GoOn, format!("{reason} so far"))
                }
            }
        };
        let mean = |values: Vec<f64>| (!values.is_empty()).then(|| stats::mean(values));
        Ok(Measured {
            pairs: pairs.len(),
            old_reward: mean(
                means(&|row| logs.rewards[row].into()).into_iter().map(|[old, _]| old).collect(),
            ),
            gain: mean(gains),
            gain_low,
            gain_high,
            limits: rates,
            decision,
            reason,
        })
    }
}
