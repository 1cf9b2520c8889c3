//! Sources that hold the same stretch of one log, as two downloads from a historian often do.

use crate::stamp::Stamp;
use crate::stamp::{digest, is_one_log};
use crate::{Ending, LeftOut, Loaded};
use std::collections::{BTreeMap, HashMap};

/// Leaves out of each part the moments that an earlier part of the same log holds.
pub fn read_each_moment_once(parts: &mut [(String, Loaded)]) {
    if parts.len() < 2 {
        return;
    }
    let (mut first_holder, mut moments) = (HashMap::new(), Vec::<HashMap<u64, usize>>::new());
    for part in 0..parts.len() {
        let (earlier, (_, loaded)) =
            parts[..=part].split_last_mut().map(|(own, earlier)| (earlier, own)).expect("it is last");
        let Loaded { logs, stamps, .. } = &*loaded;
        let mut same = BTreeMap::<usize, usize>::new();
        for (step, stamp) in stamps.iter().enumerate() {
            let values = logs.observations.row(step).iter().chain(logs.actions.row(step));
            let values: Vec<u32> = values.map(|value| value.to_bits()).collect();
            *same.entry(*first_holder.entry(digest((stamp.moment, values))).or_insert(part)).or_default() +=
                1;
        }
        let shared =
            |other: usize| stamps.iter().filter(|stamp| moments[other].contains_key(&stamp.moment)).count();
        same.retain(|&other, &mut same| other != part && is_one_log(same, shared(other)));
        let is_new = |stamp: &Stamp| same.keys().all(|&other| !moments[other].contains_key(&stamp.moment));
        let is_kept: Vec<bool> = stamps.iter().map(is_new).collect();
        // An earlier part's last row has nothing after it, where this part may go on.
        for ((step, stamp), &other) in
            stamps.iter().enumerate().flat_map(|own| same.keys().map(move |other| (own, other)))
        {
            let theirs = &mut earlier[other].1.logs;
            let last = moments[other].get(&stamp.moment).filter(|&&last| theirs.successor(last).is_none());
            last.zip(logs.successor(step))
                .into_iter()
                .for_each(|(&last, next)| theirs.set_successor(last, next));
        }
        if let Some(&other) = same.keys().next().filter(|_| is_kept.contains(&false)) {
            let count = leave_out(loaded, &is_kept);
            loaded
                .notes
                .push(format!("{count} steps overlap `{}`, and are read only there", earlier[other].0));
        }
        moments.push(loaded.stamps.iter().map(|stamp| stamp.moment).zip(0..).collect());
    }
}

/// It gives the number of steps that go.
fn leave_out(loaded: &mut Loaded, is_kept: &[bool]) -> usize {
    let (kept, gone): (Vec<usize>, Vec<usize>) = (0..is_kept.len()).partition(|&step| is_kept[step]);
    for (line, span) in gone.iter().map(|&step| loaded.stamps[step].lines) {
        let lines = loaded.lines.get_or_insert_default();
        lines.read -= span;
        lines.leave_out(LeftOut::Overlap, line, span);
    }
    let logs = &loaded.logs;
    let ending = |step: usize| match logs.ending(step) {
        Ending::Continues if !is_kept[step + 1] => Ending::Timeout,
        other => other,
    };
    let rest = logs.rebuilt(&kept, ending, |step| logs.successor(step));
    loaded.keep_steps(rest, &kept);
    gone.len()
}
