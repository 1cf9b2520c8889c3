//! Devices and libraries that a build may lack.

use crate::support::Project;

#[test]
fn what_the_build_or_the_machine_lacks_is_refused_with_how_to_get_it() {
    let project = Project::new();
    if std::env::var("GELATO_TEST_DEVICE").as_deref() != Ok("cuda") {
        project.attempt(&["--device", "cuda"]).expect(2, &["scripts/libtorch.sh"]);
    }
    if !cfg!(feature = "wgpu") {
        project.attempt(&["--device", "wgpu"]).expect(2, &["--features wgpu"]);
    }
    if !cfg!(feature = "faiss") {
        project.attempt(&["--set", "index.method=faiss"]).expect(2, &["--features faiss"]);
    }
    assert!(project.cached("entries").is_empty());
}

#[cfg(any(feature = "tch", feature = "wgpu"))]
#[test]
fn another_device_agrees_with_the_default_backend() {
    let built = if cfg!(feature = "tch") { "libtorch" } else { "wgpu" };
    let device = std::env::var("GELATO_TEST_DEVICE").unwrap_or(built.to_owned());
    for (changes, own) in [
        ("", "imagined_penalty"),
        (
            "[stages.variance]\nmethod = 'rbf'\n[stages.policy]\nalgorithm = 'es'\nsteps = 3\nrollouts = 4\nhorizon = 5\nclone_steps = 20",
            "imagined_return",
        ),
        (
            "[stages.penalty]\ndistance = 'geodesic'\nk = 2\ngeodesic_steps = 4\n[stages.policy]\nrollouts = 50",
            "imagined_penalty",
        ),
    ] {
        let project = Project::new();
        project
            .extend(&format!("[stages.eval]\nestimate = true\n[stages.index]\nmethod = 'exact'\n{changes}"));
        let (ours, theirs) = (project.run(&[]), project.run(&["--device", &device]));
        assert_eq!(theirs.text("policy", "state"), "ran");
        for (stage, metric, tolerance) in [
            ("model", "five_step_error", 0.01),
            ("variance", "held_out_loss", 0.01),
            ("penalty", "held_out_penalty", 0.02),
            ("policy", own, 0.1),
            ("eval", "estimated_return", 0.05),
        ] {
            let (a, b) = (ours.metric(stage, metric), theirs.metric(stage, metric));
            assert!((a / b - 1.0).abs() < tolerance, "{metric}: {a} and {b}, with {changes}");
        }
    }
}

#[cfg(feature = "faiss")]
#[test]
fn faiss_with_every_list_probed_prices_steps_as_exact_search_does() {
    let project = Project::new();
    let [exact, faiss] = ["exact", "faiss"].map(|method| {
        project.run(&["--set", &format!("index.method={method}"), "--set", "index.probes=100"])
    });
    assert!(faiss.metric("index", "recall") == 1.0 && faiss.file("index", "index.faiss").exists());
    for (stage, metric) in [("penalty", "held_out_penalty"), ("policy", "imagined_penalty")] {
        assert!((faiss.metric(stage, metric) / exact.metric(stage, metric) - 1.0).abs() < 1e-2, "{metric}");
    }
}
