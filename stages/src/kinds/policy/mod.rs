//! Making a policy: from the logs, in the penalised model, or on an identified plant.

mod regulator;
mod settings;

use super::artifacts::{Artifact, TrainedPolicy, WithGoal};
use super::kind::vectors_only;
use super::{Context, Kind, LeftOut};
use crate::kinds::metrics::{Figure, metrics};
use crate::kinds::work;
use anyhow::Result;
use gelato_base::memory;
use gelato_base::sampling::Seed;
use gelato_base::settings::{Problem, Values};
use gelato_classical::System;
use gelato_control::envs::Env;
use gelato_control::{Dataset, Schema};
use gelato_engine::kind::{self, Facts, Input, InputMetrics, Traits, Work};
use gelato_evidence::judge::{Evaluator, Judge, Judging, Trials};
use gelato_learn::algorithms::Figures;
use gelato_learn::algorithms::{Trained, cloning, evolution, iql, offline, td3_bc};
use gelato_learn::geometry::{Index, PenaltyServer, PenaltyTable};
use gelato_learn::imagine::Excursions;
use gelato_learn::model::{LatentModel, Variance};
use gelato_learn::policy::{Actor, Policy};
use gelato_logs::Spec;
use gelato_nn as nn;
use gelato_programs::Handover;
use regulator::{Method, Tuning};
use serde::Deserialize;
use settings::Settings;
use std::fmt;

/// The episodes that a judge plays to see whether training is worth finishing.
const TRIAL_EPISODES: usize = 32;
/// A policy is hopeless if it has come less than this share of the way from earning nothing to the logs' return.
const HOPELESS: f64 = 0.25;

fn is_hopeless(policy: &Policy, judge: &Judge, data: &Dataset, seed: Seed) -> bool {
    let evaluator =
        Evaluator::new(judge, data, Trials::of(data, TRIAL_EPISODES, None), seed.child("trial", 0));
    let (least, logged) = (evaluator.least_return(), evaluator.trials.logged.mean_return);
    evaluator.assess(policy, false).returns.mean < least + HOPELESS * (logged - least)
}

metrics! {
    /// The shares of logged and of imagined steps, by their penalties.
    pub struct Histogram {
        bin_width: Figure,
        logged: Vec<f64>,
        imagined: Vec<f64>,
    }
}

metrics! {
    pub struct Metrics {
        #[serde(flatten)]
        figures: Figures,
        updates: usize,
        updates_per_second: Figure,
        seed: u64,
        ;
        penalty_histogram: Histogram,
        kept_updates: [usize; 2],
        tuning: Tuning,
        left_out: String,
    }
}

impl fmt::Display for Metrics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(why) = &self.left_out {
            return write!(f, "left out, since {why}");
        } else if let Some(tuning) = &self.tuning {
            return tuning.fmt(f);
        }
        let fate = match self.kept_updates {
            _ if self.figures.dropped == Some(true) => "; dropped halfway as hopeless".to_owned(),
            Some([first, last]) if first < last => format!("; kept its mean from update {first}"),
            Some([first, _]) if first < self.updates => format!("; kept as it was at update {first}"),
            _ => String::new(),
        };
        write!(
            f,
            "{} updates at {} a second, seed {}{fate}",
            self.updates, self.updates_per_second, self.seed
        )
    }
}

pub struct Stage;

impl Kind for Stage {
    const NAME: &str = "policy";
    const ABOUT: &str = "The policy: by SAC or by evolution strategies in the penalised model, from the logs alone, or as a regulator.";
    const REVISION: u32 = 9;
    const INPUTS: &[Input] = &[
        PenaltyTable::INPUT,
        Index::INPUT,
        Variance::INPUT,
        LatentModel::INPUT,
        WithGoal::INPUT,
        Judge::INPUT.optional(),
        System::INPUT.if_any(),
    ];
    type Settings = Settings;
    type Output = Result<TrainedPolicy, LeftOut>;
    type Metrics = Metrics;

    fn inputs(s: &Settings, _: Option<&Env>) -> Vec<Input> {
        match s {
            Settings::Regulator(..) => vec![System::INPUT.if_any(), WithGoal::INPUT],
            _ if s.reads_model() => {
                Self::INPUTS.iter().filter(|input| input.role != System::ROLE).copied().collect()
            }
            _ => vec![WithGoal::INPUT],
        }
    }

    fn traits(s: &Settings) -> Traits {
        let is_classical = matches!(s, Settings::Regulator(..));
        Traits { is_a_summary: true, is_classical, runs_first: is_classical, ..Traits::default() }
    }

