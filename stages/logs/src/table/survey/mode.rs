//! Guessing the columns that say whether the controller or an operator was in charge.

use super::{Contents, Survey};
use crate::table::Expression;
use crate::table::columns::words;

const MANUAL: [&str; 3] = ["manual", "man", "hand"];
const AUTOMATIC: [&str; 2] = ["auto", "automatic"];
/// What may follow one of those in the name of a mode. After any other word, as in `auto_renew`, it is none.
#[rustfmt::skip]
const ENDINGS: [&str; 13] = [
    "mode", "flag", "status", "sts", "state", "control", "override", "operation", "active", "on", "enabled",
    "value", "op",
];

/// A column's name, in backticks if a formula needs them.
pub fn in_a_formula(name: &str) -> String {
    match Expression::parse(name) {
        Ok(Expression::Column(read)) if read == name => read,
        _ => format!("`{name}`"),
    }
}

/// The value that a flag of this name has under automatic control, unless it names both modes. `None` for a name
/// of something else.
fn automatic_value(name: &str) -> Option<Option<u8>> {
    let mut words = words(name);
    let has = |list: &[&str], words: &[String]| words.iter().any(|word| list.contains(&&word[..]));
    let names_both = has(&MANUAL, &words) && has(&AUTOMATIC, &words);
    let is_ending = |word: &mut String| ENDINGS.contains(&&word[..]) || word.parse::<u32>().is_ok();
    while words.pop_if(is_ending).is_some() {}
    let last = words.last()?.trim_end_matches(char::is_numeric);
    let value = [&MANUAL[..2], &AUTOMATIC].iter().position(|list| list.contains(&last))?;
    Some((!names_both).then_some(value as u8))
}

impl Survey {
    /// Makes the rows under automatic control the `baseline`, and gives the columns that mark them.
    pub(super) fn find_modes(&mut self, contents: &Contents) -> Vec<usize> {
        let (mut modes, mut conditions) = (Vec::new(), Vec::new());
        for (col, name) in contents.table.names.iter().enumerate() {
            if self.options.columns.is_action(name) {
                continue;
            }
            let values = contents.values(col);
            let is_flag = values.iter().all(|value| [0.0, 1.0].contains(value))
                && values.contains(&0.0)
                && values.contains(&1.0);
            let words = contents.category(col).map_or_else(Vec::new, |(words, _)| words);
            let find = |list: &[&str]| words.iter().find(|word| list.contains(&&word.to_lowercase()[..]));
            let condition = match (
                find(&MANUAL).zip(find(&AUTOMATIC)),
                automatic_value(name).filter(|_| is_flag),
            ) {
                (Some((manual, _)), _) => format!("!= '{manual}'"),
                (None, Some(Some(value))) => format!("== {value}"),
                (None, Some(None)) => {
                    self.guesses.push(format!("`{name}` may mark who was in control; give its value for the controller in `baseline`"));
                    continue;
                }
                (None, None) => continue,
            };
            self.guesses.push(format!(
                "`{name}` is taken to mark who was in control, so `baseline` leaves out the manual moves"
            ));
            conditions.push(format!("{} {condition}", in_a_formula(name)));
            modes.push(col);
        }
        if !conditions.is_empty() {
            self.options.baseline.get_or_insert(conditions.join(" and "));
        }
        modes
    }
}
