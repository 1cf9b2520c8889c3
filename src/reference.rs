//! The reference page of settings, generated from their declarations.

use gelato_base::settings::{Field, Settings};
use gelato_engine::kind::{Count, Input, KindInfo};
use gelato_engine::pipeline::{Layout, Request, Top, Wiring};
use gelato_stages::kinds::registry;
use itertools::Itertools;
use serde_json::Value;

const INTRODUCTION: &str = "\
# Settings

This page is the output of `gelato settings`. [Pipelines](pipelines.md) says how files and `--set` combine.
";

/// Every setting and every input of every kind of stage, as a page of Markdown.
pub fn settings_reference() -> String {
    let general = [
        section("## Top level", "These go above the first stage, beside `extends`.", &Top::fields()),
        section("## Every stage", "These shape the graph.", &Wiring::fields()),
        section(
            "## `[slurm]`",
            "What a [Slurm](pipelines.md#slurm) job asks for. `[slurm.KIND]` overrides it for one kind of stage. None of it is in a key.",
            &Request::fields(),
        ),
        section(
            "## `[report]`",
            "The table that [`gelato report`](pipelines.md#reports) prints, where it is given no `--rows` or `--columns`.",
            &Layout::fields(),
        ),
    ];
    [INTRODUCTION.to_owned()].into_iter().chain(general).chain(registry().iter().map(kind)).collect()
}

fn kind(kind: &KindInfo) -> String {
    let input = |input: &Input| match input.count {
        Count::One => format!("`{}`", input.name),
        Count::IfAny | Count::Optional => format!("`{}` (optional)", input.name),
        Count::Many => format!("`{}` (any number)", input.name),
    };
    let about = match kind.all_inputs {
        [] => kind.about.to_owned(),
        inputs => format!("{}\n\nIt can read {}.", kind.about, inputs.iter().map(input).join(", ")),
    };
    let title = format!("## `{}`", kind.name);
    let alternatives = (kind.alternatives)();
    if alternatives.is_empty() {
        return section(&title, &about, &kind.fields);
    }
    let selector = &kind.fields[0];
    let each = alternatives.iter().map(|alternative| {
        section(
            &format!("### `{} = \"{}\"`", selector.name, alternative.name),
            alternative.about,
            &alternative.fields,
        )
    });
    [section(&title, &about, std::slice::from_ref(selector))].into_iter().chain(each).collect()
}

fn section(title: &str, about: &str, fields: &[Field]) -> String {
    let header =
        if fields.is_empty() { "" } else { "\n| Setting | Default | Takes | Meaning |\n|---|---|---|---|\n" };
    format!("\n{title}\n\n{about}\n{header}{}", fields.iter().map(row).join(""))
}

fn row(field: &Field) -> String {
    let shown = |value: &Value| format!("`{}`", value.to_string().replace(',', ", "));
    let special =
        field.unless.iter().map(|(_, choice, other)| format!("; {} for `{choice}`", shown(other))).join("");
    let default = match &field.default {
        _ if field.inherited => "the top level's".to_owned(),
        Value::Null => String::new(),
        value => shown(value) + &special,
    };
    let condition = match &field.only {
        None if field.run_only => " Not in the key.".to_owned(),
        None => String::new(),
        Some((setting, values)) if values.is_empty() => format!(" Only with `{setting}`."),
        Some((setting, values)) => format!(" Only where `{setting}` is `{}`.", values.join("` or `")),
    };
    format!("| `{}` | {default} | {} | {}{condition} |\n", field.name, field.expected(), field.help)
}
