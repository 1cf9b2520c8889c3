//! The pipelines that are built into gelato.

macro_rules! files {
    ($($folder:literal: $($name:literal)*;)*) => {
        &[$($(($name, include_str!(concat!("../pipelines/", $folder, "/", $name, ".toml")))),*),*]
    };
}

pub(crate) const PIPELINES: &[(&str, &str)] = files! {
    ".": "gelato" "auto" "demo" "demo-es" "ablation" "ablation-hopper" "four-rooms" "images" "behaviour" "walker-es"
        "locomotion" "rounds" "walker-medexp" "halfcheetah-medium" "paper" "benchmark" "table1" "table2" "baselines" "d4rl";
    "tasks": "hopper-random" "hopper-medium" "hopper-medreplay" "hopper-medexp"
        "walker-random" "walker-medium" "walker-medreplay"
        "halfcheetah-random" "halfcheetah-medreplay" "halfcheetah-medexp";
    "methods": "mopo" "mbpo" "mobile" "sac" "cql" "iql" "td3-bc" "bc" "paper-unc" "paper-prox" "paper-rbf";
};

/// What releases gave to settings that have another value now, so that the results which they stored are still found.
pub(crate) const EARLIER: &[(&str, &str, f64)] = &[
    ("best-clone", "steps", 30_000.0),
    ("firm", "envelope_weight", 2.0),
    ("far", "envelope_weight", 2.0),
    ("long", "envelope_weight", 2.0),
    ("long", "return_steps", 1.0),
    ("long", "steps", 20_000.0),
];

/// The name of each, which `extends` takes.
pub fn names() -> impl Iterator<Item = &'static str> {
    PIPELINES.iter().map(|&(name, _)| name)
}

/// The file of this name.
pub fn text(name: &str) -> Option<&'static str> {
    PIPELINES.iter().find_map(|&(own, text)| (own == name).then_some(text))
}
