//! The commands on a model with constants and denial rules.

use serde_json::{Value, json};

use crate::directory::TestDirectory;

/// 240 people in 4 groups. A person's club, language and country follow from the group, but no path
/// is needed to tell. The last 8 have no country, and `p0` has a wrong one.
pub fn generate_people() -> Vec<[String; 3]> {
    let mut facts = Vec::new();
    for id in 0..240 {
        let mut add_fact =
            |relation: &str, object| facts.push([format!("p{id}"), relation.into(), object]);
        add_fact("member", format!("club{}", id % 4));
        add_fact("speaks", format!("language{}", id % 4));
        if id < 232 {
            add_fact("citizen", format!("country{}", if id == 0 { 1 } else { id % 4 }));
        }
    }
    facts
}

fn write_table(
    directory: &TestDirectory,
    name: &str,
    facts: impl IntoIterator<Item = [String; 3]>,
) {
    directory.write_file(name, String::from_iter(facts.into_iter().map(|it| it.join("\t") + "\n")));
}

/// Trains `m.rgr` on `people.tsv`, with a certain constraint of one country for each person.
fn train_on_people() -> TestDirectory {
    let directory = TestDirectory::new();
    write_table(&directory, "people.tsv", generate_people());
    directory.write_file("one.rules", "0.999 :: :- citizen(X, Y), citizen(X, Z), Y != Z.");
    let notes =
        directory.run_command("train people.tsv -o m.rgr --max-length 1 --rules one.rules", 0).1;
    assert!(
        notes.contains("m.rgr holds the training facts") && notes.contains("--no-constants"),
        "{notes}"
    );
    directory
}

pub fn get_items<'a>(object: &'a Value, key: &str) -> &'a [Value] {
    object[key].as_array().unwrap_or_else(|| panic!("no array `{key}` in {object}"))
}

fn get_number(object: &Value, key: &str) -> f64 {
    object[key].as_f64().unwrap_or_else(|| panic!("no number `{key}` in {object}"))
}

fn assert_terms_sum_to_logit(explanation: &Value) {
    let reasons = ["reasons", "conflicts"].into_iter().flat_map(|key| get_items(explanation, key));
    let priors =
        ["predicate", "subject", "object"].map(|key| get_number(&explanation["priors"], key));
    let sum: f64 = reasons.map(|it| get_number(it, "contribution")).chain(priors).sum();
    let difference =
        sum + get_number(explanation, "other_contribution") - get_number(explanation, "logit");
    assert!(difference.abs() < 1e-3, "{explanation}");
}

#[test]
fn conflicts_lower_scores_unless_they_are_ignored() {
    let directory = train_on_people();
    directory.write_file("facts.tsv", "p0\tcitizen\tcountry0\n");
    let fact = &directory.run_json("predict m.rgr people.tsv --facts facts.tsv")["facts"][0];
    assert!(get_number(fact, "score") < 0.5 && get_number(fact, "evidence_score") >= 0.5, "{fact}");
    let ignored =
        directory.run_json("predict m.rgr people.tsv --facts facts.tsv --ignore-conflicts");
    assert_eq!(ignored["facts"][0]["score"], fact["evidence_score"]);

    let inferred = directory.run_ok("infer m.rgr people.tsv");
    assert!(inferred.contains("p232\tcitizen\tcountry0") && !inferred.contains("p0\tcitizen"));
    let all = directory.run_ok("infer m.rgr people.tsv --ignore-conflicts");
    assert!(all.contains("p0\tcitizen\tcountry0"));
    assert_eq!(directory.run_json("verify m.rgr people.tsv")["predicted"], all.lines().count());

    directory.write_file("labelled.tsv", "p0\tcitizen\tcountry0\t1\n");
    let evaluate = "evaluate m.rgr people.tsv --labelled labelled.tsv --threshold 0.5";
    assert_eq!(directory.run_json(evaluate)["recall"], 0.0);
    assert_eq!(directory.run_json(&format!("{evaluate} --ignore-conflicts"))["recall"], 1.0);
}

