//! Playing a logged stretch again with other actions.
//!
//! A model gives only how far each reading departs from the logged one. So the noise and the unmeasured disturbances of
//! the stretch come back as they were, and the logged actions give the logged readings exactly.

use crate::tape::{LANES, Lanes, Tape, Var};
use crate::{Equation, Model, Record, System};
use anyhow::Result;
use gelato_base::arrays::Matrix;
use gelato_control::{Moment, Outcome, Plant};

/// A reading departs from the logs by at most this many times its logged range, so that an unstable loop stays finite.
const FURTHEST: f32 = 10.0;

/// What the fitted model gets wrong of each logged step. It is 0 on steps that have too short a past.
pub struct Residuals(Matrix);

impl Residuals {
    pub fn new(system: &System, record: &Record) -> Self {
        let (steps, terms) = (record.logs.steps(), &system.terms);
        let of_equation = |own: &Equation| {
            let bend = |row| {
                terms
                    .of(terms.scaled(record, row), own.bend.len())
                    .iter()
                    .zip(&own.bend)
                    .map(|(a, b)| a * b)
                    .sum()
            };
            let bends: Vec<f64> =
                if own.bend.is_empty() { Vec::new() } else { (0..steps).map(bend).collect() };
            let residual = |row: usize| {
                let linear = own.taps.iter().flat_map(|(signal, taps)| {
                    taps.iter()
                        .enumerate()
                        .map(move |(lag, tap)| tap * f64::from(record.at(row, *signal, lag)))
                });
                let bent = own.bend_taps.iter().enumerate().map(|(lag, tap)| tap * bends[row - lag]);
                (record.change(row, own.column) - own.constant - linear.chain(bent).sum::<f64>()) as f32
            };
            let past = own.memory().max(own.bend_taps.len());
            Vec::from_iter((0..steps).map(|row| if record.has_past(row, past) { residual(row) } else { 0.0 }))
        };
        Self(Matrix::from_rows(steps, system.fitted.0.iter().map(of_equation)))
    }

    pub fn at(&self, row: usize, equation: usize) -> f32 {
        self.0.row(equation)[row]
    }
}

/// How one actuator differs from the logged one, in each episode.
#[derive(Clone, Copy)]
pub struct Mismatch {
    /// What a move is multiplied by.
    pub gain: Lanes,
    /// The share of a step that it comes late by.
    pub delay: Lanes,
    /// What is added to its position.
    pub load: Lanes,
}

impl Mismatch {
    pub fn of_gain(gain: f32) -> Self {
        Self { gain: Lanes([gain; LANES]), delay: Lanes::ZERO, load: Lanes::ZERO }
    }
}

pub struct Replay<'a> {
    tape: &'a Tape,
    system: &'a System,
    model: &'a Model,
    record: &'a Record<'a>,
    /// The logged step that each episode takes next. It stays on the last of a logged episode.
    pub rows: [usize; LANES],
    /// For each action: the gain, the delay, its effect at a position of 0, and its last position.
    actuators: Vec<[Var<'a>; 4]>,
    /// For each signal, how far it has departed from the logs on each step. Replayed ones have none.
    departures: Vec<Vec<Var<'a>>>,
    /// The same for each equation's polynomial.
    bends: Vec<Vec<Var<'a>>>,
}

impl<'a> Replay<'a> {
    pub fn new(
        tape: &'a Tape,
        system: &'a System,
        model: &'a Model,
        record: &'a Record,
        rows: [usize; LANES],
        mismatches: &[Mismatch],
    ) -> Self {
        let actuator = |(signal, own): (usize, &Mismatch)| {
            let start = Lanes::of(|lane| record.at(rows[lane], signal, 1));
            let at_zero = Lanes::of(|lane| (1.0 - own.gain.0[lane]) * start.0[lane] + own.load.0[lane]);
            [own.gain, own.delay, at_zero, start].map(|lanes| tape.given(lanes))
        };
        let mut departures = vec![Vec::new(); record.signals()];
        system.predicted().for_each(|col| departures[col].push(tape.number(0.0)));
        let actuators = record.actions().zip(mismatches).map(actuator).collect();
        Self {
            tape,
            system,
            model,
            record,
            rows,
            actuators,
            departures,
            bends: vec![Vec::new(); model.0.len()],
        }
    }

