//! The review that opens a report's page, and its numbers in the library.

use crate::auto::tiny_auto;
use crate::reports::seen_in_chromium;
use crate::support::{Project, Run, assert_has};
use gelato::{ReviewOptions, Session};
use serde_json::{Value, json};

const TEMP: &str = "<script>alert(1)</script>";
const HEAT: &str = "heat \"A\" & 'B'";
const TWO_CANDIDATES: &str = "[stages.best-clone]\nenabled = false\n[stages.careful]\nenabled = false\n\
    [stages.firm]\nenabled = false\n[stages.long]\nenabled = false\n[stages.far]\nenabled = false\n[stages.tight]\nenabled = false\n\
    [stages.eval]\nenabled = false";

/// A room that is heated or cooled, but never both, with a fan of three speeds. There is a row every 15 minutes.
fn room(dataset: &str) -> Project {
    let mut table = csv::Writer::from_writer(Vec::new());
    table.write_record(["minutes", TEMP, "outside", HEAT, "cool", "fan"]).unwrap();
    let scatter =
        |row: usize, salt: f64| 2.0 * (43_758.545 * (salt * (row + 1) as f64).sin()).fract().abs() - 1.0;
    let mut temp = 20.0;
    for row in 0..2000 {
        let outside = 20.0 + 5.0 * (row as f64 / 15.0).sin();
        let demand = (10.0 * (20.0 - temp) + 80.0 * scatter(row, 12.9898)).clamp(-100.0, 100.0);
        let (heat, cool) = (demand.max(0.0), (-demand).max(0.0));
        let fan = (3.0 * scatter(row, 78.233).abs()).floor();
        table.serialize((15 * row, temp, outside, heat, cool, fan)).unwrap();
        temp += 0.2 * (outside - temp) + 0.02 * (heat - cool) - 0.3 * fan + 0.05 * scatter(row, 3.7);
    }
    let project = tiny_auto(&format!(
        "env = false\n{TWO_CANDIDATES}\n[stages.dataset]\nsource = 'room.csv'\ncolumns.obs = [{TEMP:?}]\n\
         columns.exogenous = ['outside']\ncolumns.action = [{HEAT:?}, 'cool', 'fan']\n\
         reward = '-abs(next(`{TEMP}`) - 20)'\n{dataset}"
    ));
    project.write("room.csv", table.into_inner().unwrap());
    project
}

fn review(project: &Project, candidate: Option<&str>) -> Result<Value, gelato::Error> {
    let session = Session::new(project.path(".gelato"), None)?;
    let pipeline = session.resolve(project.path("p.toml"), &[])?;
    let options = ReviewOptions { candidate: candidate.map(str::to_owned), ..Default::default() };
    Ok(json!(session.review(&pipeline, &options)?))
}

fn page(project: &Project, flags: &[&str]) -> Run {
    project.gelato(&[&["report", "p.toml", "--format", "html"], flags].concat())
}

