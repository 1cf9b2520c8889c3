//! Stages that train agents of one shape on one GPU, at the same time, make their updates as one batch.
//!
//! Each stage keeps its own thread, batches, rollouts and checkpoints. It hands in a batch and waits, and the last
//! to do so updates the stack. Stages join and leave at any step.

use super::Sac;
use super::inputs::Request;
use super::stacking::Shape;
use crate::imagine::Batch;
use gelato_nn::{self as nn, Logged, Recorded};
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::{Arc, Condvar, Mutex, PoisonError, Weak};

static COHORTS: Mutex<Vec<Weak<Cohort>>> = Mutex::new(Vec::new());

const FAILED: &str = "a stage that trained in one batch with this one has failed";

/// A SAC agent that trains alone on the default backend, and in a cohort elsewhere.
pub struct Agent {
    /// Its state until it has a seat.
    first: Sac,
    seat: Option<Seat>,
}

impl Agent {
    pub fn new(sac: Sac) -> Self {
        Self { first: sac, seat: None }
    }

    pub fn current(&self) -> Cow<'_, Sac> {
        self.seat.as_ref().map_or(Cow::Borrowed(&self.first), |seat| Cow::Owned(seat.current()))
    }

    /// Its state, to be changed. It leaves its cohort until its next update.
    pub fn alone(&mut self) -> &mut Sac {
        if let Some(seat) = self.seat.take() {
            self.first = seat.current();
        }
        &mut self.first
    }

    /// As [`Sac::learn`]. It may wait for other stages, so it must not run on threads that they need.
    pub fn update(&mut self, step: usize, batch: Batch, imitation: Option<Vec<f32>>) -> Logged {
        if self.seat.is_none() && !nn::on_host(&self.first.device()) {
            self.seat = Seat::take(&self.first);
        }
        match &self.seat {
            Some(seat) => seat.update(Request { step, batch, imitation }),
            None => self.first.learn(step, batch, imitation),
        }
    }
}

struct Cohort {
    shape: Shape,
    state: Mutex<State>,
    changed: Condvar,
}

/// Agents are known by the number of their seat.
#[derive(Default)]
struct State {
    seats: usize,
    stack: Option<Recorded<Sac>>,
    /// The stack's members, in order.
    stacked: Vec<usize>,
    /// Those that wait for a round in which the actor is due when theirs is.
    apart: BTreeMap<usize, Sac>,
    requests: BTreeMap<usize, Request>,
    replies: BTreeMap<usize, Logged>,
}

impl State {
    fn agent(&self, seat: usize) -> Sac {
        match self.stack.as_ref().zip(self.stacked.iter().position(|&own| own == seat)) {
            Some((stack, place)) => stack.current().member(place),
            None => self.apart[&seat].clone(),
        }
    }

    fn restack(&mut self, seats: Vec<usize>) {
        if seats != self.stacked {
            let members: Vec<Sac> = seats.iter().map(|&seat| self.agent(seat)).collect();
            self.apart.retain(|seat, _| !seats.contains(seat));
            self.stack = members.first().map(|first| Recorded::new(Sac::join(&members), &first.device()));
            self.stacked = seats;
        }
    }

    fn is_ready(&self) -> bool {
        self.stacked.iter().all(|seat| self.requests.contains_key(seat))
    }

    /// Updates the stack, after adding those that are in step with it.
    fn round(&mut self, actor_every: usize) {
        let phase = |seat: &usize| self.requests[seat].step % actor_every;
        let due = self.stacked.iter().chain(self.requests.keys()).map(phase).next();
        self.restack(self.requests.keys().copied().filter(|seat| Some(phase(seat)) == due).collect());

        let requests: Vec<Request> =
            self.stacked.iter().filter_map(|seat| self.requests.remove(seat)).collect();
        let logged = self.stack.as_mut().expect("someone asked").update(|stack| stack.prepare(requests));
        for (place, &seat) in self.stacked.iter().enumerate() {
            let own = logged.iter().map(|(name, all)| (*name, all.clone().narrow(0, place, 1)));
            self.replies.insert(seat, own.collect());
        }
    }
}

pub(super) struct Seat {
    cohort: Arc<Cohort>,
    number: usize,
}

impl Seat {
    /// `None` for an agent that cannot be stacked.
    pub fn take(sac: &Sac) -> Option<Self> {
        let shape = sac.shape()?;
        let mut all = COHORTS.lock().unwrap_or_else(PoisonError::into_inner);
        all.retain(|cohort| cohort.strong_count() > 0);
        let found =
            all.iter().filter_map(Weak::upgrade).find(|own| own.shape == shape && !own.state.is_poisoned());
        let cohort = found.unwrap_or_else(|| {
            let new = Arc::new(Cohort { shape, state: Mutex::default(), changed: Condvar::new() });
            all.push(Arc::downgrade(&new));
            new
        });
        let mut state = cohort.state.lock().expect(FAILED);
        let number = state.seats;
        state.seats += 1;
        state.apart.insert(number, sac.clone());
        drop(state);
        Some(Self { cohort, number })
    }

    pub fn current(&self) -> Sac {
        self.cohort.state.lock().expect(FAILED).agent(self.number)
    }

    pub fn update(&self, request: Request) -> Logged {
        let Cohort { shape, state, changed } = &*self.cohort;
        let mut state = state.lock().expect(FAILED);
        state.requests.insert(self.number, request);
        loop {
            if let Some(logged) = state.replies.remove(&self.number) {
                return logged;
            }
            if state.is_ready() {
                state.round(shape.actor_every);
                changed.notify_all();
            } else {
                state = changed.wait(state).expect(FAILED);
            }
        }
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        // First, so that the others wake even if restacking panics. They need the lock to go on.
        let state = self.cohort.state.lock();
        self.cohort.changed.notify_all();
        if let Ok(mut state) = state {
            let others = state.stacked.iter().copied().filter(|&seat| seat != self.number).collect();
            state.restack(others);
            state.apart.remove(&self.number);
        }
    }
}
