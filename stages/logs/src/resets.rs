//! Checking a file's episodes against its observations. They jump at a reset, and move smoothly otherwise.

use crate::{Ending, Loaded, Logs, Marks};
use gelato_base::arrays::stats;

/// The most steps that a column's usual change is measured on.
const SAMPLE: usize = 10_000;
/// A column's change is measured against this quantile of its changes, and a move is their mean over the columns.
const USUAL: f64 = 0.9;
/// Under this, a move is an ordinary step.
const QUIET: f32 = 1.5;
/// The median move at marked resets is above this, where they can be seen at all.
const JUMP: f32 = 3.0;
/// A move above this is pointed out even by itself.
const LEAP: f32 = 10.0;
/// Fewer ends of episodes than this show no pattern.
const FEWEST_ENDS: usize = 3;
/// A stored successor is the next row if they differ by less than this move, which allows for rounding.
const SAME: f32 = 0.05;
const MOST_ENVIRONMENTS: usize = 4096;

/// Measures moves between observations, in the columns that change on most steps.
struct Ruler<'a> {
    logs: &'a Logs,
    /// Each such column, and its usual change.
    units: Vec<(usize, f32)>,
}

impl<'a> Ruler<'a> {
    fn new(logs: &'a Logs) -> Self {
        let steps = (0..logs.steps()).step_by(logs.steps().div_ceil(SAMPLE));
        let pairs: Vec<_> =
            steps.filter_map(|row| Some((logs.observations.row(row), logs.successor(row)?))).collect();
        let unit = |col: usize| {
            let changes = || pairs.iter().map(move |(now, next)| (next[col] - now[col]).abs());
            let moves = 2 * changes().filter(|&change| change > 0.0).count() > pairs.len();
            Some((col, stats::quantile(changes(), USUAL).filter(|_| moves)?))
        };
        Self { logs, units: (0..logs.observations.cols()).filter_map(unit).collect() }
    }

    /// NaN where no column moves.
    fn between(&self, from: &[f32], to: &[f32]) -> f32 {
        stats::mean(self.units.iter().map(|&(col, unit)| (to[col] - from[col]).abs() / unit)) as f32
    }

    /// The move from one row to the one `rows` later.
    fn after(&self, row: usize, rows: usize) -> f32 {
        self.between(self.logs.observations.row(row), self.logs.observations.row(row + rows))
    }

    /// The last rows of those episodes that have two more rows after them and one before.
    fn ends(&self) -> Vec<usize> {
        (1..self.logs.steps().saturating_sub(2))
            .filter(|&row| self.logs.ending(row) != Ending::Continues)
            .collect()
    }
}

/// NaN for too few.
fn median(moves: impl Iterator<Item = f32>) -> f32 {
    let moves: Vec<f32> = moves.collect();
    if moves.len() < FEWEST_ENDS { f32::NAN } else { stats::quantile(moves, 0.5).unwrap_or(f32::NAN) }
}

/// The number of environments that take turns in the rows, where the stored successors show it.
pub fn interleaving(logs: &Logs) -> Option<usize> {
    let probes: Vec<usize> = (0..logs.steps() / 2).step_by(logs.steps().div_ceil(200)).collect();
    let follows = |rows: usize| {
        let is_next = |&&row: &&usize| {
            row + rows < logs.steps() && logs.successor(row) == Some(logs.observations.row(row + rows))
        };
        2 * probes.iter().filter(is_next).count() > probes.len()
    };
    (1..=MOST_ENVIRONMENTS.min(logs.steps() / 4)).find(|&rows| follows(rows)).filter(|&rows| rows > 1)
}

/// Mends the episodes where the observations clearly contradict the marks, and says what stays doubtful.
pub fn reconcile(loaded: &mut Loaded) {
    let Some(marks) = loaded.marks.filter(|_| loaded.spec.frame().is_none()) else { return };
    if marks.flags {
        move_flags(loaded, marks);
        forget_resets_as_successors(loaded);
    }
    if marks.successors {
        cut_at_other_successors(loaded);
    }
    let ruler = Ruler::new(&loaded.logs);
    let unmarked = (!marks.successors)
        .then(|| taking_turns(&ruler).or_else(|| unmarked_resets(&ruler, loaded.time_step.is_some())))
        .flatten();
    let notes = [unmarked, terminals_that_end_nothing(&ruler), terminals_at_one_length(&loaded.logs)];
    loaded.notes.extend(notes.into_iter().flatten());
}

/// Flags may stand on the first row of the next episode. Or the row after a flag may still be of the old one, as
/// it is where Gymnasium resets a vector environment on the following step.
fn move_flags(loaded: &mut Loaded, marks: Marks) {
    let logs = &loaded.logs;
    let ruler = Ruler::new(logs);
    let ends = ruler.ends();
    let [before, at, after] =
        [0, 1, 2].map(|offset| median(ends.iter().map(|&end| ruler.after(end + offset - 1, 1))));
    let (is_late, is_early) =
        (before > JUMP && at < QUIET && after < QUIET, after > JUMP && at < QUIET && before < QUIET);
    if !is_late && !is_early {
        return;
    }
    let last = logs.steps() - 1;
    let flag =
        |row: Option<usize>| row.filter(|&row| row < last).map_or(Ending::Continues, |row| logs.ending(row));
    let stored = |row: usize| logs.successor(row).filter(|_| marks.successors);
    let mut rows: Vec<usize> = (0..=last).collect();
    let (mended, note) = if is_late {
        let mended = logs.rebuilt(&rows, |row| flag(Some(row + 1)), stored);
        (mended, "the flags stand one row after the resets in the observations, so they are moved one row up")
    } else if ends.iter().all(|&end| logs.rewards[end + 1] == 0.0) {
        rows.retain(|&row| flag(row.checked_sub(1)) == Ending::Continues);
        let successor = |row: usize| (row < last).then(|| logs.observations.row(row + 1)).or(stored(row));
        let mended = logs.rebuilt(&rows, |row| logs.ending(row), successor);
        (
            mended,
            "the row after each flag holds the episode's final observation and earns nothing, so it is no step",
        )
    } else {
        let mended = logs.rebuilt(&rows, |row| flag(row.checked_sub(1)), stored);
        (
            mended,
            "the flags stand one row before the resets in the observations, so they are moved one row down",
        )
    };
    loaded.notes.push(note.to_owned());
    loaded.keep_steps(mended, &rows);
}

