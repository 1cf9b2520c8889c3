//! Putting a table's rows in the order of their steps: each series by itself, and its oldest row first.

use super::mapping::Mapping;
use super::numerals;
use super::rows::Rows;
use super::typed::Table;
use anyhow::{Result, ensure};
use gelato_base::error::hinted;
use std::collections::{HashMap, HashSet};
use std::hash::Hash;

/// A number for each distinct key, in the order that they first appear.
pub fn numbered<K: Hash + Eq>(keys: impl Iterator<Item = K>) -> Vec<usize> {
    let mut known = HashMap::new();
    let number = |key| {
        let next = known.len();
        *known.entry(key).or_insert(next)
    };
    keys.map(number).collect()
}

/// Each row that is not the first of its series, after the row before it there.
pub fn successive<K: Hash + Eq>(series: &[K]) -> impl Iterator<Item = (usize, usize)> {
    let mut last = HashMap::new();
    series.iter().enumerate().filter_map(move |(row, key)| Some((last.insert(key, row)?, row)))
}

/// A column of ids, or an empty one for each row. A blank keeps the id above it in its lane.
pub fn ids(table: &Table, col: Option<usize>, lanes: &[usize]) -> Vec<String> {
    let Some(mut ids) = col.map(|col| table.texts(col)) else { return vec![String::new(); table.rows()] };
    for (above, row) in successive(lanes) {
        if numerals::is_blank(&ids[row]) {
            ids[row] = ids[above].clone();
        }
    }
    ids
}

impl Rows {
    /// Brings together the rows of each series, where several were logged in turn. `episodes` are the rows' ids.
    pub fn order(
        &mut self,
        episodes: &[String],
        mapping: &Mapping,
        names: &[String],
        notes: &mut Vec<String>,
    ) -> Result<()> {
        let mut order: Vec<usize> = (0..self.count()).collect();
        let is_reversed = self.times.as_ref().is_some_and(|times| times.newest_first(&self.series));
        if is_reversed {
            notes.push("the newest row comes first, so the rows are read from the bottom".to_owned());
            order.reverse();
        }
        let mut by_time = false;
        let is_one_lane = self.lanes.iter().all(|&lane| lane == 0);
        if let Some(row) = self.first_return().filter(|_| is_one_lane && mapping.episode.is_some()) {
            by_time = self.times_tell_rows_apart();
            let is_ordered = by_time || self.turns_are_in_order(mapping);
            ensure!(
                is_ordered || !mapping.next_obs.is_empty(),
                hinted(
                    format!(
                        "{}: episode `{}` comes back after others",
                        self.cells.place(row, &names[mapping.episode.expect("only episodes split a lane")]),
                        episodes[row]
                    ),
                    "name the column that orders an episode's rows in `columns.time`, or sort the rows by episode, \
                     and then by time"
                )
            );
            if is_ordered {
                // By their ids, as if the table had been sorted by them.
                let mut sorted: Vec<&String> = episodes.iter().collect::<HashSet<_>>().into_iter().collect();
                sorted.sort_by(|a, b| alphanumeric_sort::compare_str(a, b).then(a.cmp(b)));
                let places: HashMap<&String, usize> = sorted.into_iter().zip(0..).collect();
                self.lanes = episodes.iter().map(|id| places[id]).collect();
            }
        } else if is_reversed {
            self.lanes = numbered(self.lanes.iter().rev()).into_iter().rev().collect();
        }
        if !order.is_sorted_by_key(|&row| self.lanes[row]) {
            let [forward, back, _] =
                self.times.as_ref().map_or([0; 3], |times| times.directions(&self.series));
            // A time that goes back now and then is a clock at midnight, or at the end of summer time.
            if by_time && 9 * if is_reversed { forward } else { back } > forward.max(back) {
                order.sort_by(|&a, &b| self.seconds()[a].total_cmp(&self.seconds()[b]));
            }
            order.sort_by_key(|&row| self.lanes[row]);
            let count = self.lanes[order[order.len() - 1]] + 1;
            notes.push(format!("{count} series take turns in the rows, and each is read by itself"));
        }
        if !order.is_sorted() {
            self.keep(&order);
        }
        Ok(())
    }

    /// The first row on which an episode comes back, if the rows of episodes alternate. Where they come back only
    /// after long runs, their ids are used again.
    fn first_return(&self) -> Option<usize> {
        let returns: Vec<usize> =
            successive(&self.series).filter(|(last, row)| last + 1 < *row).map(|(_, row)| row).collect();
        let changes = self.series.windows(2).filter(|pair| pair[0] != pair[1]).count();
        returns.first().copied().filter(|_| 3 * changes > self.count())
    }

    fn times_tell_rows_apart(&self) -> bool {
        let mut seen = HashSet::new();
        let is_new = |(series, time): (&u64, &f64)| !time.is_nan() && seen.insert((*series, time.to_bits()));
        self.times.is_some() && self.series.iter().zip(self.seconds()).all(is_new)
    }

    /// Whether episodes that alternate are in order, and not shuffled. They then take steady turns, or have a row
    /// each in every round, or have a time or an observation that rises within each.
    fn turns_are_in_order(&self, mapping: &Mapping) -> bool {
        let pairs: Vec<(usize, usize)> = successive(&self.series).collect();
        let (mut rounds, mut strides, mut steady) = (vec![0; self.count()], vec![0; self.count()], 0);
        for &(last, row) in &pairs {
            (rounds[row], strides[row]) = (rounds[last] + 1, row - last);
            steady += usize::from(strides[last] == 0 || strides[last] == strides[row]);
        }
        let mostly = |count: usize| 10 * count >= 9 * pairs.len();
        let rises =
            |values: &[f64]| mostly(pairs.iter().filter(|&&(last, row)| values[row] > values[last]).count());
        let observed = mapping.obs.iter().map(|&col| &self.cells.numbers[col][..]);
        mostly(steady)
            || rounds.is_sorted()
            || observed.chain(self.times.iter().map(|times| &times.seconds[..])).any(rises)
    }
}