    fn uses_device(s: &Settings, _: Option<&Env>) -> bool {
        !matches!(s, Settings::Regulator(..))
    }

    fn refresh(_: &Values, inputs: &InputMetrics, metrics: &mut kind::Metrics, _: &mut [String]) {
        let schema = inputs.get(Dataset::ROLE).and_then(|data| Schema::deserialize(data.get("schema")?).ok());
        if let Some((tuning, schema)) = metrics.get_mut("tuning").zip(schema)
            && let Ok(loops) = Vec::deserialize(&tuning["loops"])
        {
            tuning["gains"] = regulator::gains(&loops, &schema).into();
        }
    }

    fn work(s: &Settings, _: Option<&Env>) -> Option<Work> {
        Some(match s {
            Settings::Regulator(Method::Descent(own), _) => {
                work::of_networks(own.steps, 32 * 150, &[(&own.hidden, 3.0)])
            }
            Settings::Regulator(..) => return None,
            Settings::Sac(sac) => {
                let plain = work::of_sac(sac.steps, sac.batch_size, &sac.hidden, sac.actor_every);
                // CQL trains both critics on three actions for each draw. MOBILE computes three networks for about five elites.
                let passes = 18.0 * f64::from(sac.conservative_weight > 0.0)
                    + 15.0 * f64::from(sac.inconsistency_weight > 0.0);
                let drawn =
                    work::of_networks(sac.steps, sac.batch_size * sac.draws, &[(&sac.hidden, passes)]);
                Work { seconds: plain.seconds + if passes > 0.0 { drawn.seconds } else { 0.0 }, ..plain }
            }
            Settings::Iql(iql) => work::of_networks(iql.steps, iql.batch_size, &[(&iql.hidden, 15.0)]),
            Settings::Td3Bc(td3) => work::of_sac(td3.steps, td3.batch_size, &td3.hidden, td3.actor_every),
            Settings::Bc(bc) => work::of_networks(bc.steps, bc.batch_size, &[(&bc.hidden, 3.0)]),
            Settings::Es(es) => {
                // An imagined step and its penalty cost about as much as twenty passes of such an actor.
                work::of_networks(es.steps, es.population * es.rollouts() * es.horizon, &[(&es.hidden, 20.0)])
            }
        })
    }

    fn memory(s: &Settings, columns: usize) -> f64 {
        match s {
            Settings::Regulator(Method::Descent(own), _) => {
                8.0 * work::training_bytes(32 * 64, columns, &own.hidden, 1)
            }
            Settings::Regulator(..) => 0.0,
            Settings::Sac(sac) => {
                let round = if sac.reads_model() { sac.rollouts() } else { 0 };
                let actions = if sac.conservative_weight > 0.0 { 1 + 3 * sac.draws } else { 1 };
                3.0 * work::training_bytes(sac.batch_size * actions, columns, &sac.hidden, 1)
                    + memory::NUMBER * (round * (columns + sac.hidden.iter().max().unwrap_or(&0))) as f64
            }
            Settings::Bc(bc) => work::training_bytes(bc.batch_size, columns, &bc.hidden, 1),
            Settings::Iql(iql) => 4.0 * work::training_bytes(iql.batch_size, columns, &iql.hidden, 1),
            Settings::Td3Bc(td3) => 3.0 * work::training_bytes(td3.batch_size, columns, &td3.hidden, 1),
            Settings::Es(es) => {
                let weights = nn::weight_count(columns, &es.hidden, 1) as f64;
                memory::NUMBER * es.population as f64 * weights
                    + work::training_bytes(es.batch_size, columns, &es.hidden, 1)
            }
        }
    }

    fn check(s: &Settings, facts: Facts) -> Result<Option<Spec>, Problem> {
        vectors_only(facts)?;
        if let Settings::Sac(sac) = s
            && let Some(program) = &sac.own_penalty.0
        {
            if sac.acts_on == offline::PolicyInput::Latent {
                return Err(Problem::new(
                    "own_penalty",
                    "it prices observations, so it cannot be used with `acts_on = \"latent\"`",
                ));
            }
            program
                .sources
                .iter()
                .try_for_each(|sources| sources.files().map(drop))
                .map_err(|error| Problem::new("own_penalty", error))?;
        }
        if let Settings::Es(es) = s {
            es.sampling
                .check_count("population", es.population)
                .map_err(|error| Problem::new("population", error))?;
            // Where the shapes are not known yet, the actor is at least as large as with one of each.
            let (obs_dim, action_dim) = facts.spec.map_or((1, 1), |spec| (spec.obs_dim(), spec.action_dim()));
            es.check_weights(obs_dim, action_dim).map_err(|error| Problem::new("sampling", error))?;
        }
        Ok(None)
    }

