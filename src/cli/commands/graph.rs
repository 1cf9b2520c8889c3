//! `gelato graph`

use crate::StageNode;
use crate::cli::arguments::Target;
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
        let stages = self.target.open(None)?.1.graph();
        let edges =
            stages.iter().enumerate().flat_map(|(to, stage)| stage.inputs.iter().map(move |from| (from, to)));
        let label = |stage: &StageNode| {
            if stage.name == stage.kind {
                stage.label.clone()
            } else {
                format!("{} ({})", stage.label, stage.kind)
            }
        };
        let mut out = std::io::stdout().lock();
        match self.format {
            Format::Text => {
                for stage in &stages {
                    let names: Vec<String> =
                        stage.inputs.iter().map(|&input| stages[input].label.clone()).collect();
                    writeln!(
                        out,
                        "{}{}{}",
                        label(stage),
                        if names.is_empty() { "" } else { " <- " },
                        names.join(", ")
                    )?;
                }
            }
            Format::Dot => {
                writeln!(out, "digraph pipeline {{")?;
                for (i, stage) in stages.iter().enumerate() {
                    writeln!(
                        out,
                        "  s{i} [label=\"{}\"];",
                        label(stage).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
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
                for (i, stage) in stages.iter().enumerate() {
                    writeln!(out, "  s{i}[\"{}\"]", label(stage).chars().map(escape).collect::<String>())?;
                }
                edges.into_iter().try_for_each(|(from, to)| writeln!(out, "  s{from} --> s{to}"))?;
            }
        }
        Ok(())
    }
}