#[test]
fn an_explanation_begins_with_reasons_and_conflicts_that_sum_to_the_logit() {
    let directory = train_on_people();
    let command = "explain m.rgr people.tsv --fact p0 citizen country0";
    let explanation = directory.run_json(command);
    assert_terms_sum_to_logit(&explanation);
    assert_terms_sum_to_logit(&directory.run_json(&format!("{command} --top 1")));
    let reason = &explanation["reasons"][0];
    assert_eq!([&reason["support"], &reason["body_size"]], [57, 60]);
    directory.write_file("reason.rules", reason["rule"].as_str().unwrap());
    let measured = directory.run_json("confidence reason.rules people.tsv");
    assert_eq!(measured["rules"][0]["confidence"], reason["confidence"]);
    assert_eq!(explanation["conflicts"][0]["facts"], json!([["p0", "citizen", "country1"]]));

    let text = directory.run_ok(command);
    let parts = [
        "Reasons",
        "57 of its 60",
        "p0 already has another \"citizen\"",
        "p0 citizen country1",
        "prior of",
        "Sound rule",
    ];
    assert!(parts.map(|part| text.find(part).expect(&text)).is_sorted(), "{text}");
    let numbers = text.lines().filter_map(|line| line.get(..8)?.trim().parse::<f64>().ok());
    let numbers = Vec::from_iter(numbers);
    let (logit, terms) = numbers.split_last().unwrap();
    assert!((terms.iter().sum::<f64>() - logit).abs() < 0.005 * numbers.len() as f64, "{text}");
}

#[test]
fn an_unknown_name_does_not_end_a_batch() {
    let directory = train_on_people();
    directory.write_file(
        "facts.tsv",
        "p232\tcitizen\tcountry0\nnobody\tcitizen\tcountry0\np1\tcitizen\tcountry1\n",
    );
    let batch = directory.run_json("explain m.rgr people.tsv --facts facts.tsv");
    let [first, unknown, given] = get_items(&batch, "explanations") else { panic!("{batch}") };
    assert_eq!(first, &directory.run_json("explain m.rgr people.tsv --fact p232 citizen country0"));
    assert!(unknown["error"].as_str().unwrap().contains("no entity `nobody`"));
    assert_eq!(given["standing"], "given");
    assert_eq!(
        directory.run_ok("explain m.rgr people.tsv --facts facts.tsv").matches("== ").count(),
        3
    );

    directory.write_file("queries.tsv", "nobody\tcitizen\t?\np233\tcitizen\t?\n");
    let (out, notes) =
        directory.run_command("predict m.rgr people.tsv --queries queries.tsv --top 1", 0);
    assert!(out.starts_with("p233\tcitizen\tcountry1\t") && notes.contains("no entity `nobody`"));
    directory
        .assert_rejected("explain m.rgr people.tsv --facts facts.tsv --dot", "one explanation");
}

#[test]
fn audit_finds_the_planted_fact_and_its_alternative() {
    let directory = train_on_people();
    let table = directory.run_ok("audit m.rgr people.tsv --top 3");
    assert!(table.starts_with("p0\tcitizen\tcountry1\t") && table.lines().count() == 3, "{table}");
    assert!(directory.run_ok("audit m.rgr people.tsv --top 9").starts_with(&table));
    assert!(
        directory.run_ok("audit m.rgr people.tsv --format csv").contains("\np0,citizen,country1,")
    );
    let suspect = &directory.run_json("audit m.rgr people.tsv --top 1 --explain")["facts"][0];
    let [subject, object] =
        ["subject", "object"].map(|key| suspect["alternative"][key].as_str().unwrap());
    // Either the right country for `p0`, or a member of the group that has no country yet.
    assert!(
        [["p0", "country0"], ["p233", "country1"], ["p237", "country1"]]
            .contains(&[subject, object]),
        "{suspect}"
    );
    assert_terms_sum_to_logit(suspect);
    let text = directory.run_ok("audit m.rgr people.tsv --top 1 --explain");
    assert!(text.contains(&format!("What fits better: {subject} citizen {object}")), "{text}");
    directory
        .assert_rejected("audit m.rgr people.tsv --explain -o out.csv", "--explain writes text");
    directory
        .run_ok("train g.tsv -o paper.rgr --preset paper --epochs 1 --no-constants --monotone");
    directory.assert_rejected("audit paper.rgr g.tsv", "cannot audit");
}

