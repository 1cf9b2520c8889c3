//! Finding where episodes end, from whatever marks a file has.

use crate::Ending;

/// The marks of a file, one for each step where it has them.
#[derive(Default)]
pub struct Flags {
    pub terminals: Option<Vec<bool>>,
    pub timeouts: Option<Vec<bool>>,
    /// Ends of either kind. They are terminals unless the other two say otherwise.
    pub dones: Option<Vec<bool>>,
    /// Breaks in the log that were found rather than marked: a new episode number, a gap in time.
    pub cuts: Option<Vec<bool>>,
}

impl Flags {
    pub const ONE_EPISODE: &str =
        "no step ends an episode, so the data is one episode; set `step_limit` if it is several";

    /// A file that marks no timeouts is cut at `step_limit`. One that does is believed, since real
    /// files hold episodes a step shorter or longer than their limit.
    pub fn endings(self, steps: usize, step_limit: Option<usize>, notes: &mut Vec<String>) -> Vec<Ending> {
        let marked = |flags: &Option<Vec<bool>>, row: usize| flags.as_ref().is_some_and(|flags| flags[row]);
        let marks_timeouts = self.timeouts.is_some() || (self.dones.is_some() && self.terminals.is_some());
        let limit = step_limit.filter(|_| !marks_timeouts);
        let (mut length, mut limited) = (0, false);
        let ending = |row| {
            length += 1;
            let done = marked(&self.dones, row);
            let timeout = marked(&self.timeouts, row) || Some(length) == limit;
            let terminal =
                if self.terminals.is_some() { marked(&self.terminals, row) } else { done && !timeout };
            limited |= Some(length) == limit && !(terminal || done || marked(&self.cuts, row));
            let ending = Ending::new(terminal, timeout || done || marked(&self.cuts, row));
            if ending != Ending::Continues {
                length = 0;
            }
            ending
        };
        let endings: Vec<Ending> = (0..steps).map(ending).collect();
        match limit {
            Some(limit) if limited => notes
                .push(format!("no timeouts are marked, so episodes are cut at the limit of {limit} steps")),
            None if endings.iter().all(|&ending| ending == Ending::Continues) => {
                notes.push(Self::ONE_EPISODE.to_owned());
            }
            _ => {}
        }
        endings
    }
}
