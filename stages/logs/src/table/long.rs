//! Long tables, with a time, a tag and a value on each row, as historians export them. Each tag becomes a column.

use super::columns::is_unnamed;
use super::mapping::Finder;
use super::moments::Origin;
use super::numerals::FAULT;
use super::order::numbered;
use super::typed::{Cell, EMPTY, Sheet, Table, Wanted};
use super::{TableOptions, time};
use crate::names::plain;
use crate::{LeftOut, limits, listed};
use anyhow::{Context, Result, bail, ensure};
use gelato_base::error::hinted;
use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

/// Readings within this share of the usual interval belong to one row, since a logger polls its tags in turn.
const SAME_ROW: f64 = 0.25;
/// If more of the readings than this share repeat a tag and a time, the table holds several series.
const REPEATS_ALLOWED: f64 = 0.05;
/// Under these names, a column marks a bad reading by a word that begins with `Bad`.
const QUALITY: [&str; 3] = ["quality", "status", "statuscode"];
/// Or, where some reading has OPC's code for a good one, by a code for a bad one.
const OPC_GOOD: f64 = 192.0;
const OPC_BAD: Range<f64> = 0.0..64.0;
/// Under these, by 0 or `false`.
const VALIDITY: [&str; 5] = ["validity", "valid", "isvalid", "good", "isgood"];

/// Where a column of the wide table has its cells from.
#[derive(Clone, Copy)]
enum Source {
    /// The time or the date, of the reading that times the row.
    Time(usize),
    /// This column of one tag's readings: the value, or an attribute that only some tags have.
    Tag(usize, usize),
    /// What all the row's readings have in this column. Where they differ, it is a blank.
    Shared(usize),
}

struct Long {
    narrow: Table,
    sources: Vec<Source>,
    value: usize,
    /// Each reading's series and time, its tag, and whether it is marked as bad.
    moments: Vec<(usize, f64)>,
    tags: Vec<usize>,
    is_bad: Vec<bool>,
    /// Whether a row has the time of its last reading, so that none of its values comes from after it.
    is_timed_last: bool,
}

/// The places of the tag and the value, if the settings name them, or if they have the usual names and the
/// table has no column for the action.
pub fn places(names: &[String], options: &TableOptions) -> Result<Option<[usize; 2]>> {
    let (columns, finder) = (options.columns.completed(names)?, Finder::new(names));
    let has_action = columns.action.iter().flatten().any(|name| finder.find(name).is_ok());
    let (tag, value) = options.columns.tag_and_value(names);
    match tag.zip(value).filter(|(tag, value)| !tag.is_empty() && !value.is_empty()) {
        Some((tag, value)) if options.columns.tag.is_some() || !has_action => {
            Ok(Some([finder.find(&tag)?, finder.find(&value)?]))
        }
        _ => Ok(None),
    }
}

/// The columns beside the tag and the value that hold dates or clocks, or else all that could be times.
pub fn time_candidates(narrow: &Table, [tag, value]: [usize; 2], options: &TableOptions) -> Vec<usize> {
    let others = (0..narrow.names.len()).filter(|col| ![tag, value].contains(col));
    let (mut dated, mut numeric) = (Vec::new(), Vec::new());
    for col in others {
        match time::read(narrow, col, None, options, &mut Vec::new()) {
            Ok(times) if times.seconds.iter().any(|time| time.is_nan()) => {}
            Ok(times) if times.origin != Origin::Number => dated.push(col),
            Ok(_) if !is_unnamed(&narrow.names[col]) => numeric.push(col),
            Err(_) if time::looks_like_times(narrow, col) => dated.push(col),
            _ => {}
        }
    }
    if dated.is_empty() { numeric } else { dated }
}