#[test]
#[ignore = "needs `chromium`"]
fn a_plants_review_has_its_gains_and_its_unseen_combination_and_names_stay_text_in_chromium() {
    let limit = format!("15 <= `{TEMP}` <= 24");
    let project = room(&format!("columns.time = 'minutes'\nlimits = [{limit:?}]"));
    // A policy that is hardly trained holds both valves about half open.
    project.run(&[]);
    let review = review(&project, Some("bold")).unwrap();

    let prediction = &review["prediction"];
    assert_eq!([&prediction["steps"], &prediction["is_an_hour"]], [&json!(4), &json!(true)]);
    let [learned, no_change, arx] =
        ["learned", "no_change", "arx"].map(|name| prediction["judge"]["columns"][0][name].as_f64().unwrap());
    // The room is linear, and its noise over four steps comes to 0.044.
    assert!((0.035..0.055).contains(&arx) && learned < 0.3 * no_change, "{}", prediction["judge"]);

    // Each settles at five times its effect in one step. The valves are stepped by a tenth of their span.
    let responses = review["step_responses"].as_array().unwrap();
    assert_eq!(responses.iter().map(|own| &own["action"]).collect::<Vec<_>>(), [HEAT, "cool", "fan", "fan"]);
    for (response, gain) in responses.iter().zip([0.1, -0.1, -1.5, -1.5]) {
        let exact = gain * response["size"].as_f64().unwrap();
        let settled = response["columns"][0]["judge"].as_array().unwrap().last().unwrap().as_f64().unwrap();
        assert!((settled / exact - 1.0).abs() < 0.3, "{settled} is not {exact}");
    }

    let [unseen] = &review["unseen_combinations"].as_array().unwrap()[..] else { panic!("not one pair") };
    assert_eq!([&unseen["conditions"][0]["action"], &unseen["conditions"][1]["action"]], [HEAT, "cool"]);
    assert!(unseen["logged_count"] == 0 && unseen["shares_on_logs"][0].as_f64().unwrap() > 0.1);
    assert_eq!(review["episodes"][0]["traces"][0]["bounds"], json!([15.0, 24.0]));
    let tracking = &review["tracking"][0];
    let logged_return = review["ladder"]["evidence"]["logged_return"].as_f64().unwrap();
    let mean_error = -logged_return / review["ladder"]["evidence"]["episode_steps"].as_f64().unwrap();
    assert_eq!([&tracking["column"], &tracking["target"]], [TEMP, "20"]);
    assert!((tracking["logged"].as_f64().unwrap() / mean_error - 1.0).abs() < 0.05, "{tracking}");

    let page = page(&project, &["--candidate", "bold"]).expect(0, &[]).stdout;
    assert_has(
        &page,
        &[
            "<code>bold</code> is not proven",
            "Over an hour (4 steps), the judge does not beat",
            "ARX is best on",
            "on none of their 1999 steps",
        ],
    );
    assert!(!page.contains("<script") && !page.contains("NaN"));
    project.write("report.html", page);
    let seen = seen_in_chromium(&project);
    assert_eq!([&seen["scripts"], &seen["fetched"], &seen["deadLinks"], &seen["overflow"]], [1, 0, 0, 0]);
    assert!(seen["sections"][0] == "Verdict" && seen["reviewCharts"].as_u64().unwrap() >= 25, "{seen}");
    for name in [TEMP, HEAT, &limit] {
        assert!(seen["reviewNames"].as_array().unwrap().contains(&name.into()), "{seen}");
    }
}

#[test]
fn with_history_and_no_times_the_horizon_is_in_steps() {
    let project = room("history = 2\nlimits = ['abs(cool - prev(cool)) <= 5']");
    project.run(&[]);
    let first = review(&project, None).unwrap();
    assert_eq!(review(&project, None).unwrap(), first);
    assert_eq!(first["policies"][0]["name"], first["ladder"]["chosen"]);
    assert!(first["step_seconds"].is_null() && first["prediction"]["model"]["starts"].is_u64());
    let cool = &first["movement"][1];
    let largest = |travel: &Value| travel["largest_move"].as_f64().unwrap();
    assert!(largest(&cool["policies"][0]) <= 5.0 && largest(&cool["logged"]) > 50.0, "{cool}");
    assert_has(
        &page(&project, &[]).expect(0, &[]).stdout,
        &["Over 20 steps, the judge", "its move in one step"],
    );
}

#[test]
fn a_report_says_why_it_has_no_review() {
    let project = tiny_auto(TWO_CANDIDATES);
    let has_review = |run: Run| run.stdout.contains("id=\"review\"");
    assert!(!has_review(page(&project, &[]).expect(0, &[])));
    page(&project, &["--candidate", "bold"]).expect(1, &["to review yet", "gelato run"]);

    project.extend(&format!("{TWO_CANDIDATES}\n[sweep]\n'policy.episodes' = [8, 9]"));
    project.run(&[]);
    assert!(!has_review(page(&project, &[]).expect(0, &["2 policies were chosen", "`--set`"])));
    let pinned = |flags: &[&str]| page(&project, &[&["--set", "policy.episodes=8"], flags].concat());
    assert!(has_review(pinned(&[]).expect(0, &[])));
    pinned(&["--candidate", "bolt"]).expect(2, &["did you mean `bold`?"]);
    project.gelato(&["report", "p.toml", "--candidate", "bold"]).expect(2, &["only the HTML page"]);

    project.gelato(&["cache", "gc", "--max-size", "0"]).expect(0, &[]);
    assert_has(&pinned(&[]).expect(0, &["the page has no review"]).stdout, &["The ladder"]);

    let without_a_judge = Project::new();
    page(&without_a_judge, &["--candidate", "bold"]).expect(2, &["extends `auto`"]);
    assert_has(&review(&without_a_judge, None).unwrap_err().message, &["chooses no policy"]);
}
