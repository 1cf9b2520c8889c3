//! Training the judge.

use super::kind::vectors_only;
use super::{Context, Kind, LeftOut};
use crate::kinds::Artifact;
use crate::kinds::metrics::{Figure, metrics};
use crate::kinds::work;
use anyhow::Result;
use gelato_base::settings::Problem;
use gelato_classical::System;
use gelato_control::Dataset;
use gelato_control::envs::Env;
use gelato_engine::kind::{Facts, Input, Traits, Work};
use gelato_evidence::judge::{Judge, JudgeSettings, Judging};
use gelato_logs::Spec;
use std::fmt;

metrics! {
    pub struct Metrics {
        relative_error: Figure,
        errors: Vec<Figure>,
        updates: usize,
        updates_per_second: Figure,
        ;
        is_identified: bool,
    }
}

impl fmt::Display for Metrics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_identified.is_some() {
            return f.write_str("the identified plant, so no networks are trained");
        }
        write!(f, "held-out error {} of the spread of a step's outcome", self.relative_error)
    }
}

pub struct Stage;

impl Kind for Stage {
    const NAME: &str = "judge";
    const ABOUT: &str = "The [judge](trust.md#the-judge): the identified plant if it reads one, and else an ensemble that no policy is trained in.";
    const REVISION: u32 = 2;
    const INPUTS: &[Input] = &[Dataset::INPUT, System::INPUT.optional()];
    type Settings = JudgeSettings;
    type Output = Judging;
    type Metrics = Metrics;

    fn traits(_: &JudgeSettings) -> Traits {
        Traits { is_a_summary: true, runs_first: true, ..Traits::default() }
    }

    fn work(s: &JudgeSettings, _: Option<&Env>) -> Option<Work> {
        Some(work::of_networks(s.steps, s.batch_size, &[(&s.hidden, 3.0 * s.members as f64)]))
    }

    fn memory(s: &JudgeSettings, columns: usize) -> f64 {
        work::training_bytes(s.batch_size, columns, &s.hidden, columns)
            + (s.members - 1) as f64 * work::training_bytes(0, columns, &s.hidden, columns)
    }

    fn check(_: &JudgeSettings, facts: Facts) -> Result<Option<Spec>, Problem> {
        vectors_only(facts).map(|()| None)
    }

    fn run(s: &JudgeSettings, context: &Context) -> Result<(Judging, Metrics)> {
        if context.has::<System>()
            && let Ok(system) = context.input::<Result<System, LeftOut>>()?
        {
            return Ok((
                Judging::Identified(Box::new(system)),
                Metrics { is_identified: Some(true), ..Metrics::default() },
            ));
        }
        let data: Dataset = context.input()?;
        let (judge, training) = Judge::train(Self::NAME, s, &data, &context.device, context.monitor)?;
        let metrics = Metrics {
            relative_error: judge.relative_error().into(),
            errors: judge.about.errors.iter().map(|&error| error.into()).collect(),
            updates: training.steps,
            updates_per_second: training.rate().into(),
            is_identified: None,
        };
        Ok((Judging::Networks(judge), metrics))
    }
}