/// A long table with a column for each tag, whose time `options` then name. Any other table stays as it is.
pub fn widened(sheet: Sheet, options: &mut TableOptions, rows: usize) -> Result<Sheet> {
    let Some([tag, value]) = places(&sheet.names, options)? else { return Ok(sheet) };
    let narrow = sheet.read_all(rows, options)?;
    let (names, mut notes) = (&sheet.names, sheet.notes);
    let (columns, finder) = (options.columns.completed(names)?, Finder::new(names));
    let time = match columns.time.filter(|name| !name.is_empty()) {
        Some(name) => finder.find(&name)?,
        None => match time_candidates(&narrow, [tag, value], options)[..] {
            [only] => only,
            [] => bail!(hinted("the table has tags and values, but no time", "name it in `columns.time`")),
            ref several => {
                let several: Vec<&String> = several.iter().map(|&col| &names[col]).collect();
                bail!(hinted(
                    format!("{} could each be the time", listed(&several, 8)),
                    "name it in `columns.time`"
                ))
            }
        },
    };
    options.columns.time.get_or_insert_with(|| names[time].clone());
    notes.push(format!(
        "each tag in `{}` is taken as a column, with its values from `{}`",
        names[tag], names[value]
    ));
    let date = finder.date_beside(time);
    let seconds = time::read(&narrow, time, date, options, &mut Vec::new())?.seconds;
    if let Some(row) = seconds.iter().position(|time| time.is_nan()) {
        bail!("{}: the reading has no time", narrow.place(time, row));
    }
    let ids: Vec<usize> = [columns.env, columns.episode]
        .iter()
        .flatten()
        .filter(|name| !name.is_empty())
        .filter_map(|name| finder.find(name).ok())
        .collect();
    let id = |row: usize| ids.iter().map(|&col| narrow.text(col, row)).collect::<Vec<_>>();
    let moments = numbered((0..narrow.rows()).map(id)).into_iter().zip(seconds).collect();

    let tags = numbered((0..narrow.rows()).map(|row| narrow.text(tag, row).to_lowercase()));
    let mut wide = vec![(names[time].clone(), Source::Time(time))];
    for (row, &own) in tags.iter().enumerate() {
        if own + 1 == wide.len() {
            wide.push((narrow.text(tag, row), Source::Tag(own, value)));
        }
    }
    let count = wide.len() - 1;
    limits::check_size(0, count).context("each tag becomes a column")?;

    let (mut is_bad, mut remarks) = (vec![false; narrow.rows()], Vec::new());
    for col in (0..names.len()).filter(|col| ![time, tag, value].contains(col)) {
        let (name, cells) = (plain(&names[col]), || narrow.columns[col].cells());
        let [is_quality, is_validity] = [&QUALITY[..], &VALIDITY].map(|usual| usual.contains(&&name[..]));
        let is_opc = is_quality && cells().any(|cell| narrow.number(col, cell) == Some(OPC_GOOD));
        for (is_bad, cell) in is_bad.iter_mut().zip(cells()) {
            *is_bad |=
                is_quality && matches!(cell, Cell::Text(word) if word.to_lowercase().starts_with("bad"));
            *is_bad |= is_opc && narrow.number(col, cell).is_some_and(|code| OPC_BAD.contains(&code));
            *is_bad |= is_validity && narrow.number(col, cell) == Some(0.0);
        }
        if wide[..=count].iter().all(|(own, _)| plain(own) != name) {
            remarks.push((wide.len(), is_quality || is_validity));
            wide.push((
                names[col].clone(),
                if Some(col) == date { Source::Time(col) } else { Source::Shared(col) },
            ));
        }
        let holders: BTreeSet<usize> =
            cells().zip(&tags).filter(|(cell, _)| *cell != EMPTY).map(|(_, tag)| *tag).collect();
        if holders.len() < count && !is_quality && !is_validity {
            for tag in holders {
                wide.push((format!("{}.{}", wide[tag + 1].0, names[col]), Source::Tag(tag, col)));
            }
        }
    }
    if let bad @ 1.. = is_bad.iter().filter(|&&is_bad| is_bad).count() {
        notes.push(format!("{bad} readings are marked as bad or not valid, so they are blanks"));
    }
    let (names, sources) = wide.into_iter().unzip();
    let long =
        Long { narrow, sources, value, moments, tags, is_bad, is_timed_last: options.resample.is_some() };
    let fill = Box::new(move |table: &mut Table, wanted: Wanted| long.fill(table, wanted));
    Ok(Sheet { notes, remarks, guesses: sheet.guesses, ..Sheet::new(names, "long table", fill) })
}

impl Long {
    /// The usual interval of the tag that has the most of these readings, which are in order of time.
    fn interval(&self, readings: &[usize]) -> f64 {
        let mut counts = vec![0; self.sources.len()];
        readings.iter().for_each(|&reading| counts[self.tags[reading]] += 1);
        let commonest = (0..counts.len()).max_by_key(|&tag| counts[tag]);
        let own = readings.iter().filter(|&&reading| Some(self.tags[reading]) == commonest);
        time::usual_interval(&own.map(|&reading| self.moments[reading].1).collect::<Vec<_>>()).unwrap_or(0.0)
    }

