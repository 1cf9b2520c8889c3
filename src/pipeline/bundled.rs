//! The pipelines that are built into the binary.

const PIPELINES: [(&str, &str); 9] = [
    ("gelato", include_str!("../../pipelines/gelato.toml")),
    ("demo", include_str!("../../pipelines/demo.toml")),
    ("walker-medexp", include_str!("../../pipelines/walker-medexp.toml")),
    ("four-rooms", include_str!("../../pipelines/four-rooms.toml")),
    ("images", include_str!("../../pipelines/images.toml")),
    ("demo-es", include_str!("../../pipelines/demo-es.toml")),
    ("walker-es", include_str!("../../pipelines/walker-es.toml")),
    ("ablation", include_str!("../../pipelines/ablation.toml")),
    ("behaviour", include_str!("../../pipelines/behaviour.toml")),
];

pub fn names() -> impl Iterator<Item = &'static str> {
    PIPELINES.into_iter().map(|(name, _)| name)
}

pub fn text(name: &str) -> Option<&'static str> {
    PIPELINES.into_iter().find_map(|(own, text)| (own == name).then_some(text))
}
