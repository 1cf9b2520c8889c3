//! Identifying the plant by least squares.

use super::metrics::{Figure, metrics};
use super::{Artifact, Context, Kind, LeftOut, WithGoal};
use anyhow::Result;
use gelato_classical::{Equation, System, SystemSettings, identify};
use gelato_control::envs::Env;
use gelato_engine::kind::{Input, Traits};
use std::fmt;

metrics! {
    pub struct Column {
        column: usize,
        order: usize,
        in_differences: bool,
        nonlinear_terms: usize,
        /// After one held-out step, in the data's units.
        error: Figure,
    }
}

metrics! {
    pub struct Metrics {
        equations: Vec<Column>,
        dead_times: Vec<usize>,
        misfit: Figure,
        ;
        left_out: String,
    }
}

impl fmt::Display for Metrics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(why) = &self.left_out {
            return write!(f, "left out, since {why}");
        }
        let count = |holds: fn(&Column) -> bool| self.equations.iter().filter(|own| holds(own)).count();
        write!(
            f,
            "equations: {}, of which {} in differences and {} nonlinear; order {}; dead times of {:?} steps",
            self.equations.len(),
            count(|own| own.in_differences),
            count(|own| own.nonlinear_terms > 0),
            self.equations.iter().map(|own| own.order).max().unwrap_or(0),
            self.dead_times,
        )
    }
}

pub struct Stage;

impl Kind for Stage {
    const NAME: &str = "system";
    const ABOUT: &str =
        "The [identified plant](plants.md#the-identified-plant), which regulators are tuned on.";
    const REVISION: u32 = 2;
    const INPUTS: &[Input] = &[WithGoal::INPUT];
    type Settings = SystemSettings;
    type Output = Result<System, LeftOut>;
    type Metrics = Metrics;

    fn traits(_: &SystemSettings) -> Traits {
        Traits { is_a_summary: true, is_classical: true, runs_first: true, ..Traits::default() }
    }

    fn uses_device(_: &SystemSettings, _: Option<&Env>) -> bool {
        false
    }

    fn run(s: &SystemSettings, context: &Context) -> Result<(Self::Output, Metrics)> {
        let system = match identify(s, &context.input::<WithGoal>()?.0) {
            Ok(system) => system,
            Err(why) => {
                return Ok((
                    Err(LeftOut(why.clone())),
                    Metrics { left_out: Some(why), ..Metrics::default() },
                ));
            }
        };
        let column = |(own, &error): (&Equation, &f32)| Column {
            column: own.column,
            order: own.order,
            in_differences: own.in_differences,
            nonlinear_terms: own.bend.len(),
            error: error.into(),
        };
        let equations = system.fitted.0.iter().zip(&system.errors).map(column).collect();
        let metrics = Metrics {
            equations,
            dead_times: system.dead_times.clone(),
            misfit: system.misfit.into(),
            left_out: None,
        };
        Ok((Ok(system), metrics))
    }
}