    /// Whether each tag gives one of these columns.
    fn tags_of(&self, columns: impl Iterator<Item = usize>) -> Vec<bool> {
        let mut gives = vec![false; self.sources.len()];
        for col in columns {
            if let Source::Tag(tag, _) = self.sources[col] {
                gives[tag] = true;
            }
        }
        gives
    }

    fn fill(&self, wide: &mut Table, Wanted { columns, asides, .. }: Wanted) -> Result<()> {
        let Table { unit, decimal, points_may_group, ref lines, .. } = self.narrow;
        (wide.unit, wide.decimal, wide.points_may_group) = (unit, decimal, points_may_group);
        wide.ledger = self.narrow.ledger.clone();
        let is_read = self.tags_of(columns.iter().copied());
        let is_sampled = self.tags_of(columns.iter().copied().filter(|col| !asides.contains(col)));
        let mut order: Vec<usize> = (0..self.tags.len()).collect();
        order.sort_by(|&a, &b| self.moments[a].partial_cmp(&self.moments[b]).expect("no time is blank"));
        let (readings, mut others): (Vec<usize>, Vec<usize>) =
            order.into_iter().partition(|&reading| is_sampled[self.tags[reading]]);
        for &reading in &others {
            match lines[reading] {
                (_, span) if is_read[self.tags[reading]] => wide.ledger.read += span,
                (line, span) => wide.ledger.leave_out(LeftOut::OtherTag, line, span),
            }
        }
        others.retain(|&reading| is_read[self.tags[reading]]);

        let (reach, mut repeats) = (SAME_ROW * self.interval(&readings), Vec::new());
        let (mut rest, mut others) = (&readings[..], &others[..]);
        while let Some(&first) = rest.first() {
            let (series, start) = self.moments[first];
            let [row, earlier] = [&mut rest, &mut others].map(|readings| {
                let count =
                    readings.partition_point(|&reading| self.moments[reading] <= (series, start + reach));
                readings.split_off(..count).expect("they were counted")
            });
            let mut latest = HashMap::new();
            for &reading in row {
                if let Some(before) = latest.insert(self.tags[reading], reading) {
                    wide.ledger.leave_out(LeftOut::Superseded, lines[before].0, lines[before].1);
                    let [old, new] = [before, reading].map(|own| self.narrow.columns[self.value].cell(own));
                    repeats.extend(
                        (old != new && self.moments[before] == self.moments[reading]).then_some(reading),
                    );
                }
            }
            let span = latest.values().map(|&reading| lines[reading].1).sum();
            // A tag that only a condition reads gives its last reading since the row before.
            let earlier = earlier.iter().filter(|&&reading| self.moments[reading].0 == series);
            latest.extend(earlier.map(|&reading| (self.tags[reading], reading)));
            for &col in columns {
                let (cell, reading) = self.cell(self.sources[col], row, &latest);
                wide.columns[col].push(cell);
                wide.columns[col].lines.push(lines[reading].0);
            }
            wide.end_row(lines[first].0, span)?;
        }
        ensure!(
            repeats.len() as f64 <= REPEATS_ALLOWED * readings.len() as f64,
            hinted(
                format!(
                    "{unit} {}: `{}` has another value at the same time, as tags do on {} readings",
                    lines[repeats[0]].0,
                    wide.names[self.tags[repeats[0]] + 1],
                    repeats.len()
                ),
                "if the table holds several units, name their column in `columns.env`"
            )
        );
        Ok(())
    }

    /// A cell of the row that these readings make, and the reading that it is from. `latest` is each tag's last one.
    fn cell(&self, source: Source, row: &[usize], latest: &HashMap<usize, usize>) -> (Cell<'_>, usize) {
        let of = |col: usize, reading: usize| (self.narrow.columns[col].cell(reading), reading);
        match source {
            Source::Time(col) => of(col, row[if self.is_timed_last { row.len() - 1 } else { row.len() / 2 }]),
            Source::Tag(tag, col) => match latest.get(&tag) {
                Some(&reading) if self.is_bad[reading] => (Cell::Number(FAULT), reading),
                Some(&reading) => of(col, reading),
                None => (EMPTY, row[0]),
            },
            Source::Shared(col) => {
                let mut filled =
                    row.iter().map(|&reading| of(col, reading)).filter(|(cell, _)| *cell != EMPTY);
                let (cell, reading) = filled.next().unwrap_or((EMPTY, row[0]));
                (if filled.all(|(other, _)| other == cell) { cell } else { Cell::Number(FAULT) }, reading)
            }
        }
    }
}
