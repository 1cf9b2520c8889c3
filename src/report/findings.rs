//! The results that a report is made from, and the metric that it shows.

use crate::Error;
use gelato_base::settings::Values;
use gelato_engine::kind::Metrics;
use gelato_engine::pipeline::{Job, Pipeline};
use gelato_engine::plan::{Outcome, Outcomes};
use itertools::Itertools;
use serde_json::Value;

/// The metrics that a table shows unless told otherwise: the first that every result has.
pub const HEADLINES: [&str; 6] =
    ["normalized_score", "mean_return", JUDGED_RETURN, "estimated_return", "geodesic_correlation", "auroc"];
pub const JUDGED_RETURN: &str = "judged_return";

pub type Task = [Value; 3];

/// A pipeline, as far as it has been run.
pub struct Study<'a> {
    pub file: String,
    pub pipeline: &'a Pipeline,
    pub plan: Outcomes,
}

impl Study<'_> {
    pub fn stages(&self) -> impl Iterator<Item = (&Job, &Outcome)> {
        self.plan.iter().map(|(&i, outcome)| (&self.pipeline.jobs[i], outcome))
    }
}

/// The stage that a variant is judged by.
#[derive(Clone)]
pub struct Finding<'a> {
    pub study: &'a Study<'a>,
    pub job: usize,
    /// Its variant's value on each axis.
    pub axes: &'a Values,
    /// Those, and every setting behind it, as in `penalty.k`.
    pub factors: Values,
    /// The one of the stage's candidates that it stands for.
    pub candidate: Option<String>,
    /// Its metric, in a table that has several.
    pub reads: Option<String>,
}

impl Finding<'_> {
    pub fn outcome(&self) -> &Outcome {
        &self.study.plan[&self.job]
    }

    pub fn label(&self) -> String {
        self.study.pipeline.jobs[self.job].label()
    }

    /// Those of its candidate, where its stage has candidates. `None` until it has a result.
    pub fn metrics(&self) -> Option<&Metrics> {
        let all = &self.outcome().entry.as_ref()?.report.metrics;
        match self.candidate.as_ref().zip(all.get("candidates").and_then(Value::as_array)) {
            Some((name, candidates)) => candidates.iter().find(|own| own["name"] == *name)?.as_object(),
            None => Some(all),
        }
    }

    pub fn metric(&self, name: &str) -> Option<&Value> {
        self.metrics()?.get(name)
    }

    /// Equal for two finished results whose figures can be compared: those of one dataset, simulator and reward.
    pub fn task(&self) -> Option<Task> {
        self.outcome().entry.as_ref()?;
        let setting = |name| self.factors.get(name).cloned().unwrap_or_default();
        Some([self.origin().into(), setting("env"), setting("dataset.reward")])
    }

    /// The dataset that it rests on, in words.
    pub fn origin(&self) -> Option<&str> {
        let pipeline = &self.study.pipeline;
        let dataset = pipeline
            .with_inputs(&[self.job])
            .into_iter()
            .find(|&i| pipeline.jobs[i].kind.role == "dataset")?;
        self.study.plan[&dataset].entry.as_ref()?.report.metrics.get("origin")?.as_str()
    }
}

/// The results of every variant: its stages of this name or kind, or else its evaluations, or else
/// its last stage.
pub fn findings<'a>(studies: &'a [Study], stage: Option<&str>) -> Result<Vec<Finding<'a>>, Error> {
    let mut all = Vec::new();
    for study in studies {
        let jobs = &study.pipeline.jobs;
        let first = all.len();
        for variant in &study.pipeline.variants {
            let those = |test: &dyn Fn(&Job) -> bool| {
                Some(variant.jobs.iter().copied().filter(|&i| test(&jobs[i])).collect_vec())
                    .filter(|found| !found.is_empty())
            };
            let chosen = match stage {
                Some(name) => those(&|job| job.name == name).or_else(|| those(&|job| job.kind.name == name)),
                None => those(&|job| job.kind.name == "eval")
                    .or_else(|| variant.jobs.last().map(|&last| vec![last])),
            };
            for job in chosen.into_iter().flatten() {
                let (mut factors, mut kinds) = (variant.values.clone(), std::collections::HashSet::new());
                for behind in study.pipeline.with_inputs(&[job]).into_iter().map(|i| &jobs[i]) {
                    // Stages go by their kinds, so that files agree on names. A second of a kind keeps its own.
                    let stage = if kinds.insert(behind.kind.name) { behind.kind.name } else { &behind.name };
                    let own = behind
                        .deciding()
                        .map(|(field, value)| (format!("{stage}.{}", field.name), value.clone()));
                    for (name, value) in
                        behind.shared().map(|(name, value)| (name.to_owned(), value)).chain(own)
                    {
                        factors.entry(name).or_insert(value);
                    }
                }
                factors.entry("stage").or_insert(jobs[job].name.clone().into());
                factors.entry("file").or_insert(study.file.clone().into());
                all.push(Finding {
                    study,
                    job,
                    axes: &variant.values,
                    factors,
                    candidate: None,
                    reads: None,
                });
            }
        }
        forget_unread_axes(&mut all[first..]);
    }
    match stage {
        Some(name) if all.is_empty() => {
            let names =
                studies.iter().flat_map(|study| &study.pipeline.jobs).map(|job| &job.name[..]).unique();
            Err(Error::invalid(format!("there is no stage `{name}`")).suggest(name, names))
        }
        _ => Ok(all),
    }
}

