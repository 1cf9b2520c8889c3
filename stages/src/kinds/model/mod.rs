//! Phase 1: the latent model, or an ensemble in its place.

mod settings;

use super::artifacts::{Artifact, Model};
use super::metrics::{figure, metrics};
use super::work::training_bytes;
use super::{Context, Facts, Input, InputMetrics, Kind, Metrics, Work};
use crate::arrays::stats::significant;
use crate::data::{Dataset, Spec};
use crate::envs::Env;
use crate::error::hinted;
use crate::figures::Pictures;
use crate::geometry::{Embedding, Index, PenaltyTable};
use crate::model::{
    Architecture, Dynamics, EnsembleLearner, EnsembleShape, ModelConfig, ModelLearner, NoChange, Payoffs,
    Variance, held_out_error, root_mean_square,
};
use crate::nn::{self, Precision, Schedule, Training};
use crate::sampling::Seed;
use crate::settings::Problem;
use anyhow::Result;
use serde_json::{Value, json};
use settings::{Method, PriorPer, Settings};

/// The horizons that the error is measured at.
const HORIZONS: [usize; 6] = [1, 2, 3, 5, 10, 20];

pub struct Stage;

impl Kind for Stage {
    const NAME: &str = "model";
    const ABOUT: &str =
        "Phase 1: the latent dynamics model, with a calibrated decoder and a momentum encoder.";
    const REVISION: u32 = 1;
    const INPUTS: &[Input] = &[Input::one::<Dataset>()];
    type Settings = Settings;
    type Output = Model;

    /// Under revision 1, a model that stopped early did not re-encode its predictions.
    fn revision(s: &Settings, _: Option<&Env>) -> u32 {
        Self::REVISION + u32::from(s.early_stopping)
    }

    fn work(s: &Settings, _: Option<&Env>) -> Option<Work> {
        Some(match s.method {
            // The encoder runs twice, beside two couplings, the decoder twice and the reward's head.
            Method::Latent => Work::of_networks(
                s.steps,
                s.batch_size * s.samples * s.unroll,
                &[(&s.hidden, 30.0), (&s.forward_hidden, 4.0 * s.forward_members as f64)],
            ),
            Method::Ensemble => {
                Work::of_networks(s.steps, s.batch_size, &[(&s.hidden, 3.0 * s.members as f64)])
            }
        })
    }

    fn memory(s: &Settings, columns: usize) -> f64 {
        if s.method == Method::Ensemble {
            return s.members as f64 * training_bytes(s.batch_size, columns, &s.hidden, columns);
        }
        let (rows, latent) = (s.batch_size * s.samples * s.unroll, s.latent_dim);
        let skip = if s.skip { training_bytes(0, latent, &[], 2 * latent) } else { 0.0 };
        training_bytes(s.batch_size, columns, &s.hidden, 2 * latent)
            + s.forward_members as f64 * training_bytes(rows, latent, &s.forward_hidden, 2 * latent)
            + training_bytes(rows, latent, &s.hidden, columns)
            + skip
    }

    fn rules_out(s: &Settings) -> &'static [&'static str] {
        match s.method {
            Method::Latent => &[],
            Method::Ensemble => {
                &[Variance::ROLE, Embedding::ROLE, Index::ROLE, PenaltyTable::ROLE, Pictures::ROLE]
            }
        }
    }

    fn check(s: &Settings, facts: Facts) -> Result<Option<Spec>, Problem> {
        if s.method == Method::Latent {
            s.sampling
                .check_count("samples", s.samples)
                .map_err(|message| Problem::new("samples", message))?;
            s.sampling
                .check_dimension("z", s.latent_dim)
                .map_err(|message| Problem::new("sampling", message))?;
        } else if let Some(frame) = facts.spec.and_then(Spec::frame) {
            return Err(Problem::new(
                "method",
                format!("the data has {frame}, and an ensemble takes vectors only"),
            ));
        } else if s.elites > s.members {
            let message = hinted(
                format!("there are {} elites, but only {} members", s.elites, s.members),
                "lower `elites`",
            );
            return Err(Problem::new("members", message));
        }
        Ok(None)
    }

    fn run(s: &Settings, context: &Context) -> Result<(Model, Metrics)> {
        let data: Dataset = context.input()?;
        if learns_endings(s, &data) && data.about.rule.is_none() {
            context.monitor.note(
                "no termination rule is known, so a termination head is learned from the data's terminals",
            );
        }
        let steps = nn::steps_for_rows(s.steps, data.logs.steps(), s.full_rows);
        let schedule = Schedule {
            decays: s.decay,
            precision: Precision::mixed(s.mixed_precision),
            ..Schedule::new(steps, s.batch_size, s.learning_rate)
        };
        let (model, training) = match s.method {
            Method::Latent => latent(s, &data, schedule, context)?,
            Method::Ensemble => ensemble(s, &data, schedule, context)?,
        };
        let dynamics: &dyn Dynamics = match &model {
            Model::Latent(model) => &**model,
            Model::Ensemble(ensemble) => ensemble,
        };
        let error = |horizon| {
            held_out_error(dynamics, &data, horizon, &context.device)
                .map(|columns| root_mean_square(&columns))
        };
        let errors: Vec<(usize, f64)> =
            HORIZONS.into_iter().filter_map(|horizon| Some((horizon, error(horizon)?))).collect();
        let error = |horizon| errors.iter().find_map(|&(own, error)| (own == horizon).then_some(error));
        let no_change =
            held_out_error(&NoChange, &data, 1, &context.device).map(|columns| root_mean_square(&columns));
        if let Some((own, no_change)) = error(1).zip(no_change).filter(|(own, no_change)| own >= no_change) {
            context.monitor.note(&format!(
                "the model is no better than predicting no change: its held-out error is {}, against {}",
                significant(own),
                significant(no_change)
            ));
        }
        let mut metrics = metrics(json!({
            "one_step_error": error(1),
            "no_change_error": no_change,
            "five_step_error": error(5),
            "error_by_horizon": errors,
            "learned_termination": learns_endings(s, &data),
            "updates": training.steps,
            "updates_per_second": training.rate(),
        }));
        if let Some(payoffs) = Payoffs::measure(dynamics, &data, &context.device) {
            if !data.about.computes_rewards {
                metrics.insert("reward_error".into(), payoffs.reward_error.into());
                metrics.insert("constant_reward_error".into(), payoffs.constant_error.into());
            }
            if let Some([own, logged]) = payoffs.ending_rates {
                metrics.insert("ending_rate".into(), own.into());
                metrics.insert("logged_ending_rate".into(), logged.into());
            }
        }
        Ok((model, metrics))
    }

    fn summary(m: &Value) -> String {
        let reward = m.get("reward_error").map_or(String::new(), |error| {
            format!(
                "; {} in the reward, where a constant has {}",
                figure(error),
                figure(&m["constant_reward_error"])
            )
        });
        format!(
            "held-out error {} after one step, {} after five{reward}",
            figure(&m["one_step_error"]),
            figure(&m["five_step_error"])
        )
    }
}

