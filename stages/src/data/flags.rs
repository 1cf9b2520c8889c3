//! Finding where episodes end, from whatever marks a file has.

use super::Ending;

/// The marks of a file, one for each step where it has them.
pub struct Flags {
    pub steps: usize,
    pub terminals: Option<Vec<bool>>,
    pub timeouts: Option<Vec<bool>>,
}

impl Flags {
    /// A file that marks no timeouts is cut at `step_limit`. One that does is believed, since real
    /// files hold episodes a step shorter or longer than their limit.
    pub fn endings(self, step_limit: Option<usize>, notes: &mut Vec<String>) -> Vec<Ending> {
        let marked = |flags: &Option<Vec<bool>>, row: usize| flags.as_ref().is_some_and(|flags| flags[row]);
        let limit = step_limit.filter(|_| self.timeouts.is_none());
        let mut length = 0;
        let ending = |row| {
            length += 1;
            let ending = Ending::new(
                marked(&self.terminals, row),
                marked(&self.timeouts, row) || Some(length) == limit,
            );
            if ending != Ending::Continues {
                length = 0;
            }
            ending
        };
        let endings: Vec<Ending> = (0..self.steps).map(ending).collect();
        match limit {
            Some(limit) if endings.contains(&Ending::Timeout) => {
                notes.push(format!(
                    "no timeouts are marked, so episodes are cut at the limit of {limit} steps"
                ));
            }
            None if endings.iter().all(|&ending| ending == Ending::Continues) => {
                notes.push(
                    "no step ends an episode, so the data is one episode; set `step_limit` if it is several"
                        .to_owned(),
                );
            }
            _ => {}
        }
        endings
    }
}
