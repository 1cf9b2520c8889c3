//! Phase 1: the latent model, or an ensemble in its place.

mod settings;

use super::artifacts::{Artifact, Model};
use super::{Context, Kind};
use crate::kinds::metrics::{Figure, metrics};
use crate::kinds::work;
use crate::pictures::Pictures;
use anyhow::{Context as _, Result};
use gelato_base::arrays::Arrays;
use gelato_base::arrays::stats::significant;
use gelato_base::error::hinted;
use gelato_base::monitor::Training;
use gelato_base::sampling::Seed;
use gelato_base::settings::Problem;
use gelato_control::Dataset;
use gelato_control::envs::Env;
use gelato_engine::kind::Traits;
use gelato_engine::kind::{Facts, Input, Work};
use gelato_learn::geometry::{Embedding, Index, PenaltyTable};
use gelato_learn::model::{
    Architecture, Dynamics, EnsembleLearner, EnsembleShape, LatentModel, ModelConfig, ModelLearner, NoChange,
    Payoffs, Variance, held_out_error, root_mean_square,
};
use gelato_logs::Spec;
use gelato_nn::{self as nn, Precision, Schedule};
use settings::{Method, PriorPer, Settings};
use std::fmt;

/// The horizons that the error is measured at.
const HORIZONS: [usize; 6] = [1, 2, 3, 5, 10, 20];

const EARLIER: Input = Model::INPUT.another("earlier_model").optional();

metrics! {
    pub struct Metrics {
        one_step_error: Figure,
        no_change_error: Figure,
        five_step_error: Figure,
        error_by_horizon: Vec<(usize, Figure)>,
        learned_termination: bool,
        updates: usize,
        updates_per_second: Figure,
        ;
        reward_error: Figure,
        constant_reward_error: Figure,
        ending_rate: Figure,
        logged_ending_rate: Figure,
    }
}

impl fmt::Display for Metrics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "held-out error {} after one step, {} after five",
            self.one_step_error, self.five_step_error
        )?;
        match self.reward_error.zip(self.constant_reward_error) {
            Some((own, constant)) => write!(f, "; {own} in the reward, where a constant has {constant}"),
            None => Ok(()),
        }
    }
}

pub struct Stage;

impl Kind for Stage {
    const NAME: &str = "model";
    const ABOUT: &str =
        "Phase 1: the latent dynamics model, with a calibrated decoder and a momentum encoder.";
    const REVISION: u32 = 2;
    const INPUTS: &[Input] = &[Dataset::INPUT, EARLIER];
    type Settings = Settings;
    type Output = Model;
    type Metrics = Metrics;

    fn work(s: &Settings, _: Option<&Env>) -> Option<Work> {
        Some(match s.method {
            // The encoder runs twice, beside two couplings, the decoder twice and the reward's head.
            Method::Latent => work::of_networks(
                s.steps,
                s.batch_size * s.samples * s.unroll,
                &[(&s.hidden, 30.0), (&s.forward_hidden, 4.0 * s.forward_members as f64)],
            ),
            Method::Ensemble => {
                work::of_networks(s.steps, s.batch_size, &[(&s.hidden, 3.0 * s.members as f64)])
            }
        })
    }

    fn memory(s: &Settings, columns: usize) -> f64 {
        if s.method == Method::Ensemble {
            return s.members as f64 * work::training_bytes(s.batch_size, columns, &s.hidden, columns);
        }
        let (rows, latent) = (s.batch_size * s.samples * s.unroll, s.latent_dim);
        let skip = if s.skip { work::training_bytes(0, latent, &[], 2 * latent) } else { 0.0 };
        work::training_bytes(s.batch_size, columns, &s.hidden, 2 * latent)
            + s.forward_members as f64 * work::training_bytes(rows, latent, &s.forward_hidden, 2 * latent)
            + work::training_bytes(rows, latent, &s.hidden, columns)
            + skip
    }

    fn traits(s: &Settings) -> Traits {
        let rules_out: &[&str] = match s.method {
            Method::Latent => &[],
            Method::Ensemble => {
                &[Variance::ROLE, Embedding::ROLE, Index::ROLE, PenaltyTable::ROLE, Pictures::ROLE]
            }
        };
        Traits { rules_out: Some(rules_out), is_a_summary: true, ..Traits::default() }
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
        let payoffs = Payoffs::measure(dynamics, &data, &context.device);
        let rewards = payoffs.as_ref().filter(|_| !data.about.computes_rewards);
        let endings = payoffs.as_ref().and_then(|payoffs| payoffs.ending_rates);
        let metrics = Metrics {
            one_step_error: error(1).into(),
            no_change_error: no_change.into(),
            five_step_error: error(5).into(),
            error_by_horizon: errors.iter().map(|&(horizon, error)| (horizon, error.into())).collect(),
            learned_termination: learns_endings(s, &data),
            updates: training.steps,
            updates_per_second: training.rate().into(),
            reward_error: rewards.map(|own| own.reward_error.into()),
            constant_reward_error: rewards.map(|own| own.constant_error.into()),
            ending_rate: endings.map(|[own, _]| own.into()),
            logged_ending_rate: endings.map(|[_, logged]| logged.into()),
        };
        Ok((model, metrics))
    }
}

fn learns_endings(s: &Settings, data: &Dataset) -> bool {
    (s.learn_termination || data.about.rule.is_none()) && data.logs.terminals() > 0
}

fn earlier(s: &Settings, context: &Context) -> Result<Option<LatentModel>> {
    let Some(path) = &s.start_from else {
        return context.inputs.contains_key(EARLIER.name).then(|| context.named(EARLIER.name)).transpose();
    };
    let read = || LatentModel::read(&Arrays::open(path)?, &context.device);
    read()
        .map(Some)
        .with_context(|| format!("`start_from` names `{}`, which is no latent model", path.display()))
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
    if let Some(earlier) = earlier(s, context)?
        && !learner.start_from(&earlier)
    {
        context.monitor.note("the earlier model has other sizes, so this one starts afresh");
    }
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
