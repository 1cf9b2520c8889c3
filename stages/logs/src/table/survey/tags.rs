//! Guessing whether a table is a long one, and which of its columns hold the tags, the values and the times.

use super::order::TIME_WORDS;
use super::{Contents, Survey};
use crate::names::plain;
use crate::table::mapping::Finder;
use crate::table::typed::{Cell, Sheet};
use crate::table::{ALL_ROWS, long};
use anyhow::Result;
use std::collections::HashSet;

const VALUE_WORDS: [&str; 4] = ["value", "val", "reading", "state"];

impl Survey {
    /// A table is a long one if the action is no column of it, but stands in one.
    pub(super) fn find_tags(&mut self, sheet: &Sheet) -> Result<()> {
        let (names, finder) = (&sheet.names, Finder::new(&sheet.names));
        let action =
            self.options.columns.action.iter().flatten().next().filter(|own| finder.alike(own).is_empty());
        let usual = long::places(names, &self.options)?;
        if action.is_none() && usual.is_none() {
            return Ok(());
        }
        let contents = Contents::new(sheet.read_all(ALL_ROWS, &self.options)?)?;
        let table = &contents.table;
        let holds_the_action = |&col: &usize| {
            let is_it =
                |cell| matches!(cell, Cell::Text(tag) if action.is_some_and(|own| plain(own) == plain(tag)));
            table.columns[col].cells().any(is_it)
        };
        let given = |name: &Option<String>| finder.find(name.as_ref()?).ok();
        let columns = &self.options.columns;
        let tag = given(&columns.tag).or_else(|| (0..names.len()).find(holds_the_action));
        let Some(tag) = tag.or(usual.map(|[tag, _]| tag)) else { return Ok(()) };

        // The values are named so, or are numbers that are no time. Of those, they vary the most.
        let merit = |&col: &usize| {
            let values = contents.values(col);
            let falls = values.windows(2).filter(|pair| pair[1] < pair[0]).count();
            let rises = values.windows(2).filter(|pair| pair[1] > pair[0]).count();
            let is_a_time = contents.is_called(col, &TIME_WORDS) || 10 * falls.min(rises) < falls.max(rises);
            let distinct = values.iter().map(|value| value.to_bits()).collect::<HashSet<_>>().len();
            (distinct > 2 && contents.is_called(col, &VALUE_WORDS), distinct > 1 && !is_a_time, distinct)
        };
        let found = (0..names.len()).rev().filter(|&col| col != tag).max_by_key(merit);
        let named = given(&columns.value).or(usual.map(|[_, value]| value).filter(|&value| value != tag));
        let Some(value) = named.or(found) else { return Ok(()) };

        let columns = &mut self.options.columns;
        (columns.tag, columns.value) = (Some(names[tag].clone()), Some(names[value].clone()));
        let complete = columns.completed(names)?;
        let mut times = long::time_candidates(table, [tag, value], &self.options);
        // A clock takes its day from a column called `date`.
        times.sort_by_key(|&col| (plain(&names[col]) == "date", !contents.is_called(col, &TIME_WORDS)));
        let Some(time) = given(&complete.time).or(times.first().copied()) else { return Ok(()) };
        if complete.time.is_none() {
            self.guesses.push(format!("`{}` is taken for the time", names[time]));
            self.options.columns.time = Some(names[time].clone());
        }

        // Where most tags and times stand twice, a column of labels that tells the readings apart names their units.
        let date = finder.date_beside(time);
        let distinct = |columns: &[Option<usize>]| {
            let key = |row| columns.iter().flatten().map(|&col| table.text(col, row)).collect::<Vec<_>>();
            (0..table.rows()).map(key).collect::<HashSet<_>>().len()
        };
        let moments = distinct(&[Some(tag), Some(time), date]);
        let tells_apart = |&col: &usize| {
            distinct(&[Some(col)]) * moments <= 2 * table.rows()
                && distinct(&[Some(tag), Some(time), date, Some(col)]) == table.rows()
        };
        if 4 * moments < 3 * table.rows()
            && complete.env.or(complete.episode).is_none()
            && let Some(col) = (0..names.len()).filter(|&col| col != value).find(tells_apart)
        {
            self.take_for_environments(&names[col]);
        }
        Ok(())
    }
}