/// Takes away a result's value on each axis along which its stage stays the same, as cloning does along
/// `policy.lambda`. It then has one cell, and not one for every value.
fn forget_unread_axes(findings: &mut [Finding]) {
    let Some(axes) = findings.first().map(|finding| finding.axes) else { return };
    for axis in axes.keys().filter(|axis| !is_seed(axis)) {
        let values = findings.iter().map(|finding| &finding.axes[axis]).unique().count();
        let line = |finding: &Finding| {
            let others = finding.axes.iter().filter(|(name, _)| *name != axis);
            (finding.job, others.map(|(_, value)| value.clone()).collect_vec())
        };
        let served = findings.iter().map(line).counts();
        for finding in findings.iter_mut().filter(|finding| values > 1 && served[&line(finding)] == values) {
            finding.factors[axis] = Value::Null;
        }
    }
}

/// Gives the metrics of a choice, or of an `eval` of one, the judged return of the chosen candidate.
pub fn add_judged_return(metrics: &mut Metrics) {
    let mut candidates = metrics.get("candidates").and_then(Value::as_array).into_iter().flatten();
    let chosen = candidates.find(|candidate| candidate.get("name") == metrics.get("chosen"));
    if let Some(judged) = chosen.and_then(|chosen| chosen.get(JUDGED_RETURN)).cloned() {
        metrics.insert(JUDGED_RETURN.to_owned(), judged);
    }
}

/// What stands for a metric in the snapshots of a policy, which are not judged.
pub fn of_snapshots(metric: &str) -> &str {
    if metric == JUDGED_RETURN { "estimated_return" } else { metric }
}

pub fn is_seed(factor: &str) -> bool {
    factor == "seed" || factor.ends_with(".seed")
}

/// Whether a higher value of a metric is better, where that is known.
pub fn higher_is_better(metric: &str) -> Option<bool> {
    match metric {
        _ if HEADLINES.contains(&metric) => Some(true),
        _ if metric.ends_with("_error") || metric.ends_with("_loss") => Some(false),
        _ => None,
    }
}

/// The metric that was asked for, checked, or else the most telling one that all finished results have.
pub fn metric(findings: &[Finding], asked: Option<&str>) -> Result<String, Error> {
    let finished = findings.iter().filter_map(Finding::metrics).collect_vec();
    let numeric = || {
        finished
            .iter()
            .copied()
            .flatten()
            .filter(|(_, value)| value.is_number())
            .map(|(name, _)| &name[..])
            .unique()
    };
    let everywhere =
        |name: &&str| finished.iter().all(|metrics| metrics.get(*name).is_some_and(Value::is_number));
    let found = match asked {
        _ if finished.is_empty() => asked.or(Some(HEADLINES[1])),
        Some(asked) => numeric().find(|name| *name == asked),
        // Estimates often rank policies backwards, so results with no verdict do not bring them in for the others.
        None if numeric().contains(&JUDGED_RETURN) => {
            HEADLINES[..2].iter().copied().find(everywhere).or(Some(JUDGED_RETURN))
        }
        None if numeric().any(|name| HEADLINES.contains(&name)) => HEADLINES.into_iter().find(everywhere),
        None => numeric().filter(|name| *name != "discount").find(everywhere),
    };
    found.map(str::to_owned).ok_or_else(|| match asked {
        Some(asked) => Error::invalid(format!("no result has a metric `{asked}`")).suggest(asked, numeric()),
        None => {
            Error::invalid("the results have no headline metric in common").hint("choose one with `--metric`")
        }
    })
}
