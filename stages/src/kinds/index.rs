//! The index in which a step's neighbours are found.

use super::Artifact;
use super::kind::{Context, Kind, Metrics, figure, metrics};
use crate::envs::Env;
use crate::geometry::{Embedding, Index};
use crate::sampling::Seed;
use anyhow::Result;
use serde_json::{Value, json};

/// Recall is measured at this many neighbours, for this many held-out steps.
const RECALL: (usize, usize) = (20, 200);

crate::choice! {
    pub enum Method { Ivf = "ivf", Exact = "exact" }
}

crate::settings! {
    pub struct Settings {
        /// `exact` measures every logged step for every query, so it suits small data only.
        method: Method = Method::Ivf;
        /// Lists that the steps are grouped into. By default, the square root of their number.
        lists: Option<usize> = None => at_least(1).only("method", &["ivf"]);
        /// Lists that a query scans.
        probes: usize = 8 => within(1, 100_000).only("method", &["ivf"]);
        /// Seeds k-means.
        seed: u64 = 0 => inherited().only("method", &["ivf"]);
    }
}

pub struct Stage;

impl Kind for Stage {
    const NAME: &str = "index";
    const ABOUT: &str = "A search structure for the nearest logged codes.";
    const REVISION: u32 = 1;
    type Settings = Settings;
    type Output = Index;

    fn inputs(_: &Settings, _: Option<&Env>) -> Vec<&'static str> {
        vec![Embedding::ROLE]
    }

    fn uses_device(_: &Settings, _: Option<&Env>) -> bool {
        false
    }

    fn run(s: &Settings, context: &Context) -> Result<(Index, Metrics)> {
        let embedding: Embedding = context.input()?;
        let codes = &embedding.codes;
        let index = match s.method {
            Method::Exact => Index::exact(codes),
            Method::Ivf => {
                Index::inverted(codes, s.lists.unwrap_or(codes.rows().isqrt()), s.probes, Seed::new(s.seed))
            }
        };
        let metrics = metrics(
            json!({"recall": index.recall(&embedding.held_out_sample(RECALL.1), RECALL.0), "lists": index.lists()}),
        );
        Ok((index, metrics))
    }

    fn summary(m: &Value) -> String {
        format!("recall {} at {} neighbours", figure(&m["recall"]), RECALL.0)
    }
}
