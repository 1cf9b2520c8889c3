//! Every file format, as its own library writes it.

use crate::data::{LOAD, dataset};
use crate::python::PYTHON;
use crate::support::{Project, Run, assert_has, test_data};
use gelato_base::sampling::Seed;
use gelato_logs::read;
use serde_json::Value;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

/// The folder that the scripts filled, and the totals that `write_formats.py` printed.
static WRITTEN: LazyLock<(PathBuf, Value)> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("formats");
    let _ = fs::remove_dir_all(&folder);
    fs::create_dir(&folder).unwrap();
    let totals = serde_json::from_str(&PYTHON.script("tests/python/write_formats.py", &[&folder])).unwrap();
    PYTHON.script("tests/python/write_layouts.py", &[&folder]);
    (folder, totals)
});

pub fn written(path: &str) -> PathBuf {
    WRITTEN.0.join(path)
}

/// Every file under a folder.
pub fn files(folder: &Path) -> Vec<PathBuf> {
    let mut found: Vec<_> = fs::read_dir(folder)
        .unwrap()
        .map(|item| item.unwrap().path())
        .flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] })
        .collect();
    found.sort();
    found
}

#[test]
fn every_format_of_the_same_data_gives_the_same_bytes() {
    for group in ["flat", "full"] {
        let reference = Project::reading(written(group).join("plain.h5")).run(LOAD);
        assert_eq!(reference.stage("dataset")["metrics"]["obs_mean"], WRITTEN.1["obs_mean"]);
        let sources: Vec<_> =
            fs::read_dir(written(group)).unwrap().map(|item| item.unwrap().path()).collect();
        assert!(sources.len() >= 29);
        let fault = |path: &PathBuf| {
            let run = Project::reading(path).attempt(LOAD);
            (run.outputs() != reference.outputs()).then(|| format!("{}: {}", path.display(), run.stderr))
        };
        let faults: Vec<String> = sources.iter().filter_map(fault).collect();
        assert!(faults.is_empty(), "{}", faults.join("\n"));
    }
}

#[test]
fn every_layout_of_the_same_steps_gives_the_same_bytes() {
    let (reference, sources) =
        (Project::reading(written("layouts/plain.npz")).run(LOAD), files(&written("layouts")));
    assert_eq!(sources.len(), 11);
    for path in sources {
        assert_eq!(Project::reading(&path).run(LOAD).outputs(), reference.outputs(), "{}", path.display());
    }
    let project = Project::reading(written("layouts/sheets.xlsx"));
    project.attempt(&["--set", "dataset.sheet=Trends"]).expect(1, &["no sheet `Trends`", "`About`, `Trend`"]);
}

#[test]
fn an_episode_of_t_actions_gives_t_transitions() {
    let run = Project::reading(written("full/minari-hdf5")).run(LOAD);
    assert_eq!(run.stage("dataset")["metrics"]["transitions"], WRITTEN.1["steps"]);
    let logs = dataset(&run).logs;
    assert_eq!(logs.episodes()[..3], [0..40, 40..41, 41..66]);
    assert!(logs.successor(40).is_some_and(|next| next != logs.observations.row(41)));
}

#[test]
fn a_file_past_the_limits_or_with_a_boastful_header_is_refused() {
    for (name, cause) in [
        ("hollow.h5", "claims the shape [100000000, 17], which is more than the file holds"),
        ("hollow-flat.h5", "more than the file holds"),
        ("half-written.h5", "claims 400 rows, but only 2 of its 4 chunks were written"),
        ("boastful.npz", "more than the file holds"),
        ("wide.npz", "it has 10001 columns, and the limit is 10000"),
        ("pickled.npz", "`actions` does not hold plain numbers"),
        ("images.npz", "`observations` has shape [118, 4, 4, 3]"),
    ] {
        Project::reading(written("faulty").join(name)).attempt(LOAD).expect(1, &[name, cause]);
    }
}

