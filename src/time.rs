//! Lengths of time, as people read them.

/// As in `4.2s`, `3m05s` or `9h10m`.
pub fn duration(seconds: f64) -> String {
    match seconds as u64 {
        0..60 => format!("{seconds:.1}s"),
        whole @ 60..3600 => format!("{}m{:02}s", whole / 60, whole % 60),
        whole => format!("{}h{:02}m", whole / 3600, whole / 60 % 60),
    }
}

/// How long ago, roughly.
pub fn age(time: std::time::SystemTime) -> String {
    match time.elapsed().unwrap_or_default().as_secs() {
        0..60 => "just now".to_owned(),
        seconds @ 60..7200 => format!("{} min ago", seconds / 60),
        seconds @ 7200..172_800 => format!("{} h ago", seconds / 3600),
        seconds => format!("{} days ago", seconds / 86_400),
    }
}

/// A forecast, with no more digits than it deserves: `40s`, `5m`, `9h` or `3d`.
pub fn roughly(seconds: f64) -> String {
    match seconds as u64 {
        0..90 => format!("{:.0}s", seconds.max(1.0)),
        90..5400 => format!("{:.0}m", seconds / 60.0),
        5400..172_800 => format!("{:.0}h", seconds / 3600.0),
        _ => format!("{:.0}d", seconds / 86_400.0),
    }
}