    fn run(s: &Settings, context: &Context) -> Result<(Self::Output, Metrics)> {
        let Context { device, monitor, .. } = context;
        let WithGoal(data) = context.input()?;
        let left_out = |why: String| {
            Ok((Err(LeftOut(why.clone())), Metrics { left_out: Some(why), ..Metrics::default() }))
        };
        let judge = match context.has::<Judge>().then(|| context.input()).transpose()? {
            Some(Judging::Identified(_)) if matches!(s, Settings::Sac(sac) if sac.unless_identified) => {
                return left_out("the plant was identified".to_owned());
            }
            Some(Judging::Networks(judge)) => Some(judge),
            _ => None,
        };
        let penalty = if s.reads_model() { Some(context.penalised()?) } else { None };
        let penalty = penalty.as_deref();

        let policy_of = |actor: &Actor| Policy::trained_on(actor, &data);
        let hopeless = |actor: &Actor| {
            judge
                .as_ref()
                .is_some_and(|judge| is_hopeless(&policy_of(actor), judge, &data, Seed::new(s.seed())))
        };

        let Trained { snapshots, training, figures } = match s {
            Settings::Sac(sac) => match sac.own_penalty.0.as_ref().zip(penalty) {
                Some((program, ours)) => {
                    let (scratch, mut handover) =
                        (context.scratch()?, Handover { seed: sac.seed, threads: 1, ..Handover::default() });
                    context
                        .inputs
                        .iter()
                        .for_each(|(name, own)| handover.add_input(name, &own.folder, &own.metrics));
                    handover.add_transitions(&data, scratch.path())?;
                    let own =
                        PenaltyServer::start((program, &handover, scratch.path()), ours, &data, *monitor)?;
                    let trained = offline::train(sac, &data, Some(&own), &hopeless, device, *monitor)?;
                    own.finish()?;
                    trained
                }
                None => offline::train(sac, &data, penalty, &hopeless, device, *monitor)?,
            },
            Settings::Regulator(method, settings) => {
                return match regulator::design(method, settings, &data, context)? {
                    Ok((policy, tuning)) => {
                        let metrics =
                            Metrics { seed: settings.seed, tuning: Some(tuning), ..Metrics::default() };
                        Ok((Ok(TrainedPolicy { policy, snapshots: Default::default() }), metrics))
                    }
                    Err(LeftOut(why)) => left_out(why),
                };
            }
            Settings::Bc(bc) => cloning::train(bc, &data, device, *monitor)?,
            Settings::Iql(iql) => iql::train(iql, &data, device, *monitor)?,
            Settings::Td3Bc(td3) => td3_bc::train(td3, &data, device, *monitor)?,
            Settings::Es(es) => {
                evolution::train(es, &data, penalty.expect("`es` reads a model"), device, *monitor)?
            }
        };
        let (mut actor, mut kept_updates) = (snapshots.0.last().expect("there was a step").1.clone(), None);
        if let Some(judge) = judge.filter(|_| figures.dropped != Some(true)) {
            let keeps_inside = matches!(s, Settings::Sac(sac) if sac.envelope_weight > 0.0);
            let mut versions = snapshots.versions();
            let entrants = Vec::from_iter(versions.iter().map(|(_, actor)| policy_of(actor)));
            let (updates, winner) =
                versions.swap_remove(judge.race(&entrants, keeps_inside, &data, Seed::new(s.seed())));
            (actor, kept_updates) = (winner, Some(updates));
        }

        let excursions = penalty
            .and_then(|penalty| Excursions::measure(&data, &actor, penalty, Seed::new(s.seed()), device));
        let histogram = |(bin_width, [logged, imagined]): (f32, [_; 2])| Histogram {
            bin_width: bin_width.into(),
            logged,
            imagined,
        };
        let metrics = Metrics {
            figures,
            updates: training.steps,
            updates_per_second: training.rate().into(),
            seed: s.seed(),
            kept_updates,
            penalty_histogram: excursions.map(|own| histogram(own.histogram())),
            ..Metrics::default()
        };
        Ok((Ok(TrainedPolicy { policy: policy_of(&actor), snapshots }), metrics))
    }
}