/// Runs the binary, so that an abort or a panic shows as it would to a user.
#[test]
fn mutated_files_are_read_or_refused_and_never_panic() {
    let sources = [
        "plain.h5",
        "gzip.h5",
        "latest-lzf.h5",
        "latest-growing.h5",
        "plain.npz",
        "compressed.npz",
        "german.csv",
        "unicode.txt",
        "snappy.parquet",
        "lists.parquet",
        "plain.xlsx",
        "days.zip",
        "packed.csv.gz",
        "minari-hdf5",
        "minari-arrow",
    ];
    let cases: usize = std::env::var("GELATO_MUTATIONS").map_or(40, |count| count.parse().unwrap());
    let mut refused = 0;
    for name in sources {
        let (source, project) = (written("full").join(name), Project::reading(name));
        let parts = if source.is_dir() { files(&source) } else { vec![source] };
        let parts: Vec<_> = parts
            .iter()
            .map(|path| {
                (path.strip_prefix(written("full")).unwrap().to_str().unwrap(), fs::read(path).unwrap())
            })
            .collect();
        parts.iter().for_each(|(name, bytes)| project.write(name, bytes));
        for case in 0..cases {
            let mut stream = Seed::new(0).stream(name, case);
            let (part, whole) = &parts[stream.below(parts.len())];
            let mut bytes = whole.clone();
            for _ in 0..=stream.below(4) {
                // Headers lie mostly near the two ends.
                let near = stream.below(bytes.len().min(2048));
                let at = [near, bytes.len() - 1 - near, stream.below(bytes.len())][stream.below(3)];
                bytes[at] = [0, 0x7f, 0xff, stream.below(256) as u8][stream.below(4)];
            }
            bytes.truncate(if case % 10 == 0 { stream.below(bytes.len()) } else { bytes.len() });
            project.write(part, bytes);
            let output = project.start(LOAD).wait_with_output().unwrap();
            let said = String::from_utf8_lossy(&output.stderr);
            assert!(
                matches!(output.status.code(), Some(0 | 1)) && !said.contains("panicked"),
                "{name}, case {case}: {said}"
            );
            refused += usize::from(!output.status.success());
            project.write(part, whole);
        }
    }
    assert!(refused > cases);
}

#[test]
fn a_minari_folder_that_lacks_an_episode_is_refused_and_reruns() {
    let project = Project::reading("set");
    for path in files(&written("full/minari-parquet")) {
        project.write(
            Path::new("set")
                .join(path.strip_prefix(written("full/minari-parquet")).unwrap())
                .to_str()
                .unwrap(),
            fs::read(&path).unwrap(),
        );
    }
    project.run(LOAD);
    fs::remove_dir_all(project.path("set/data/10")).unwrap();
    project.attempt(LOAD).expect(1, &["source changed", "claims 12 episodes, but it holds 11"]);
}

#[test]
#[ignore = "needs the folder `GELATO_TEST_DATA`"]
fn every_real_dataset_gives_its_known_totals_on_real_data() {
    let data = test_data();
    let truths: Vec<_> =
        files(&data).into_iter().filter(|path| path.to_string_lossy().ends_with(".truth.json")).collect();
    assert!(truths.len() >= 18);
    for path in truths {
        let (source, truth) = (
            path.with_extension("").with_extension(""),
            serde_json::from_slice::<Value>(&fs::read(&path).unwrap()).unwrap(),
        );
        let run: Run = Project::reading(&source).run(LOAD);
        let metrics = &run.stage("dataset")["metrics"];
        let sum = |name: &str| {
            metrics[name].as_array().unwrap().iter().map(|mean| mean.as_f64().unwrap()).sum::<f64>()
                * run.metric("dataset", "steps")
        };
        let named = [
            ("steps", "transitions"),
            ("episodes", "episodes"),
            ("terminals", "terminals"),
            ("mean_return", "mean_episode_return"),
        ];
        let sums = [(sum("obs_mean"), "sum_observations"), (sum("action_mean"), "sum_actions")];
        for (ours, name) in
            named.map(|(ours, theirs)| (run.metric("dataset", ours), theirs)).into_iter().chain(sums)
        {
            let theirs = truth[name].as_f64().unwrap_or(0.0);
            assert!(
                (ours - theirs).abs() <= 1e-5 * theirs.abs(),
                "{}, {name}: {ours} is not {theirs}",
                source.display()
            );
        }
        let spec = read::peek(&source, &Default::default()).unwrap();
        assert_eq!(
            [spec.obs_dim(), spec.action_dim()].map(Value::from),
            [truth["obs_dim"].clone(), truth["action_dim"].clone()]
        );
        assert_has(metrics["origin"].as_str().unwrap(), &[source.file_name().unwrap().to_str().unwrap()]);
    }
}
