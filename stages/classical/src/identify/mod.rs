//! Identifying a plant from its logs, by least squares on the error after one step, and then on free runs where that is sound.

mod bend;
mod free_run;
mod linear;
mod misfit;
mod regression;
#[cfg(test)]
mod tests;

use crate::system::{Terms, Variable};
use crate::{Equation, Model, Record, System};
use bend::{Bend, LONGEST_FILTER, Polynomial, with_further};
use free_run::{FreeRuns, shifted};
use gelato_base::sampling::Seed;
use gelato_control::Dataset;
use gelato_control::goal::targets;
use linear::{Arx, Structure, order_within};
use regression::{Fit, Input, Regression};

gelato_base::settings! {
    pub struct SystemSettings {
        /// The highest degree of the [nonlinear part](plants.md#the-identified-plant). With 1, the model is linear.
        degree: usize = 5 => within(1, 9);
        /// Seeds the draws that stand for the model's uncertainty.
        seed: u64 = 0 => inherited();
    }
}

const MOST_PREDICTED: usize = 12;
const MOST_ACTIONS: usize = 6;
/// The most rows and columns of a regression, and the fewest rows for each column.
const MOST_ROWS: usize = 30_000;
const MOST_COLUMNS: usize = 420;
const ROWS_PER_COLUMN: usize = 20;
/// The order is at most this share of an episode, whose first steps it cannot learn from.
const SHARE_OF_AN_EPISODE: usize = 10;
const MOST_TERMS: usize = 130;
/// A nonlinear part, or levels in place of differences, must lower the held-out error by this share.
const WORTH_A_BEND: f64 = 0.005;
const WORTH_LEVELS: f64 = 0.01;
/// An action's effect has begun once its tap reaches this share of its greatest.
const BEGUN: f64 = 0.4;
/// The models that are drawn for tuning, and again for the judge.
const DRAWS: usize = 8;
/// The order that predicts best is often too low to average out a sensor's noise. In closed loop the actions echo that
/// noise, and seem to act before their dead time is over. So the dead times, the judge's members and half of the models
/// for tuning have this many times the order, which trades that bias for a spread that they show.
const LONGER: usize = 3;
const MOST_MISFIT: f64 = 0.15;

/// Why some logs are not identified, as a clause.
pub type Unsuited = String;

fn check(data: &Dataset, predicted: &[usize]) -> Result<(), Unsuited> {
    let objections = [
        (
            data.goal.reward.is_none(),
            "the reward is no formula of the observations and the actions".to_owned(),
        ),
        (data.logs.terminals() > 0 || data.about.deadline.is_some(), "episodes end by themselves".to_owned()),
        (data.about.actions.has_choices(), "an action is a choice among levels".to_owned()),
        (predicted.iter().any(|col| data.about.flags.contains(col)), "an observation is a switch".to_owned()),
        (predicted.is_empty(), "the actions move no observation".to_owned()),
        (
            predicted.len() > MOST_PREDICTED,
            format!("the actions move more than {MOST_PREDICTED} observations"),
        ),
        (data.logs.actions.cols() > MOST_ACTIONS, format!("there are more than {MOST_ACTIONS} actions")),
    ];
    objections.into_iter().find(|(holds, _)| *holds).map_or(Ok(()), |(_, why)| Err(why))
}

impl System {
    /// The same plant, identified from only some of the rows that models are given.
    pub fn refitted(&self, data: &Dataset, keeps: &dyn Fn(usize) -> bool) -> Option<Self> {
        identify_on(&SystemSettings { degree: self.terms.counts.len() + 1, seed: 0 }, data, keeps).ok()
    }
}

pub fn identify(settings: &SystemSettings, data: &Dataset) -> Result<System, Unsuited> {
    identify_on(settings, data, &|_| true)
}

