//! The index in which a step's neighbours are found.

use super::{Context, Kind};
use crate::kinds::Artifact;
use crate::kinds::metrics::{Figure, metrics};
use anyhow::Result;
use gelato_base::sampling::Seed;
use gelato_base::settings::Problem;
use gelato_control::envs::Env;
use gelato_engine::kind::{Facts, Input};
use gelato_learn::geometry::index::no_faiss;
use gelato_learn::geometry::{Embedding, Index};
use gelato_logs::Spec;
use gelato_nn::Lists;
use std::fmt;

/// Recall is measured at this many neighbours, for this many held-out steps.
const RECALL: (usize, usize) = (20, 200);
const INVERTED: &[&str] = &["ivf", "faiss"];

gelato_base::choice! {
    pub enum Method { Ivf = "ivf", Exact = "exact", Faiss = "faiss" }
}

gelato_base::settings! {
    pub struct Settings {
        /// `exact` measures every logged step for every query, so it suits small data only. `faiss` is that library's `ivf`, and needs the feature of its name.
        method: Method = Method::Ivf;
        /// Lists that the steps are grouped into. By default, the square root of their number.
        lists: Option<usize> = None => at_least(1).only("method", INVERTED);
        /// Lists that a query scans.
        probes: usize = 4 => within(1, 100_000).only("method", INVERTED);
        /// Seeds k-means.
        seed: u64 = 0 => inherited().only("method", &["ivf"]);
    }
}

metrics! {
    pub struct Metrics {
        recall: Figure,
        lists: usize,
    }
}

impl fmt::Display for Metrics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "recall {} at {} neighbours", self.recall, RECALL.0)
    }
}

pub struct Stage;

impl Kind for Stage {
    const NAME: &str = "index";
    const ABOUT: &str = "A search structure for the nearest logged codes.";
    const REVISION: u32 = 2;
    const INPUTS: &[Input] = &[Embedding::INPUT];
    type Settings = Settings;
    type Output = Index;
    type Metrics = Metrics;

    fn uses_device(_: &Settings, _: Option<&Env>) -> bool {
        false
    }

    fn check(s: &Settings, _: Facts) -> Result<Option<Spec>, Problem> {
        if s.method == Method::Faiss && !cfg!(feature = "faiss") {
            Err(Problem::new("method", no_faiss()))
        } else {
            Ok(None)
        }
    }

    fn run(s: &Settings, context: &Context) -> Result<(Index, Metrics)> {
        let embedding: Embedding = context.input()?;
        let codes = &embedding.codes;
        let lists = if s.method == Method::Exact {
            1
        } else {
            s.lists.unwrap_or(codes.rows().isqrt()).min(codes.rows())
        };
        let index = match s.method {
            Method::Exact => Index::exact(codes),
            Method::Ivf => Index::Lists(Lists::inverted(codes, lists, s.probes, Seed::new(s.seed))),
            Method::Faiss => Index::faiss(codes, lists, s.probes)?,
        };
        let recall = index.recall(codes, &embedding.held_out_sample(RECALL.1), RECALL.0).into();
        Ok((index, Metrics { recall, lists }))
    }
}
