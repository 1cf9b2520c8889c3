//! Splitting each result into several: one for each candidate, or one for each of several metrics.

use super::findings::{self, Finding};
use crate::Error;
use gelato_engine::pipeline::Job;
use itertools::Itertools;

/// The factor that `--rows` or `--columns` names to have candidates.
pub const CANDIDATE: &str = "candidate";
/// The factor of a table with several metrics. No axis or setting can have its name.
pub const METRIC: &str = "\0metric";

/// One that is still to come is taken to have the candidates of the others.
pub fn by_candidate(findings: Vec<Finding>) -> Result<Vec<Finding>, Error> {
    let names = |finding: &Finding| {
        let candidates = finding.metric("candidates").and_then(|list| list.as_array()).into_iter().flatten();
        candidates.filter_map(|own| Some(own["name"].as_str()?.to_owned())).collect_vec()
    };
    let all = findings.iter().flat_map(names).unique().collect_vec();
    if all.is_empty() {
        return Err(Error::invalid("no finished result has candidates")
            .hint("a pipeline that extends `auto` has them, and so has an `eval` that needs `candidates`"));
    }
    let mut split = Vec::new();
    for finding in findings {
        let own = if finding.outcome().entry.is_some() { names(&finding) } else { all.clone() };
        for name in &own {
            let mut one = Finding { candidate: Some(name.clone()), ..finding.clone() };
            one.factors.insert(CANDIDATE.into(), name.clone().into());
            split.push(one);
        }
        split.extend(own.is_empty().then_some(finding));
    }
    Ok(split)
}

/// A metric such as `model.one_step_error` is that of the stage of this name or kind which a result rests on.
pub fn by_metric<'a>(findings: &[Finding<'a>], metrics: &[&str]) -> Result<Vec<Finding<'a>>, Error> {
    let mut split = Vec::new();
    for &asked in metrics {
        let (stage, name) = asked.split_once('.').map_or((None, asked), |(stage, name)| (Some(stage), name));
        let moved = |finding: &Finding<'a>| {
            let pipeline = finding.study.pipeline;
            let behind = pipeline.with_inputs(&[finding.job]);
            let last =
                |test: &dyn Fn(&Job) -> bool| behind.iter().copied().rfind(|&i| test(&pipeline.jobs[i]));
            let job = match stage {
                Some(stage) => {
                    last(&|job| job.name == stage).or_else(|| last(&|job| job.kind.name == stage))?
                }
                None => finding.job,
            };
            let mut own = Finding { job, reads: Some(name.to_owned()), ..finding.clone() };
            own.factors.insert(METRIC.into(), asked.into());
            Some(own)
        };
        let own = findings.iter().filter_map(moved).collect_vec();
        if own.is_empty() {
            let stage = stage.unwrap_or_default();
            let names =
                findings.iter().flat_map(|finding| &finding.study.pipeline.jobs).map(|job| &job.name[..]);
            return Err(Error::invalid(format!("no result rests on a stage `{stage}`"))
                .suggest(stage, names.unique()));
        }
        findings::metric(&own, Some(name))?;
        split.extend(own);
    }
    Ok(split)
}