#[test]
fn rules_with_constants_are_measured_checked_and_verified() {
    let directory = train_on_people();
    let rule = "citizen(X, country1) :- member(X, club1).";
    let listed = directory.run_json("rules m.rgr --graph people.tsv");
    let row = get_items(&listed, "rules").iter().find(|row| row["rule"] == rule).expect(rule);
    assert_eq!([&row["support"], &row["body_size"]], [58, 60]);
    directory.write_file("own.rules", rule);
    assert_eq!(
        directory.run_json("rules m.rgr --check own.rules")["rules"][0]["weight"],
        row["weight"]
    );
    directory.write_file("small.tsv", "newcomer\tmember\tclub1\n");
    directory.write_file("bad.rules", "citizen(X, country2) :- member(X, club1).");
    assert!(
        get_number(&directory.run_json("rules m.rgr --check bad.rules")["rules"][0], "weight")
            < 0.5
    );
    for options in ["", " --explanations", " --fixpoint", " small.tsv --each"] {
        directory.run_ok(&format!("verify m.rgr people.tsv{options}"));
        directory.run_ok(&format!("verify m.rgr people.tsv{options} --rules own.rules"));
        let out = directory
            .run_command(&format!("verify m.rgr people.tsv{options} --rules bad.rules"), 1)
            .0;
        assert!(out.contains("violation: p1\tcitizen\tcountry2"), "{out}");
    }

    let denials =
        rgr::parse_rules(&directory.run_ok("rules m.rgr --denials --graph people.tsv")).unwrap();
    let texts = Vec::from_iter(denials.iter().map(|rule| rule.without_weight().to_string()));
    assert!(denials.iter().all(rgr::Rule::is_constraint));
    assert!(
        get_items(&listed, "denial_rules")
            .iter()
            .map(|row| row["rule"].as_str().unwrap())
            .eq(&texts)
    );
    directory.write_file("second.tsv", "p0\tcitizen\tcountry0\n");
    let counted = directory.run_json("rules m.rgr --denials --graph people.tsv second.tsv");
    let cardinality = ":- citizen(X, Y), citizen(X, Z), Y != Z.";
    let row =
        get_items(&counted, "denial_rules").iter().find(|row| row["rule"] == cardinality).unwrap();
    assert_eq!([&row["support"], &row["body_size"]], [231, 233]);

    let notes = directory
        .run_command("train people.tsv -o plain.rgr --max-length 1 --no-constants --monotone", 0)
        .1;
    assert!(!notes.contains("training facts"));
    assert_eq!(directory.run_json("rules plain.rgr")["denial_rules"], json!([]));
}

#[test]
fn an_unrelated_graph_with_the_same_names_is_noted() {
    let directory = train_on_people();
    let facts =
        (0..240).map(|id| [format!("p{id}"), "member".into(), format!("club{}", (id + 1) % 4)]);
    write_table(
        &directory,
        "other.tsv",
        facts.chain([["p0", "citizen", "country1"].map(String::from)]),
    );
    let (out, notes) = directory.run_command("infer m.rgr other.tsv", 0);
    assert!(notes.contains("--trust-names") && !out.contains("p4\tcitizen\tcountry1"), "{notes}");
    let (out, notes) = directory.run_command("infer m.rgr other.tsv --trust-names", 0);
    assert!(!notes.contains("--trust-names") && out.contains("p4\tcitizen\tcountry1"), "{out}");
}

#[test]
fn evaluate_shows_each_relation_and_the_baseline() {
    let directory = train_on_people();
    directory.write_file("test.tsv", "p232\tcitizen\tcountry0\np233\tcitizen\tcountry1\n");
    directory
        .write_file("labelled.tsv", "p232\tcitizen\tcountry0\t1\np232\tspeaks\tlanguage1\t0\n");
    let command = "evaluate m.rgr people.tsv --rank test.tsv --labelled labelled.tsv";
    let result = directory.run_json(command);
    let [citizen, speaks] = get_items(&result, "relations") else { panic!("{result}") };
    assert_eq!([&citizen["relation"], &speaks["relation"]], ["citizen", "speaks"]);
    assert_eq!([&citizen["ranked"], &citizen["labelled"], &speaks["labelled"]], [2, 1, 1]);
    assert_eq!((&citizen["mrr"], &citizen["baseline"]), (&result["mrr"], &result["baseline"]));
    assert!(
        get_number(&result, "mrr") > get_number(&result["baseline"], "mrr")
            && speaks["mrr"].is_null()
    );
    let text = directory.run_ok(command);
    assert!(
        text.contains("frequency baseline") && text.matches("\ncitizen ").count() == 2,
        "{text}"
    );
}

#[test]
fn mined_constants_and_denials_read_back() {
    let directory = TestDirectory::new();
    write_table(&directory, "people.tsv", generate_people());
    let text = directory.run_ok("mine people.tsv --constants --min-confidence 0.9");
    assert!(
        text.contains(
            "0.95 :: citizen(X, country0) :- member(X, club0).  % confidence 0.950 = 57/60"
        )
    );
    let mined = directory.run_json("mine people.tsv --constants --min-confidence 0.9 --threads 1");
    let parsed = rgr::parse_rules(&text).unwrap();
    let texts = parsed.iter().map(|rule| rule.without_weight().to_string());
    assert!(texts.eq(get_items(&mined, "rules").iter().map(|row| row["rule"].as_str().unwrap())));
    let text = directory.run_ok("mine people.tsv --denials");
    assert!(
        text.contains(
            "1 :: :- citizen(X, Y), citizen(X, Z), Y != Z.  % confidence 1.000 = 232/232"
        )
    );
    assert_eq!(rgr::parse_rules(&text).unwrap().iter().filter(|it| it.is_constraint()).count(), 6);
}
