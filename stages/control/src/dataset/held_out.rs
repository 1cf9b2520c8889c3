//! Which steps are kept from training, so that errors and thresholds measured on them stand for the whole log.

use gelato_base::arrays::stats;
use gelato_logs::{Logs, Standardiser};
use std::ops::Range;

/// With fewer episodes than this, the logs are cut into blocks.
pub const FEWEST_PARTS: usize = 20;
/// Held-out steps stand for the log if their number and their movement are within this factor of what is due.
const TOLERANCE: f64 = 4.0;
/// Failing that, the log is cut into at most this many blocks, of at least this many steps.
const MOST_BLOCKS: usize = 200;
const SHORTEST_BLOCK: usize = 5;

/// The episodes, or equal blocks of rows where there are too few episodes to choose among.
pub fn parts(logs: &Logs) -> Vec<Range<usize>> {
    let (episodes, steps) = (logs.episodes(), logs.steps());
    if episodes.len() >= FEWEST_PARTS {
        return episodes;
    }
    // Blocks of about a hundred rows.
    blocks(steps, (steps / 100 / FEWEST_PARTS * FEWEST_PARTS).clamp(FEWEST_PARTS, MOST_BLOCKS))
}

fn blocks(steps: usize, count: usize) -> Vec<Range<usize>> {
    (0..count).map(|i| i * steps / count..(i + 1) * steps / count).filter(|block| !block.is_empty()).collect()
}

/// Marks one part in `every`, beginning with the `first`. If those are unlike the rest, as a pause in a step test is,
/// it marks short blocks instead, from the stillest to the liveliest.
pub fn choose(logs: &Logs, scale: &Standardiser, first: usize, every: usize) -> Vec<bool> {
    let movements: Vec<f64> = (0..logs.steps()).map(|row| movement(logs, scale, row)).collect();
    let mean =
        |parts: &[Range<usize>]| stats::mean(parts.iter().cloned().flatten().map(|row| movements[row]));
    let overall = stats::mean(movements.iter().copied());
    let mismatch = |chosen: &[Range<usize>]| {
        let count: usize = chosen.iter().map(Range::len).sum();
        let ratios = [mean(chosen) / overall, (count * every) as f64 / logs.steps() as f64];
        ratios.into_iter().map(|ratio| ratio.ln().abs()).fold(0.0, f64::max)
    };
    let pick =
        |parts: &[Range<usize>], first| Vec::from_iter(parts.iter().skip(first).step_by(every).cloned());

    let mut chosen = pick(&parts(logs), first);
    let mut short = blocks(logs.steps(), MOST_BLOCKS.min(logs.steps() / SHORTEST_BLOCK));
    if short.len() >= every && mismatch(&chosen) > TOLERANCE.ln() {
        let of_block = |block: &Range<usize>| mean(std::slice::from_ref(block));
        short.sort_by(|a, b| of_block(a).total_cmp(&of_block(b)));
        let choices = (0..every).map(|first| pick(&short, first));
        chosen = choices.min_by(|a, b| mismatch(a).total_cmp(&mismatch(b))).expect("there are choices");
    }
    let mut marks = vec![false; logs.steps()];
    chosen.into_iter().for_each(|part| marks[part].fill(true));
    marks
}

/// The squared length of a step's standardised change.
fn movement(logs: &Logs, scale: &Standardiser, row: usize) -> f64 {
    let changes = logs.successor(row).into_iter().flatten().zip(logs.observations.row(row)).zip(&scale.std);
    changes.map(|((next, now), std)| f64::from((next - now) / std).powi(2)).sum()
}

#[cfg(test)]
mod tests {
    use super::*;
    use gelato_base::arrays::Matrix;
    use proptest::prelude::*;

    /// The held-out rows of one series, which swings except during the `pause`.
    fn held_out(steps: usize, pause: &Range<usize>) -> Vec<usize> {
        let levels = (0..=steps).map(|row| if pause.contains(&row) { 0.0 } else { (row as f32).sin() });
        let [levels, actions] = [levels.collect(), vec![0.0; steps]].map(|values| Matrix::new(values, 1));
        let logs = Logs::episode(&levels, actions, vec![0.0; steps], false);
        let marks = choose(&logs, &Standardiser::fit(&levels), 10, 20);
        (0..steps).filter(|&row| marks[row]).collect()
    }

    #[test]
    fn a_log_that_moves_throughout_gives_up_one_block() {
        assert_eq!(held_out(400, &(0..0)), Vec::from_iter(200..220));
    }

    proptest! {
        #![proptest_config(gelato_base::cases!(64))]

        #[test]
        fn held_out_steps_move_wherever_the_log_pauses(steps in 200usize..3000, start in 0.0..0.5, length in 0.1..0.9) {
            let pause = (start * steps as f64) as usize..((start + length) * steps as f64) as usize;
            let rows = held_out(steps, &pause);
            prop_assert!(rows.iter().any(|row| !pause.contains(row) || !pause.contains(&(row + 1))), "{rows:?}");
            prop_assert!((steps / 30..=steps / 12).contains(&rows.len()), "{rows:?}");
        }
    }
}