    pub fn logged(&self, signal: usize, lag: usize) -> Var<'a> {
        self.tape.given(Lanes::of(|lane| self.record.at(self.rows[lane], signal, lag)))
    }

    fn bend(&mut self) {
        let (tape, terms) = (self.tape, &self.system.terms);
        let Some(count) = self.model.0.iter().map(|own| own.bend.len()).max().filter(|&count| count > 0)
        else {
            return;
        };
        let scaled = |own: &crate::system::Variable| {
            let logged =
                tape.sum(-own.centre / own.radius, [(self.logged(own.signal, own.lag), own.radius.recip())]);
            let departure = self.departures[own.signal].iter().nth_back(own.lag);
            let played = departure
                .map_or(logged, |&departure| tape.sum(0.0, [(logged, 1.0), (departure, own.radius.recip())]));
            (logged.clamped(-1.0, 1.0), played.clamped(-1.0, 1.0))
        };
        let (logged, played) = terms.variables.iter().map(scaled).unzip();
        let [logged, played] = [logged, played].map(|variables| terms.of(variables, count));
        for (own, bends) in self.model.0.iter().zip(&mut self.bends) {
            let [logged, played] =
                [&logged, &played].map(|terms| tape.sum(0.0, weighted(terms.iter(), &own.bend)));
            bends.push(played - logged);
        }
    }

    /// Takes the actions, and gives the next reading. `shock` adds to an equation's change, given the logged steps.
    pub fn step(
        &mut self,
        actions: &[Var<'a>],
        shock: &mut dyn FnMut(usize, &[usize; LANES]) -> Lanes,
    ) -> Vec<Var<'a>> {
        let (tape, record) = (self.tape, self.record);
        for (at, &action) in actions.iter().enumerate() {
            let ([gain, delay, at_zero, last], signal) = (self.actuators[at], record.reading + at);
            let effect = gain * (action + delay * (last - action));
            let departure = tape.sum(0.0, [(effect, 1.0), (at_zero, 1.0), (self.logged(signal, 0), -1.0)]);
            self.departures[signal].push(departure);
            self.actuators[at][3] = action;
        }
        self.bend();
        let next = |(at, own): (usize, &Equation)| {
            let linear = own
                .taps
                .iter()
                .flat_map(|(signal, taps)| weighted(self.departures[*signal].iter().rev(), taps));
            let bent = weighted(self.bends[at].iter().rev(), &own.bend_taps);
            let now = *self.departures[own.column].last().expect("it begins with 0");
            let furthest = 2.0 * FURTHEST * record.range.radius(own.column);
            let shock = tape.given(shock(at, &self.rows));
            let free = tape
                .sum(0.0, linear.chain(bent).chain([(now, 1.0), (shock, 1.0)]))
                .clamped(-furthest, furthest);
            match self.system.saturations.get(at).filter(|&&edges| edges != [f32::MIN, f32::MAX]) {
                Some(&[low, high]) => {
                    let logged =
                        tape.given(Lanes::of(|lane| record.logs.step(self.rows[lane]).next[own.column]));
                    (logged + free).clamped(low, high) - logged
                }
                None => free,
            }
        };
        let departures: Vec<Var> = self.model.0.iter().enumerate().map(next).collect();

        let logged = self.rows.map(|row| record.logs.step(row).next);
        let mut reading: Vec<Var> =
            (0..record.reading).map(|col| tape.given(Lanes::of(|lane| logged[lane][col]))).collect();
        for (col, departure) in self.system.predicted().zip(departures) {
            self.departures[col].push(departure);
            reading[col] = reading[col] + departure;
        }
        self.rows = self.rows.map(|row| row + usize::from(record.logs.continues(row)));
        reading
    }
}

fn weighted<'a, 't: 'a>(
    values: impl Iterator<Item = &'a Var<'t>>,
    weights: &[f64],
) -> impl Iterator<Item = (Var<'t>, f32)> {
    values.zip(weights).map(|(&value, &weight)| (value, weight as f32))
}

/// A replay as the plant of a closed loop, of at most [`LANES`] episodes that are numbered from 0.
pub struct ReplayPlant<'a> {
    replay: Replay<'a>,
    /// What is added to an equation's change on a logged step.
    shock: Box<dyn FnMut(usize, usize) -> f32 + 'a>,
    offset: f32,
}

impl<'a> ReplayPlant<'a> {
    /// `starts` are the episodes' first logged steps. Each actuator has this `gain`.
    pub fn new(
        tape: &'a Tape,
        system: &'a System,
        model: &'a Model,
        record: &'a Record,
        starts: &[usize],
        gain: f32,
    ) -> Self {
        let rows = std::array::from_fn(|lane| starts[lane % starts.len()]);
        let mismatches = vec![Mismatch::of_gain(gain); record.actions().len()];
        Self {
            replay: Replay::new(tape, system, model, record, rows, &mismatches),
            shock: Box::new(|_, _| 0.0),
            offset: 0.0,
        }
    }

    /// The same with sensors that are off by this many standard deviations: up in some episodes, and down in others.
    pub fn offset(self, offset: f32) -> Self {
        Self { offset, ..self }
    }

    /// The same with other noise than the logs had. With minus the [`Residuals`], the model runs freely.
    pub fn shocked(self, shock: impl FnMut(usize, usize) -> f32 + 'a) -> Self {
        Self { shock: Box::new(shock), ..self }
    }
}

impl Plant for ReplayPlant<'_> {
    fn step(&mut self, now: &mut Moment, actions: &Matrix) -> Result<Outcome> {
        let Self { replay, shock, offset } = self;
        let of_action = |col: usize| {
            let mut lanes = replay.logged(replay.record.reading + col, 0).value();
            now.episodes
                .iter()
                .zip(actions.iter())
                .for_each(|(episode, action)| lanes.0[episode.number] = action[col]);
            replay.tape.given(lanes)
        };
        let actions: Vec<Var> = (0..actions.cols()).map(of_action).collect();
        let reading =
            replay.step(&actions, &mut |equation, rows| Lanes::of(|lane| shock(equation, rows[lane])));
        let mut reading: Vec<Lanes> = reading.into_iter().map(Var::value).collect();
        for col in replay.system.predicted().filter(|_| *offset != 0.0) {
            let size = *offset * replay.record.scale.std[col];
            reading[col] = Lanes::of(|lane| reading[col].0[lane] + [size, -size][lane % 2]);
        }
        let values = now.episodes.iter().flat_map(|episode| reading.iter().map(|col| col.0[episode.number]));
        Ok(Outcome::of_readings(Matrix::new(values.collect::<Vec<_>>(), reading.len())))
    }
}