fn identify_on(
    settings: &SystemSettings,
    data: &Dataset,
    keeps: &dyn Fn(usize) -> bool,
) -> Result<System, Unsuited> {
    let (record, replayed) = (&Record::new(data.modelled()), data.replayed());
    let predicted: Vec<usize> = (0..record.reading).filter(|col| !replayed.contains(col)).collect();
    check(data, &predicted)?;
    // A setpoint acts only through the controller. As an input it would hide what the actions do.
    let setpoints: Vec<usize> = targets(data).iter().filter_map(|target| target.setpoint).collect();
    let may_disturb =
        |col: &usize| record.varies(*col) && !setpoints.contains(col) && !data.about.ahead.contains(col);
    let disturbances: Vec<usize> = replayed.iter().copied().filter(may_disturb).collect();
    if !record.actions().all(|action| record.varies(action)) {
        return Err("an action never changes".to_owned());
    }
    let signals: Vec<usize> =
        predicted.iter().copied().chain(record.actions()).chain(disturbances.clone()).collect();

    let columns = MOST_COLUMNS.min(record.logs.steps() / ROWS_PER_COLUMN);
    let order = order_within((columns / signals.len()).min(record.episode_steps() / SHARE_OF_AN_EPISODE));
    let order = order
        .filter(|&order| order >= LONGER)
        .ok_or("the logs or their episodes are too short for so many columns")?;
    let usable: Vec<usize> =
        (0..record.logs.steps()).filter(|&row| keeps(row) && record.has_past(row, order)).collect();
    let rows: Vec<usize> = Seed::new(0)
        .stream("rows", 0)
        .subset(usable.len(), MOST_ROWS)
        .into_iter()
        .map(|at| usable[at])
        .collect();
    let folds = &regression::folds(&rows);
    let arx = &Arx::new(record, folds, signals, predicted, order);

    let forms = [true, false].map(|in_differences| arx.choose(in_differences, &disturbances));
    let longer = |own: &Structure| Structure { order: order.min(LONGER * own.order), ..own.clone() };
    let plain = |reshaped: &dyn Fn(&Structure) -> Structure| {
        let of_equation = |(own, (structure, error)): (usize, &(Structure, f64))| {
            Estimate::new(arx, None, own, &reshaped(structure), None, *error).best()
        };
        Model(forms[0].iter().enumerate().map(of_equation).collect())
    };
    let (linear, long) = (plain(&Structure::clone), plain(&longer));
    let dead_times: Vec<usize> = record.actions().map(|action| dead_time(&long, record, action)).collect();
    let variable = |&signal: &usize| Variable {
        signal,
        lag: signal.checked_sub(record.reading).map_or(0, |action| dead_times[action]),
        centre: record.range.centre(signal),
        radius: record.range.radius(signal),
    };
    let is_read = |signal: &&usize| {
        record.varies(**signal) && forms.iter().any(|form| form[0].0.signals.contains(signal))
    };
    let variables = arx.signals.iter().filter(is_read).map(variable).collect();
    let terms = Terms::new(variables, settings.degree, MOST_TERMS.min(rows.len() / ROWS_PER_COLUMN));
    let polynomial = &Polynomial::new(&terms, record, folds, order.min(LONGEST_FILTER));

    let (mut chosen, mut lengthened, mut full) = (Vec::new(), Vec::new(), Vec::new());
    for own in 0..arx.predicted.len() {
        let [differences, levels] = forms.each_ref().map(|form| {
            let (structure, error) = &form[own];
            let (regression, inputs) = apart(arx, own, structure);
            let bend = polynomial.choose(&regression, &inputs, structure.in_differences, *error);
            let bend = bend.filter(|bend| {
                arx.floored(own, bend.error) < (1.0 - WORTH_A_BEND) * arx.floored(own, *error)
            });
            (structure, bend.as_ref().map_or(*error, |bend| bend.error), bend)
        });
        // An equation that is all but exact shows that nothing drifts.
        let takes_levels = arx.is_exact(own, levels.1)
            || arx.floored(own, levels.1) < (1.0 - WORTH_LEVELS) * arx.floored(own, differences.1);
        let (structure, error, bend) = if takes_levels { levels } else { differences };
        let whole = Structure { signals: arx.signals.clone(), ..longer(structure) };
        full.push(Estimate::new(arx, Some(polynomial), own, &whole, bend.clone(), error));
        lengthened.push(Estimate::new(arx, Some(polynomial), own, &longer(structure), bend.clone(), error));
        chosen.push(Estimate::new(arx, Some(polynomial), own, structure, bend, error));
    }
    let seed = Seed::new(settings.seed);
    let mut system = System {
        fitted: Model(chosen.iter().map(Estimate::best).collect()),
        variants: [
            draws(&chosen, DRAWS / 2, seed.child("variants", 0)),
            draws(&lengthened, DRAWS / 2, seed.child("variants", 1)),
        ]
        .concat(),
        members: draws(&full, DRAWS, seed.child("members", 0)),
        errors: chosen.iter().map(|own| own.error.sqrt() as f32).collect(),
        misfit: 0.0,
        saturations: arx.predicted.iter().map(|&col| saturation(record, col)).collect(),
        terms: terms.clone(),
        linear,
        dead_times,
    };
    system.misfit = misfit::misfit(&system, record, folds);
    if system.misfit > MOST_MISFIT {
        return Err("the plant is too far from any smooth difference equation".to_owned());
    }
    // Each equation takes the others' columns as logged, so only one that stands alone runs freely.
    if let [start] = &system.fitted.0.clone()[..]
        && let Some(refined) = FreeRuns::new(record, &terms, system.saturations[0], &usable).refine(start)
    {
        let about_it = |purpose| {
            let drawn = draws(&chosen, DRAWS, seed.child(purpose, 0)).into_iter().flat_map(|model| model.0);
            drawn.map(|own| Model(vec![shifted(own, start.clone(), refined.clone())])).collect()
        };
        (system.variants, system.members) = (about_it("variants"), about_it("members"));
        system.fitted = Model(vec![refined]);
    }
    Ok(system)
}

