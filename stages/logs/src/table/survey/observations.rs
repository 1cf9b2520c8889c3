//! Guessing which columns a policy should see.

use super::order::{CLOCK_NAMES, TIME_WORDS};
use super::{Contents, Survey, WORD};
use crate::names::plain;
use crate::table::columns::is_unnamed;
use crate::table::mapping::Finder;
use crate::table::typed::Sheet;
use crate::table::{Expression, time};
use anyhow::Result;

/// A column is no observation if it is blank on this share of the rows that the fullest is not blank on.
const SPARSE: f64 = 0.2;
/// Fewer rows than this do not show that a column is constant, or counts, or is a category.
const TELLING_ROWS: usize = 20;
/// Fewer rows than this may well rise throughout, and be no running total.
const TOTAL_ROWS: usize = 200;
/// A column of words is observed if it has at most this many, and each stands on five rows on average.
const FEW_WORDS: usize = 30;
const COUNTER_WORDS: [&str; 10] =
    ["id", "idx", "index", "step", "timestep", "frame", "episode", "seq", "row", "iteration"];
const REWARD_WORDS: [&str; 5] = ["reward", "rewards", "rew", "returns", "success"];

/// Whether they are a running total, or nearly every one is the one before plus the same amount, or the least one again.
pub(super) fn counts(values: &[f64]) -> bool {
    let rising = values.windows(2).filter(|pair| pair[1] > pair[0]).count();
    if values.len() >= TOTAL_ROWS && values.is_sorted() && 10 * rising >= 9 * values.len() {
        return true;
    }
    let least = values.iter().copied().fold(f64::INFINITY, f64::min);
    let rises: Vec<f64> =
        values.windows(2).filter(|pair| pair[1] != least).map(|pair| pair[1] - pair[0]).collect();
    let usual = time::usual_interval(values).unwrap_or(f64::NAN);
    let steady = rises.iter().filter(|&&rise| (rise / usual - 1.0).abs() < 0.01).count();
    // A switch rises by 1 from its least value too, but no further.
    let goes_far = values.iter().any(|&value| value > least + 2.5 * usual);
    values.len() >= TELLING_ROWS && goes_far && 10 * steady >= 9 * rises.len()
}

/// Why a column's contents make it no observation. The fullest column has `fullest` numbers.
fn objection(contents: &Contents, col: usize, fullest: usize) -> Option<&'static str> {
    let (name, category) = (&contents.table.names[col], contents.category(col));
    let values = match &category {
        Some((_, codes)) => codes.iter().copied().filter(|code| !code.is_nan()).collect(),
        None => contents.values(col),
    };
    let (is_whole, is_telling) =
        (values.iter().all(|value| value.fract() == 0.0), values.len() >= TELLING_ROWS);
    Some(match category.map(|(words, _)| words.len()) {
        None if contents.count(col, |value| value == WORD) > values.len() => "text",
        _ if (values.len() as f64) <= (1.0 - SPARSE) * fullest as f64 => "often blank",
        Some(count) if !is_telling || count > FEW_WORDS || 5 * count > values.len() => "text",
        _ if is_telling && values.iter().all(|&value| value == values[0]) => "constant",
        _ if is_unnamed(name) || (is_whole && contents.is_called(col, &COUNTER_WORDS)) => "counters",
        None if counts(&values) => "counters",
        _ if is_whole && CLOCK_NAMES.contains(&&plain(name)[..]) => "clocks",
        None if contents.is_called(col, &TIME_WORDS) && is_telling && values.is_sorted() => "clocks",
        _ => return None,
    })
}

impl Survey {
    /// `ages` count each episode's days, months or the like, and `modes` say who was in control.
    pub(super) fn choose_observations(
        &mut self,
        contents: &Contents,
        sheet: &Sheet,
        ages: &[usize],
        modes: &[usize],
    ) -> Result<()> {
        if self.options.columns.obs.is_some() {
            return Ok(());
        }
        let names = &sheet.names;
        let (taken, finder, rewarded) =
            (self.options.columns.recogniser(), Finder::new(names), self.rewarded(names));
        let is_a_column = matches!(self.formula(), Some(Expression::Column(_)));
        let fullest = (0..names.len()).map(|col| contents.count(col, f64::is_finite)).max().unwrap_or(0);
        let reason = |col: usize| match plain(&names[col]) {
            _ if ages.contains(&col) => None,
            name if contents.is_called(col, &REWARD_WORDS) || name == "return" => Some("rewards"),
            _ if is_a_column && rewarded.contains(&col) => Some("rewards"),
            name if name.strip_prefix("next").is_some_and(|own| !finder.alike(own).is_empty()) => {
                Some("next values")
            }
            _ if rewarded.contains(&col) => None,
            _ if modes.contains(&col) => Some("the controller's mode"),
            _ if sheet.remarks.iter().any(|&(own, _)| own == col) => Some("remarks on the readings"),
            _ => objection(contents, col, fullest),
        };
        let is_free =
            |&col: &usize| ages.contains(&col) || !(taken.mentions(&names[col]) || names[col].is_empty());
        let mut observations = Vec::new();
        for col in (0..names.len()).filter(is_free) {
            let name = names[col].clone();
            match reason(col).map(|reason| (reason, self.left_out.iter().position(|(own, _)| *own == reason)))
            {
                None => observations.push(name),
                Some((_, Some(at))) => self.left_out[at].1.push(name),
                Some((reason, None)) => self.left_out.push((reason, vec![name])),
            }
        }
        self.options.columns.obs = Some(observations);
        Ok(())
    }
}
