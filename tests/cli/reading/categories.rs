//! Columns of words.

use super::{NAMED, init, loaded};
use crate::data::{LOAD, dataset};
use crate::historians::{lines, temp, valve};
use crate::support::{Project, assert_has};
use crate::tables::{load, table};
use serde_json::json;

const SHOP: &str = "columns = { obs = ['plan', 'use'], action = 'offer' }\nreward = 'use'";

/// Rows of a plan, an amount and an offer.
fn shop(plans: &[&str], offers: &[&str]) -> String {
    lines("plan,use,offer", 60, |row| {
        format!("{},{},{}", plans[row % plans.len()], temp(row), offers[row / 2 % offers.len()])
    })
}

#[test]
fn an_observation_of_words_is_a_column_for_each_and_an_action_a_choice() {
    let run = load(&shop(&["solo", "Family", " SOLO\0", "none"], &["off", "gold", "basic"]), SHOP);
    let (metrics, logs) = (&run.stage("dataset")["metrics"], dataset(&run).logs);
    assert_eq!(metrics["obs_columns"], json!(["plan=Family", "plan=none", "plan=solo", "use"]));
    assert_eq!(logs.observations.row(2), [0.0, 0.0, 1.0, temp(2) as f32]);
    assert_eq!(logs.actions.values()[..6], [2.0, 2.0, 1.0, 1.0, 0.0, 0.0]);
    let columns = &metrics["schema"]["columns"];
    assert_eq!(columns[0]["category"], json!({"column": "plan", "word": "Family"}));
    assert_eq!(
        [&columns[4]["labels"], &columns[4]["kind"]],
        [&json!(["basic", "gold", "off"]), &json!("discrete")]
    );
}

#[test]
fn an_action_of_words_stays_a_choice_beside_an_amount_and_on_a_grid() {
    let log = lines("time,temp,valve,fan", 40, |row| {
        format!("{row},{},{},{}", temp(row), valve(row), ["low", "high", "low", "stop"][row % 4])
    });
    let settings = "columns = { obs = 'temp', action = ['valve', 'fan'] }\nreward = \"fan == 'low'\"";
    for discrete in ["", "discrete = 'auto'", "discrete = []"] {
        let run = load(&log, &format!("{settings}\n{discrete}"));
        assert_eq!(run.stage("dataset")["metrics"]["schema"]["columns"][2]["levels"], json!([0.0, 1.0, 2.0]));
        assert_eq!(dataset(&run).logs.rewards[..4], [1.0, 0.0, 1.0, 0.0]);
    }
    let on_a_grid = load(&log, &format!("{settings}\nresample = '4'"));
    assert_eq!(on_a_grid.stage("dataset")["metrics"]["schema"]["columns"][2]["labels"], json!(["low"]));
    table(&log, &format!("{settings}\ndiscrete = false")).attempt(LOAD).expect(1, &["`fan` holds words"]);
}

#[test]
fn blanks_and_rows_that_are_left_out_give_no_word() {
    let log = shop(&["a", "b", "a", "b", "Bad Input", "a", "b", "NA", "a", "b", "test"], &["x", "y"]);
    let run = load(&log, &format!("{SHOP}\nmissing = 'split'\nwhere = \"plan != 'test'\""));
    assert_eq!(run.stage("dataset")["metrics"]["obs_columns"], json!(["plan=a", "plan=b", "use"]));
    let regions = load(&shop(&["EU", "NA"], &["x", "y"]), SHOP);
    assert_eq!(regions.stage("dataset")["metrics"]["obs_columns"], json!(["plan=EU", "plan=NA", "use"]));
}

#[test]
fn numbers_amounts_dates_and_free_text_are_no_categories() {
    for plans in [
        &["1", "2", "3+"][..],
        &["true", "false", "3+"],
        &["12 kg", "15 kg", "3+"],
        &["2025-01-05", "2025-01-06"],
        &["11.5", "12:05"],
    ] {
        let log = shop(plans, &["x", "y"]);
        table(&log, SHOP).attempt(LOAD).expect(1, &["column `plan`", "is not a number", "`categories`"]);
        assert_eq!(
            load(&log, &format!("{SHOP}\ncategories = 'plan'")).metric("dataset", "obs_dim"),
            1.0 + plans.len() as f64
        );
    }
    let ids = lines("plan,use,offer", 120, |row| format!("c{row},1,x"));
    table(&ids, SHOP)
        .attempt(LOAD)
        .expect(1, &["line 102, column `plan`: a category has at most 100", "`columns.episode`"]);
    let computed = SHOP.replace("reward = 'use'", "reward = '2 * plan'");
    table(&shop(&["a", "b"], &["x"]), &computed).attempt(LOAD).expect(1, &["`plan` holds words", "== 'a'"]);
}

#[test]
fn joined_sources_have_the_words_of_them_all() {
    let project = Project::new();
    project.extend(&format!("env = false\n[stages.dataset]\nsource = ['a.csv', 'b.csv']\n{SHOP}"));
    project.write("a.csv", shop(&["solo"], &["y", "z"]));
    project.write("b.csv", shop(&["duo", "Solo"], &["x", "y"]));
    let run = project.run(LOAD);
    let logs = dataset(&run).logs;
    assert_eq!(run.stage("dataset")["metrics"]["obs_columns"], json!(["plan=duo", "plan=solo", "use"]));
    assert_eq!([0, 60, 61].map(|step| logs.observations.row(step)[1]), [1.0, 0.0, 1.0]);
    assert_eq!([0, 2, 60, 62].map(|step| logs.actions.row(step)[0]), [1.0, 2.0, 0.0, 1.0]);
    project.write("b.csv", shop(&["1.5", "2.5"], &["x", "y"]));
    project.attempt(LOAD).expect(1, &["`plan` holds numbers in", "b.csv"]);
}

#[test]
fn a_scored_table_is_coded_with_the_datas_words() {
    let project = table(&shop(&["duo", "solo", "trio"], &["x", "y", "z"]), SHOP);
    project.run(&["--until", "penalty"]);
    let score = |rows: &str| {
        project.write("today.csv", format!("plan,use,offer\n{rows}"));
        project.gelato(&["score", "p.toml", "today.csv"])
    };
    let [alone, among_others] =
        ["TRIO,300,z\n", "trio,300,z\nduo,301,x\nsolo,299,y\n"].map(|rows| score(rows).expect(0, &[]).stdout);
    assert_eq!(alone.lines().nth(1), among_others.lines().nth(1));
    score("duo,300,x\nquad,300,x\n")
        .expect(1, &["line 3, column `plan`: `quad` is not among", "`duo`, `solo`, `trio`"]);
}

#[test]
fn init_observes_a_category_and_leaves_out_free_text() {
    let log = lines("temp,valve,grade,remark", 100, |row| {
        format!("{},{},{},note {row}", temp(row), valve(row), ["hard", "soft"][row / 7 % 2])
    });
    let project = init(log, NAMED);
    assert_has(&project.read("gelato.toml"), &["\ncategories = [\"grade\"]", "(text): `remark`"]);
    assert_eq!(loaded(&project)["metrics"]["obs_columns"], json!(["temp", "grade=hard", "grade=soft"]));
}