/// The values that a column cannot pass, as a tank's level cannot pass its overflow.
fn saturation(record: &Record, col: usize) -> [f32; 2] {
    let values = record.logs.observations.columns([col]);
    gelato_logs::saturation(values.values()).map(|edge| edge.clamp(f32::MIN, f32::MAX))
}

/// A regression of one equation alone, whose columns are its inputs and then its target.
fn apart(arx: &Arx, equation: usize, structure: &Structure) -> (Regression, Vec<Input>) {
    let inputs = arx.inputs(structure);
    let columns: Vec<usize> = inputs.iter().map(|input| input.0).chain([arx.target(equation)]).collect();
    (arx.regression.select(&columns), inputs.iter().enumerate().map(|(at, input)| (at, input.1)).collect())
}

/// The steps before an action moves any column, by a model in differences.
fn dead_time(linear: &Model, record: &Record, action: usize) -> usize {
    let strength = |lag: usize| {
        let of_equation = |own: &Equation| {
            own.taps_of(action).iter().take(lag + 1).sum::<f64>().abs() / record.deviation(own.column)
        };
        linear.0.iter().map(of_equation).fold(0.0, f64::max)
    };
    let greatest = (0..linear.memory()).map(strength).fold(0.0, f64::max);
    (0..linear.memory()).find(|&lag| strength(lag) >= BEGUN * greatest).unwrap_or(0)
}

/// One equation's weights, with their uncertainty.
struct Estimate<'a> {
    arx: &'a Arx<'a>,
    equation: usize,
    structure: Structure,
    bend: Option<Bend>,
    fit: Fit,
    error: f64,
}

impl<'a> Estimate<'a> {
    fn new(
        arx: &'a Arx,
        polynomial: Option<&Polynomial>,
        equation: usize,
        structure: &Structure,
        bend: Option<Bend>,
        error: f64,
    ) -> Self {
        let fit = match bend.as_ref().zip(polynomial) {
            None => arx.regression.fit(&arx.inputs(structure), arx.target(equation), error),
            Some((bend, polynomial)) => {
                let (linear, inputs) = apart(arx, equation, structure);
                let both = linear.beside(&polynomial.filtered(&bend.taps, bend.terms));
                both.fit(&with_further(&inputs, bend.terms, bend.penalty), inputs.len(), error)
            }
        };
        Self { arx, equation, structure: structure.clone(), bend, fit, error }
    }

    fn with(&self, weights: &[f64]) -> Equation {
        let (linear, bend) =
            weights.split_at(weights.len() - self.bend.as_ref().map_or(0, |bend| bend.terms));
        let bend_taps = self.bend.as_ref().map_or_else(Vec::new, |bend| bend.taps.clone());
        Equation {
            bend: bend.to_vec(),
            bend_taps,
            ..self.arx.equation(self.equation, &self.structure, linear)
        }
    }

    fn best(&self) -> Equation {
        self.with(&self.fit.weights)
    }
}

/// Models from the posterior, in pairs that lie on opposite sides of the estimate.
fn draws(estimates: &[Estimate], count: usize, seed: Seed) -> Vec<Model> {
    let draw = |number: usize| {
        let (mut stream, side) = (seed.stream("pair", number / 2), [1.0, -1.0][number % 2]);
        let drawn = |own: &Estimate| {
            let weights = own.fit.weights.iter().zip(own.fit.error(&mut stream));
            own.with(&Vec::from_iter(weights.map(|(weight, error)| weight + side * error)))
        };
        Model(estimates.iter().map(drawn).collect())
    };
    (0..count).map(draw).collect()
}
