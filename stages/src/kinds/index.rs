//! The index in which a step's neighbours are found.

use super::metrics::{figure, metrics};
use super::{Context, Facts, Input, Kind, Metrics};
use crate::data::Spec;
use crate::envs::Env;
use crate::geometry::index::{Lists, no_faiss};
use crate::geometry::{Embedding, Index};
use crate::sampling::Seed;
use crate::settings::Problem;
use anyhow::Result;
use serde_json::{Value, json};

/// Recall is measured at this many neighbours, for this many held-out steps.
const RECALL: (usize, usize) = (20, 200);
const INVERTED: &[&str] = &["ivf", "faiss"];

crate::choice! {
    pub enum Method { Ivf = "ivf", Exact = "exact", Faiss = "faiss" }
}

crate::settings! {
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

pub struct Stage;

impl Kind for Stage {
    const NAME: &str = "index";
    const ABOUT: &str = "A search structure for the nearest logged codes.";
    const REVISION: u32 = 2;
    const INPUTS: &[Input] = &[Input::one::<Embedding>()];
    type Settings = Settings;
    type Output = Index;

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
        let metrics = metrics(
            json!({"recall": index.recall(codes, &embedding.held_out_sample(RECALL.1), RECALL.0), "lists": lists}),
        );
        Ok((index, metrics))
    }

    fn summary(m: &Value) -> String {
        format!("recall {} at {} neighbours", figure(&m["recall"]), RECALL.0)
    }
}
