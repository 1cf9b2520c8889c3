//! Every kind of stage, behind an interface of plain data that the engine drives.

use super::{Artifact, Context, Kind};
use super::{
    assessment, atlas, behaviour, choice, command, dataset, embed, eval, import, index, judge, model,
    novelty, penalty, policy, system, variance,
};
use anyhow::{Result, bail};
use gelato_base::settings::{Settings, Values};
use gelato_control::Dataset;
use gelato_engine::kind::{Given, KindInfo, Metrics};
use gelato_learn::policy::Policy;
use gelato_nn::Lease;
use serde::Deserialize;
use serde_json::Value;
use std::sync::LazyLock;

/// The kinds, in the order that they are listed to users.
pub fn registry() -> &'static [KindInfo] {
    static KINDS: LazyLock<Vec<KindInfo>> = LazyLock::new(|| {
        vec![
            describe::<behaviour::Stage>(),
            describe::<dataset::Stage>(),
            describe::<model::Stage>(),
            describe::<variance::Stage>(),
            describe::<embed::Stage>(),
            describe::<index::Stage>(),
            describe::<penalty::Stage>(),
            describe::<system::Stage>(),
            describe::<judge::Stage>(),
            describe::<policy::Stage>(),
            describe::<import::Stage>(),
            KindInfo { making: command::making, ..describe::<command::Stage>() },
            describe::<assessment::Stage>(),
            describe::<choice::Stage>(),
            describe::<eval::Stage>(),
            describe::<atlas::Stage>(),
            describe::<novelty::Stage>(),
        ]
    });
    &KINDS
}

fn run<K: Kind>(values: &Values, Given { inputs, env, device, monitor, folder }: Given) -> Result<Metrics> {
    let lease = Lease::new(device)?;
    let context = Context { inputs, env, device: lease.device.clone(), monitor };
    let (output, metrics) = K::run(&K::Settings::from_values(values), &context)?;
    output.save(folder)?;
    let Value::Object(metrics) = serde_json::to_value(metrics)? else { bail!("metrics are a table") };
    Ok(metrics)
}

pub(super) fn describe<K: Kind>() -> KindInfo {
    KindInfo {
        name: K::NAME,
        about: K::ABOUT,
        revision: K::REVISION,
        role: K::Output::ROLE,
        brings_data: K::Output::ROLE == Dataset::ROLE,
        acts: K::Output::ROLE == Policy::ROLE,
        chooses_among: K::CHOOSES_AMONG,
        has_foreign_metrics: K::NAME == command::NAME,
        making: |_| None,
        fields: K::Settings::fields(),
        alternatives: K::Settings::alternatives,
        all_inputs: K::INPUTS,
        implied: K::IMPLIED,
        inputs: |values, env| K::inputs(&K::Settings::from_values(values), env),
        traits: |values| K::traits(&K::Settings::from_values(values)),
        work: |values, env| K::work(&K::Settings::from_values(values), env),
        memory: |values, columns| K::memory(&K::Settings::from_values(values), columns),
        origins: |values| K::origins(&K::Settings::from_values(values)),
        awaits_download: |values| K::awaits_download(&K::Settings::from_values(values)),
        prepare: |values, monitor| K::prepare(&K::Settings::from_values(values), monitor),
        env_use: |values, env| K::env_use(&K::Settings::from_values(values), env),
        uses_device: |values, env| K::uses_device(&K::Settings::from_values(values), env),
        check: |values, facts| K::check(&K::Settings::from_values(values), facts),
        run: run::<K>,
        refresh: K::refresh,
        summary: |metrics| match K::Metrics::deserialize(metrics) {
            Ok(metrics) => metrics.to_string(),
            Err(error) => format!("its stored metrics cannot be read: {error}"),
        },
    }
}