/// A loop that resets before it logs gives an episode's last step the next one's first observation.
fn forget_resets_as_successors(loaded: &mut Loaded) {
    let logs = &loaded.logs;
    let ruler = Ruler::new(logs);
    let ends = ruler.ends();
    let successors = || ends.iter().filter_map(|&end| Some((end, logs.successor(end)?)));
    let into = median(successors().map(|(end, next)| ruler.between(logs.observations.row(end), next)));
    let onwards = median(successors().map(|(end, next)| ruler.between(next, logs.observations.row(end + 1))));
    if into > JUMP && onwards < QUIET {
        let within = |row: usize| logs.successor(row).filter(|_| logs.ending(row) == Ending::Continues);
        loaded.logs = logs.rebuilt(&(0..logs.steps()).collect::<Vec<_>>(), |row| logs.ending(row), within);
        let note =
            "what follows an episode's last step is the start of the next episode, so it is not learned from";
        loaded.notes.push(note.to_owned());
    }
}

fn cut_at_other_successors(loaded: &mut Loaded) {
    let logs = &mut loaded.logs;
    let ruler = Ruler::new(logs);
    let breaks = |&row: &usize| {
        let next =
            logs.successor(row).filter(|_| logs.ending(row) == Ending::Continues && !logs.continues(row));
        next.map(|next| ruler.between(next, logs.observations.row(row + 1)))
            .is_some_and(|gap| gap > SAME || gap.is_nan())
    };
    let breaks: Vec<usize> = (0..logs.steps()).filter(breaks).collect();
    if 2 * breaks.len() > logs.steps() {
        loaded.notes.push(format!(
            "{} of {} stored successors are not the next row, so the rows are out of order: each step can be learned \
             from, but episodes, returns and `history` mean little",
            breaks.len(),
            logs.steps()
        ));
    } else if !breaks.is_empty() {
        breaks.iter().for_each(|&row| logs.cut_after(row));
        loaded.notes.push(format!(
            "episodes are split at {} resets that no flag marks, where the stored successor is not the next row",
            breaks.len()
        ));
    }
}

fn taking_turns(ruler: &Ruler) -> Option<String> {
    const PROBES: usize = 200;
    let probes = (ruler.logs.steps() / 2).min(PROBES);
    let apart = |rows: usize| median((0..probes).map(|row| ruler.after(row, rows)));
    let next = apart(1);
    let count = (2..=(ruler.logs.steps() / 20).min(256)).find(|&rows| apart(rows) < next / JUMP)?;
    Some(format!(
        "a row is far more like the one {count} rows later than like the next; if {count} environments take turns in \
         the rows, set `environments = {count}`"
    ))
}

/// In logs that are `timed`, jumps at no regular interval are the plant's own.
fn unmarked_resets(ruler: &Ruler, timed: bool) -> Option<String> {
    let logs = ruler.logs;
    let leaps: Vec<usize> =
        (0..logs.steps()).filter(|&row| logs.continues(row) && ruler.after(row, 1) > LEAP).collect();
    let length = leaps.first()? + 1;
    let is_regular =
        leaps.len() >= FEWEST_ENDS && leaps.iter().all(|row| (row + 1) % length == 0) && length > 1;
    (is_regular || !timed).then(|| {
        format!(
            "the observations jump {} times within an episode, first after step {}; if those are resets, {}",
            leaps.len(),
            length - 1,
            if is_regular { format!("set `step_limit = {length}`") } else { "mark them".to_owned() }
        )
    })
}

fn terminals_that_end_nothing(ruler: &Ruler) -> Option<String> {
    let logs = ruler.logs;
    let terminals: Vec<usize> = ruler.ends().into_iter().filter(|&end| logs.is_terminal(end)).collect();
    // Where any two rows are as close as two in a row, a reset would not show.
    let half = logs.steps() / 2;
    let far = median((0..half).step_by(half.div_ceil(200).max(1)).map(|row| ruler.after(row, half)));
    (median(terminals.iter().map(|&end| ruler.after(end, 1))) < QUIET && far > JUMP).then(|| {
        "the observations go on after a terminal flag as if nothing was reset; if it marks something else, such as a \
         goal or an alarm, leave it out"
            .to_owned()
    })
}

fn terminals_at_one_length(logs: &Logs) -> Option<String> {
    let episodes = logs.episodes();
    let longest = episodes.iter().map(ExactSizeIterator::len).max()?;
    let full = episodes
        .iter()
        .filter(|episode| episode.len() == longest && logs.is_terminal(episode.end - 1))
        .count();
    (full >= FEWEST_ENDS && longest > 1 && 2 * full > episodes.len()).then(|| {
        format!(
            "{full} episodes end in a terminal flag after exactly {longest} steps; if that is a time limit, mark it as \
             a timeout, or for a `done` flag set `step_limit = {longest}`"
        )
    })
}
