//! The pipelines that are built into gelato.

macro_rules! files {
    ($($name:literal)*) => { &[$(($name, include_str!(concat!("../../pipelines/", $name, ".toml")))),*] };
}

const PIPELINES: &[(&str, &str)] = files! {
    "gelato" "auto" "demo" "demo-es" "ablation" "four-rooms" "images" "behaviour" "walker-es" "locomotion"
    "hopper-random" "hopper-medium" "hopper-medexp"
    "walker-random" "walker-medium" "walker-medexp"
    "halfcheetah-random" "halfcheetah-medium" "halfcheetah-medexp"
    "mopo" "mbpo" "sac" "bc"
    "paper" "paper-unc" "paper-prox" "paper-rbf"
    "table1" "table2"
};

/// The name of each, which `extends` takes.
pub fn names() -> impl Iterator<Item = &'static str> {
    PIPELINES.iter().map(|&(name, _)| name)
}

/// The file of this name.
pub fn text(name: &str) -> Option<&'static str> {
    PIPELINES.iter().find_map(|&(own, text)| (own == name).then_some(text))
}
