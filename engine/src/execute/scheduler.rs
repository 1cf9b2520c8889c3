//! What the two executors share.

use super::journal::Journal;
use super::puller::Puller;
use super::runtime::Runtime;
use crate::plan::{Outcomes, Planner, State};

pub struct Scheduler<'a> {
    pub planner: Planner<'a>,
    pub journal: Journal<'a>,
    pub keep_going: bool,
    pub puller: Option<&'a Puller<'a>>,
    pub runtime: Runtime<'a>,
}

impl Scheduler<'_> {
    /// Splits a plan into the outcomes of what is cached, and the jobs that are not.
    pub fn take_cached(&mut self, plan: Outcomes) -> (Outcomes, Outcomes) {
        let (cached, rest): (Outcomes, Outcomes) =
            plan.into_iter().partition(|(_, planned)| planned.state == State::Cached);
        cached.iter().for_each(|(&i, outcome)| self.journal.add(&self.planner.jobs[i], outcome));
        (cached, rest)
    }
}
