//! Training the judge.

use super::kind::vectors_only;
use super::metrics::{figure, metrics};
use super::work::training_bytes;
use super::{Context, Facts, Input, Kind, Metrics, Work};
use crate::data::{Dataset, Spec};
use crate::envs::Env;
use crate::evaluate::judge::{Judge, JudgeSettings};
use crate::settings::Problem;
use anyhow::Result;
use serde_json::{Value, json};

pub struct Stage;

impl Kind for Stage {
    const NAME: &str = "judge";
    const ABOUT: &str = "The [judge](trust.md#the-judge): an ensemble that no policy is trained in.";
    const REVISION: u32 = 2;
    const INPUTS: &[Input] = &[Input::one::<Dataset>()];
    type Settings = JudgeSettings;
    type Output = Judge;

    fn work(s: &JudgeSettings, _: Option<&Env>) -> Option<Work> {
        Some(Work::of_networks(s.steps, s.batch_size, &[(&s.hidden, 3.0 * s.members as f64)]))
    }

    fn memory(s: &JudgeSettings, columns: usize) -> f64 {
        training_bytes(s.batch_size, columns, &s.hidden, columns)
            + (s.members - 1) as f64 * training_bytes(0, columns, &s.hidden, columns)
    }

    fn check(_: &JudgeSettings, facts: Facts) -> Result<Option<Spec>, Problem> {
        vectors_only(facts).map(|()| None)
    }

    fn run(s: &JudgeSettings, context: &Context) -> Result<(Judge, Metrics)> {
        let data: Dataset = context.input()?;
        let (judge, training) = Judge::train(Self::NAME, s, &data, &context.device, context.monitor)?;
        let metrics = metrics(json!({
            "relative_error": judge.relative_error(),
            "errors": judge.about.errors,
            "updates": training.steps,
            "updates_per_second": training.rate(),
        }));
        Ok((judge, metrics))
    }

    fn summary(m: &Value) -> String {
        format!("held-out error {} of the spread of a step's outcome", figure(&m["relative_error"]))
    }
}
