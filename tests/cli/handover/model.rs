//! The exported model's endings.

use super::{Rows, csv, logged_rows, run_graph};
use crate::support::Project;
use gelato_base::arrays::stats;
use gelato_base::sampling::Seed;

#[test]
fn an_ending_that_is_never_likely_has_its_logged_probability() {
    let mut stream = Seed::new(0).stream("endings", 0);
    let row = |row: &[f32; 7]| [row[0], row[3], f32::from(stream.below(5) == 0)];
    let log: Vec<_> = logged_rows().repeat(4).iter().map(row).collect();
    let project = Project::new();
    project.write("log.csv", csv("temp,valve,terminal", &log));
    project.extend(
        "env = false\n[stages.dataset]\nsource = 'log.csv'\nreward = 'temp'\n\
         columns = { obs = ['temp'], action = ['valve'] }\n[stages.model]\nsteps = 300\nlearning_rate = 0.01",
    );
    project.run(&["--until", "penalty"]);
    project.gelato(&["export", "p.toml", "--model"]).expect(0, &[]);

    let column = |col: usize| log[..200].iter().map(|row| vec![row[col]]).collect::<Rows>();
    let steps = run_graph(&project, "model", &[vec![("observation", column(0)), ("action", column(1))]]);
    let codes = steps["onnxruntime"][0][3].clone();
    for (runtime, steps) in run_graph(&project, "ending", &[vec![("code", codes)]]) {
        let mean = stats::mean(steps[0][0].concat());
        assert!((0.15..0.25).contains(&mean), "{runtime}: {mean}");
    }
}