/// Whether a stage with these inputs imagines steps whose endings are drawn.
pub fn samples_endings(inputs: &InputMetrics) -> bool {
    inputs.get(Model::ROLE).is_some_and(|model| model.get("learned_termination") == Some(&json!(true)))
}

fn learns_endings(s: &Settings, data: &Dataset) -> bool {
    (s.learn_termination || data.about.rule.is_none()) && data.logs.terminals() > 0
}

fn latent(s: &Settings, data: &Dataset, schedule: Schedule, context: &Context) -> Result<(Model, Training)> {
    let architecture = Architecture {
        obs_dim: data.obs_dim(),
        frame: data.about.frame,
        action_dim: data.action_dim(),
        latent_dim: s.latent_dim,
        hidden: s.hidden.clone(),
        forward_hidden: s.forward_hidden.clone(),
        learns_endings: learns_endings(s, data),
        plain: !s.skip,
        floor: s.floor as f32,
        more_members: s.forward_members - 1,
        layer_norm: s.layer_norm,
        // Weights from the middle of training predict the codes of a momentum encoder that has not caught up.
        reencodes: s.reencode.unwrap_or(s.early_stopping),
    };
    let config = ModelConfig {
        schedule,
        calibration: s.calibration,
        prior_weight: match s.prior_per {
            PriorPer::Row => s.prior_weight,
            PriorPer::Episode => {
                s.prior_weight * data.logs.episodes().len() as f64 / data.logs.steps() as f64
            }
        } as f32,
        prediction_weight: s.prediction_weight as f32,
        tau: s.tau as f32,
        samples: s.samples,
        unroll: s.unroll,
        sampling: s.sampling,
    };
    let mut learner = ModelLearner::new(data, architecture, config, Seed::new(s.seed), &context.device);
    let loss = |learner: &ModelLearner| {
        let errors = held_out_error(&learner.model(), data, 1, &context.device);
        errors.map_or(f64::NAN, |columns| root_mean_square(&columns).ln())
    };
    let training = if s.early_stopping {
        nn::fit_with_early_stopping("model", &mut learner, schedule.steps, &loss, context.monitor)?
    } else {
        nn::fit("model", &mut learner, schedule.steps, context.monitor)?
    };
    Ok((Model::Latent(Box::new(learner.model())), training))
}

fn ensemble(
    s: &Settings,
    data: &Dataset,
    schedule: Schedule,
    context: &Context,
) -> Result<(Model, Training)> {
    let shape = EnsembleShape {
        action_dim: data.action_dim(),
        hidden: s.hidden.clone(),
        members: s.members,
        elites: s.elites,
        learns_endings: learns_endings(s, data),
        units: [&data.about.standardiser.std[..], &[data.about.reward_scale]].concat(),
    };
    let mut learner =
        EnsembleLearner::new(data, shape, (schedule, s.patience), Seed::new(s.seed), &context.device);
    let training = nn::fit("model", &mut learner, schedule.steps, context.monitor)?;
    Ok((Model::Ensemble(learner.ensemble()), training))
}
