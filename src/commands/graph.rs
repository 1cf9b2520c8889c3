//! `gelato graph`

use crate::cli::Target;
use crate::job::Job;
use anyhow::Result;
use std::io::Write;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Dot,
    Mermaid,
}

#[derive(clap::Args)]
pub struct Graph {
    #[command(flatten)]
    target: Target,
    #[arg(long, value_enum, default_value = "text", ignore_case = true)]
    format: Format,
}

impl Graph {
    pub fn execute(self) -> Result<()> {
        let jobs = self.target.load()?.jobs;
        let inputs = |job: &Job| job.inputs.values().copied().collect::<std::collections::BTreeSet<_>>();
        let edges =
            jobs.iter().enumerate().flat_map(|(to, job)| inputs(job).into_iter().map(move |from| (from, to)));
        let label = |job: &Job| {
            if job.name == job.kind.name {
                job.label()
            } else {
                format!("{} ({})", job.label(), job.kind.name)
            }
        };
        let mut out = std::io::stdout().lock();
        match self.format {
            Format::Text => {
                for job in &jobs {
                    let names: Vec<String> =
                        inputs(job).into_iter().map(|input| jobs[input].label()).collect();
                    writeln!(
                        out,
                        "{}{}{}",
                        label(job),
                        if names.is_empty() { "" } else { " <- " },
                        names.join(", ")
                    )?;
                }
            }
            Format::Dot => {
                writeln!(out, "digraph pipeline {{")?;
                for (i, job) in jobs.iter().enumerate() {
                    writeln!(
                        out,
                        "  s{i} [label=\"{}\"];",
                        label(job).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
                    )?;
                }
                edges.into_iter().try_for_each(|(from, to)| writeln!(out, "  s{from} -> s{to};"))?;
                writeln!(out, "}}")?;
            }
            Format::Mermaid => {
                writeln!(out, "flowchart TD")?;
                let escape = |c: char| {
                    if c.is_alphanumeric() || " -_()".contains(c) {
                        c.to_string()
                    } else {
                        format!("#{};", u32::from(c))
                    }
                };
                for (i, job) in jobs.iter().enumerate() {
                    writeln!(out, "  s{i}[\"{}\"]", label(job).chars().map(escape).collect::<String>())?;
                }
                edges.into_iter().try_for_each(|(from, to)| writeln!(out, "  s{from} --> s{to}"))?;
            }
        }
        Ok(())
    }
}
