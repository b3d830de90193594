//! Tests of the HTML report and of explanations in the DOT language.
#![cfg(feature = "cli")]

#[allow(dead_code, reason = "these tests use a part of the shared helpers")]
#[path = "model/directory.rs"]
mod directory;

use std::collections::{BTreeSet, HashSet};
use std::sync::LazyLock;

use directory::TestDirectory;
use rgr::graph::Labels;
use rgr::report::{Report, render_dot};
use rgr::rules::{Rule, Term};
use rgr::{Graph, Model, Prediction, Predictor};

/// The one wrong fact of the graph of people, and the fact that it replaces.
const WRONG_FACT: [&str; 3] = ["city7", "in_country", "country0"];
const CORRECT_FACT: [&str; 3] = ["city7", "in_country", "country3"];
/// The user's rules: a rule with constants, and a certain constraint.
const USER_RULES: &str = "plays(X, chess) :- works_as(X, job0).
    :- in_country(X, Y), in_country(X, Z), Y != Z.";

/// Returns the given and the held-out facts about people, as TSV. Most held-out facts are of the
/// symmetric relation `knows`.
fn generate_people() -> [String; 2] {
    let mut tables = [String::new(), String::new()];
    let mut add_fact = |is_held_out: bool, subject: &str, relation: &str, object: String| {
        tables[usize::from(is_held_out)] += &format!("{subject}\t{relation}\t{object}\n");
    };
    for index in 0..60 {
        let city = format!("city{index}");
        add_fact(false, &city, "in_region", format!("region{}", index % 12));
        let country = if city == WRONG_FACT[0] { 0 } else { index % 4 };
        add_fact(index % 13 == 1, &city, "in_country", format!("country{country}"));
    }
    for index in 0..12 {
        add_fact(false, &format!("region{index}"), "region_of", format!("country{}", index % 4));
    }
    for index in 0..200 {
        let person = format!("person{index}");
        add_fact(false, &person, "lives_in", format!("city{}", index % 60));
        add_fact(index % 23 == 0, &person, "citizen_of", format!("country{}", index % 4));
        add_fact(false, &person, "works_as", format!("job{}", index % 7));
        if index % 7 == 0 {
            add_fact(index % 49 == 0, &person, "plays", "chess".into());
        }
        for offset in [1, 17, 43] {
            let other = format!("person{}", (index + offset) % 200);
            add_fact(false, &person, "knows", other.clone());
            add_fact((index + offset) % 11 == 0, &other, "knows", person.clone());
        }
    }
    tables
}

/// Creates a directory with the graph of people as `g.tsv`, `test.tsv`, and its model as `m.rgr`.
fn create_people_directory() -> TestDirectory {
    static MODEL_FILE: LazyLock<Vec<u8>> = LazyLock::new(|| {
        let directory = TestDirectory::new();
        directory.write_file("g.tsv", &generate_people()[0]);
        directory.write_file("user.rules", USER_RULES);
        directory.run_ok("train g.tsv -o m.rgr --rules user.rules");
        std::fs::read(directory.get_path("m.rgr")).unwrap()
    });
    let (directory, [given, held_out]) = (TestDirectory::new(), generate_people());
    directory.write_file("g.tsv", given);
    directory.write_file("test.tsv", held_out);
    directory.write_file("m.rgr", &*MODEL_FILE);
    directory
}

fn load_predictor(directory: &TestDirectory) -> Predictor {
    let graph = rgr::read_graph([directory.get_path("g.tsv")]).unwrap();
    Model::load(directory.get_path("m.rgr")).unwrap().on(&graph).unwrap()
}

fn render_default_page(predictor: &Predictor) -> String {
    Report::new("title", &Labels::default()).render_html(predictor).unwrap()
}

/// Returns the markup of each element whose start tag begins with `tag`. They must not be nested.
fn find_elements<'a>(markup: &'a str, tag: &str) -> Vec<&'a str> {
    let (start, end) = (format!("<{tag}"), format!("</{}>", tag.split(' ').next().unwrap()));
    let rests = markup.match_indices(&start).map(|(index, _)| &markup[index..]);
    rests.map(|rest| &rest[..rest.find(&end).unwrap()]).collect()
}

fn find_section<'a>(page: &'a str, id: &str) -> Option<&'a str> {
    find_elements(page, &format!("section id=\"{id}\"")).first().copied()
}

fn extract_text(markup: &str) -> String {
    let parts = markup.split('<').map(|part| part.split_once('>').map_or(part, |(_, text)| text));
    let text: String = parts.collect();
    text.replace("&lt;", "<").replace("&gt;", ">").replace("&quot;", "\"").replace("&amp;", "&")
}

fn extract_texts(markup: &str, tag: &str) -> Vec<String> {
    find_elements(markup, tag).into_iter().map(extract_text).collect()
}

/// Returns the cells of each row of the table in a section.
fn extract_rows(page: &str, id: &str) -> Vec<Vec<String>> {
    let body = find_elements(find_section(page, id).unwrap(), "tbody")[0];
    find_elements(body, "tr").into_iter().map(|row| extract_texts(row, "td")).collect()
}

/// Returns the fact and the markup of each card in a section.
fn extract_cards<'a>(page: &'a str, id: &str) -> Vec<([String; 3], &'a str)> {
    let cards = find_elements(find_section(page, id).unwrap(), "article").into_iter();
    Vec::from_iter(cards.map(|card| {
        let names = Vec::from_iter(extract_texts(card, "h3")[0].split(' ').map(String::from));
        (names.try_into().unwrap(), card)
    }))
}

fn has_constant(rule: &Rule) -> bool {
    rule.head.terms.iter().any(|term| matches!(term, Term::Constant(_)))
}

#[test]
fn predictions_vary_and_have_their_reasons_and_conflicts() {
    let predictor = load_predictor(&create_people_directory());
    let (page, delta) = (render_default_page(&predictor), predictor.get_model().options().delta);
    let (cards, inferred) =
        (extract_cards(&page, "predictions"), predictor.infer(delta, None).unwrap());
    let count_symmetric =
        |facts: &[Prediction]| facts.iter().filter(|it| it.triple[1] == "knows").count();
    assert!(count_symmetric(&inferred) > 40, "the symmetric relation could fill the page");
    let expected_relations = BTreeSet::from_iter(inferred.iter().map(|it| it.triple[1]));
    assert!(expected_relations.len() >= 4, "{expected_relations:?}");
    assert_eq!(BTreeSet::from_iter(cards.iter().map(|(fact, _)| &*fact[1])), expected_relations);
    assert_eq!(HashSet::<_>::from_iter(cards.iter().map(|(fact, _)| fact)).len(), 12);
    assert!(cards.iter().filter(|(fact, _)| fact[1] == "knows").count() <= 3);

    for (fact, card) in &cards {
        let explanation = predictor.explain(rgr::graph::as_triple(fact)).unwrap();
        assert!(
            explanation.score >= delta && card.contains(&format!("Score {:.3}", explanation.score))
        );
        let items = [
            find_elements(card, "li class=\"reason\""),
            find_elements(card, "li class=\"conflict\""),
        ]
        .concat();
        let expected =
            Vec::from_iter(explanation.reasons.iter().chain(explanation.split_conflicts(3).0));
        assert_eq!(items.len(), expected.len());
        for (item, reason) in items.into_iter().zip(expected) {
            assert_eq!(extract_texts(item, "code")[0].parse(), Ok(reason.rule.without_weight()));
            let (text, counts) = (extract_text(item), reason.counts);
            assert!(text.starts_with(&format!("{:+.2}", reason.contribution)), "{text}");
            assert!(
                text.contains(&format!("{} of {}", counts.support, counts.body_size)),
                "{text}"
            );
            assert!(
                reason.facts.iter().take(3).all(|fact| text.contains(&fact.join(" "))),
                "{text}"
            );
        }
        let drawn = extract_texts(card, "title");
        let mut facts = explanation.reasons.iter().flat_map(|reason| &reason.facts);
        assert!(facts.all(|fact| drawn.contains(&fact.join(" "))), "{drawn:?}");
        let expects_square = explanation.reasons.iter().any(|reason| has_constant(&reason.rule));
        assert_eq!(card.contains("<rect class=\"constant\""), expects_square, "{fact:?}");
    }
    assert!(page.contains("<rect class=\"constant\""));
}

#[test]
fn held_back_facts_are_derived_but_not_inferred() {
    let predictor = load_predictor(&create_people_directory());
    let (model, labels) = (predictor.get_model(), Labels::default());
    let report = Report { prediction_count: 200, ..Report::new("title", &labels) };
    let page = report.render_html(&predictor).unwrap();
    let evidence_predictor = model.without_conflicts().unwrap().on(predictor.get_graph()).unwrap();
    let [inferred, derived] = [&predictor, &evidence_predictor].map(|predictor| {
        let facts = predictor.infer(model.options().delta, None).unwrap();
        BTreeSet::from_iter(facts.iter().map(|it| it.triple.map(String::from)))
    });
    let [predictions, held_back] = ["predictions", "held-back"]
        .map(|id| BTreeSet::from_iter(extract_cards(&page, id).into_iter().map(|(fact, _)| fact)));
    let expected = &derived - &inferred;
    assert!(expected.contains(&CORRECT_FACT.map(String::from)));
    assert!(!held_back.is_empty() && held_back.is_subset(&expected));
    assert!(predictions.len() == inferred.len().min(200) && predictions.is_subset(&inferred));
    assert!(page.contains(&format!(
        "{} of the {} new facts to below",
        expected.len(),
        derived.len()
    )));
    for (fact, card) in extract_cards(&page, "held-back") {
        let explanation = predictor.explain(rgr::graph::as_triple(&fact)).unwrap();
        let conflict = find_elements(card, "li class=\"conflict\"")[0];
        assert_eq!(
            extract_texts(conflict, "code")[0].parse(),
            Ok(explanation.split_conflicts(1).0[0].rule.without_weight())
        );
        assert!(card.contains(&format!("{:.3} before conflicts", explanation.evidence_score)));
    }
}

#[test]
fn suspect_facts_are_those_of_the_audit_up_to_its_limit() {
    let directory = create_people_directory();
    let predictor = load_predictor(&directory);
    let fact_count = predictor.get_graph().get_facts().len();
    let page = directory.run_ok(&format!("report m.rgr g.tsv --audit-limit {fact_count}"));
    let (cards, suspects) = (extract_cards(&page, "suspects"), predictor.audit(6).unwrap());
    assert_eq!(cards.len(), 6);
    for ((fact, card), suspect) in cards.iter().zip(&suspects) {
        let expected = suspect.alternative.map_or("No alternative".into(), |alternative| {
            format!("Better alternative: {}, ", alternative.triple.join(" "))
        });
        assert!(*fact == suspect.triple && extract_text(card).contains(&expected), "{suspect:?}");
    }
    let index = suspects.iter().position(|suspect| suspect.triple == WRONG_FACT).unwrap();
    assert!(suspects[index].alternative.is_some());

    let page = directory.run_ok(&format!("report m.rgr g.tsv --audit-limit {}", fact_count - 1));
    let text = extract_text(find_section(&page, "suspects").unwrap());
    assert!(
        text.contains(&format!("skipped: the graph has {fact_count} facts"))
            && text.contains("rgr audit")
    );
    assert!(extract_cards(&page, "suspects").is_empty());
}

#[test]
fn results_by_relation_equal_those_of_ranking_each_relation() {
    let directory = create_people_directory();
    directory.write_file("filter.tsv", "person11\tknows\tperson12\nperson22\tknows\tperson24\n");
    let page = directory.run_ok("report m.rgr g.tsv --rank test.tsv --filter filter.tsv");
    let [test, filter] =
        ["test.tsv", "filter.tsv"].map(|name| rgr::read_graph([directory.get_path(name)]).unwrap());
    let [test, filter] = [&test, &filter].map(|graph| Vec::from_iter(graph.iter_triples()));
    let (predictor, rows) = (load_predictor(&directory), extract_rows(&page, "accuracy"));
    let names = Vec::from_iter(rows.iter().map(|row| &*row[0]));
    assert_eq!(names, ["All relations", "knows", "citizen_of", "in_country", "plays"]);
    for row in &rows {
        let facts = test.iter().copied().filter(|fact| row[0] == fact[1] || row[0] == names[0]);
        let facts = Vec::from_iter(facts);
        let expected = predictor.rank_by_relation(&facts, &filter).unwrap().total;
        let (model, baseline) = (expected.model.average, expected.baseline.average);
        let metrics = [model.mrr, baseline.mrr, model.hits1, model.hits10];
        assert_eq!(row[1], facts.len().to_string());
        assert_eq!(row[2..6], metrics.map(|metric| format!("{metric:.3}")));
    }
    assert!(!page.contains("without its constants") && !page.contains("too high"));
    assert!(
        directory
            .run_ok("report m.rgr g.tsv --rank g.tsv")
            .contains("are in the graph, so these results are too high")
    );
    directory.write_file("unknown.tsv", "nobody\tknows\tperson1\n");
    assert!(
        directory
            .run_ok("report m.rgr g.tsv --rank unknown.tsv")
            .contains("1 facts have an unknown name")
    );
}

#[test]
fn hidden_facts_are_predicted_without_constants() {
    let predictor = load_predictor(&create_people_directory());
    assert!(predictor.get_model().count_known_entities() > 0);
    let without_constants = predictor.get_model().without_constants().unwrap();
    let [page, expected] = [&predictor, &without_constants.on(predictor.get_graph()).unwrap()]
        .map(render_default_page);
    assert_eq!(extract_rows(&page, "accuracy"), extract_rows(&expected, "accuracy"));
    assert_eq!(find_elements(&page, "figure"), find_elements(&expected, "figure"));
    assert_eq!(find_elements(&page, "figure").len(), 3);
    assert!(page.contains("without its constants") && !expected.contains("without its constants"));
}

#[test]
fn labelled_facts_give_the_curves() {
    let directory = create_people_directory();
    directory.write_file(
        "labelled.tsv",
        "person0\tplays\tchess\t1\nperson1\tplays\tchess\t1\nperson2\tplays\tchess\t0\n",
    );
    let metrics = directory.run_json("evaluate m.rgr g.tsv --labelled labelled.tsv");
    let [f1, area] = ["f1", "auc_pr"].map(|key| metrics[key].as_f64().unwrap());
    let expected = format!("F1 {f1:.3}, area {area:.3}. The whole model, on the labelled facts.");
    assert!(directory.run_ok("report m.rgr g.tsv --labelled labelled.tsv").contains(&expected));
}

#[test]
fn rule_tables_have_the_rules_of_the_model_with_labels() {
    let directory = create_people_directory();
    let model = Model::load(directory.get_path("m.rgr")).unwrap();
    let page = directory.run_ok("report m.rgr g.tsv");
    for (id, expected) in
        [("rules", model.rules().unwrap()), ("denial-rules", model.list_denial_rules())]
    {
        let rules = extract_rows(&page, id).into_iter().map(|row| row[0].parse::<Rule>().unwrap());
        assert!(
            !expected.is_empty() && rules.eq(expected.iter().map(Rule::without_weight)),
            "{id}"
        );
    }
    directory.write_file(
        "labels.tsv",
        "plays\tenjoys\nchess\tBoard games\njob0\tteacher\nin_country\tlies in\n",
    );
    let page = directory.run_ok("report m.rgr g.tsv --labels labels.tsv");
    let text = extract_text(&page);
    assert!(text.contains("enjoys(X, \"Board games\") :- works_as(X, teacher)"));
    assert!(text.contains(":- <lies in>(X, Y), <lies in>(X, Z), Y != Z."));
    assert!(["plays", "chess", "job0", "in_country"].iter().all(|name| !text.contains(name)));
    assert!(page.contains("title=\"plays(X, chess) :- works_as(X, job0)"));
}

#[test]
fn dot_output_marks_constants_and_conflicts() {
    let predictor = load_predictor(&create_people_directory());
    let render_fact = |fact| render_dot(&predictor.explain(fact).unwrap(), &Labels::default());
    let dot = render_fact(["person0", "plays", "chess"]);
    for node in [r#"[label="person0"]"#, r#""chess", peripheries=2]"#, r#""job0", peripheries=2]"#]
    {
        assert!(dot.contains(node), "{dot}");
    }
    assert!(render_fact(CORRECT_FACT).contains(r##"[label="in_country", color="#b42332""##));
    let dot = render_fact(WRONG_FACT);
    assert_eq!(dot.matches(r#"n0 -> n1 [label="in_country""#).count(), 1, "{dot}");
}

#[test]
fn the_paper_preset_has_no_reasons_conflicts_or_audit() {
    let directory = TestDirectory::with_model("paper");
    for options in ["", " --audit-limit 0"] {
        let page = directory.run_ok(&format!("report m.rgr g.tsv{options}"));
        assert_eq!(extract_texts(&page, "h2"), ["Predictions", "Accuracy", "Rules"]);
        let cards = find_elements(&page, "article");
        assert!(!cards.is_empty() && page.contains("Sound.") && !page.contains("<li class="));
        for card in cards {
            let (facts, drawn) =
                (extract_texts(find_elements(card, "ol")[0], "li"), extract_texts(card, "title"));
            assert!(card.contains("<details open") && drawn.len() > 1);
            assert!(drawn[1..].iter().all(|fact| facts.contains(fact)), "{drawn:?}");
        }
    }
}

#[test]
fn threads_do_not_change_the_page() {
    let directory = create_people_directory();
    let [first, second] =
        [1, 3].map(|count| directory.run_ok(&format!("report m.rgr g.tsv --threads {count}")));
    assert!(first == second);
}

#[test]
fn tiny_graphs_and_zero_predictions_have_a_page() {
    let directory = create_people_directory();
    assert!(!directory.run_ok("report m.rgr g.tsv --top 0").contains("<article"));
    let model = Model::load(directory.get_path("m.rgr")).unwrap();
    for (facts, expected) in [
        (&[][..], "on 0 facts about 0 entities"),
        (&[["a", "knows", "a"]], "on 1 facts about 1 entities"),
        (&[["a", "unknown", "b"], ["a", "rdf:type", "a"]], "on 2 facts about 2 entities"),
    ] {
        let graph: Graph = facts.iter().copied().collect();
        assert!(render_default_page(&model.on(&graph).unwrap()).contains(expected), "{expected}");
    }
}

#[test]
fn invalid_options_are_rejected() {
    let directory = create_people_directory();
    directory.write_file("empty.tsv", "");
    directory.assert_rejected("report m.rgr g.tsv --rank empty.tsv", "empty.tsv");
    directory.assert_rejected("report m.rgr g.tsv --filter test.tsv", "--rank");
    directory.assert_rejected("report m.rgr g.tsv --rank test.tsv -o test.tsv", "is an input");
    directory.assert_rejected("report m.rgr g.tsv --json", "a report is HTML");
}

fn train_on_modified_example(replace: impl Fn(String) -> String) -> TestDirectory {
    let directory = TestDirectory::new();
    directory.write_file("g.tsv", replace(std::fs::read_to_string(directory::EUROPE).unwrap()));
    directory.run_ok("train g.tsv -o m.rgr");
    directory
}

#[test]
fn markup_in_a_name_or_label_stays_text() {
    let directory = train_on_modified_example(|text| {
        text.replace("Norte", "<script>\"\\N&amp;").replace("region_of", "</td><u>")
    });
    directory.write_file("labels.tsv", "in_country\tx\"><u>\nPortugal\t</title><script>\n");
    for options in ["", " --labels labels.tsv"] {
        let page = directory.run_ok(&format!("report m.rgr g.tsv --top 100{options}"));
        assert!(page.contains("&lt;script&gt;&quot;") && page.contains("&lt;/td&gt;&lt;u&gt;"));
        assert!(page.matches("<script").count() == 1 && !page.contains("<u>"));
        assert!(!page.contains("http") && !page.contains("src=") && page.contains("Sound."));
    }
    let dot = directory.run_ok("explain m.rgr g.tsv --fact Porto in_country Portugal --dot");
    assert!(dot.contains(r#"[label="<script>\"\\N&amp;amp;""#), "{dot}");
}

/// Searches the table of rules, and writes the results of its checks to the page title.
const PROBE: &str = "<script>
    const listRows = id => [...document.querySelectorAll(`#${id} tbody tr`)].filter(row => row.offsetHeight > 0);
    const ruleCount = listRows('rules').length, denialCount = listRows('denial-rules').length;
    const search = document.querySelector('#rules input');
    search.value = 'CAPITAL in_country';
    search.dispatchEvent(new Event('input'));
    const rows = listRows('rules');
    document.title = JSON.stringify({
        filtered: rows.length > 0 && rows.length < ruleCount && rows.every(row => row.innerText.includes('capital_of'))
            && listRows('denial-rules').length == denialCount,
        fits: document.documentElement.scrollWidth <= innerWidth,
        drawn: document.querySelectorAll('article svg').length >= 6,
        text: document.body.innerText.includes('<script>alert'),
    });
</script>";

#[cfg(unix)]
#[test]
#[ignore = "needs chromium"]
fn the_report_works_in_a_browser() {
    use std::os::unix::fs::MetadataExt;
    let directory = train_on_modified_example(|text| {
        text.replace("Porto", "<script>alert(1)</script>")
            .replace("borders", &"borders_".repeat(20))
    });
    directory.write_file("r.html", directory.run_ok("report m.rgr g.tsv --top 100") + PROBE);
    let is_root = std::fs::metadata(directory.get_path("r.html")).unwrap().uid() == 0;
    for size in ["1400,900", "400,800"] {
        let output = std::process::Command::new("chromium")
            .args([
                "--headless",
                "--disable-gpu",
                "--disable-quic",
                "--no-first-run",
                "--disable-sync",
                "--dump-dom",
            ])
            .args(["--disable-background-networking", "--disable-component-update"])
            .args(is_root.then_some("--no-sandbox"))
            .args([
                format!("--window-size={size}"),
                format!("--user-data-dir={}", directory.get_path("profile").display()),
            ])
            .arg(directory.get_path("r.html"))
            .output()
            .unwrap();
        let page = String::from_utf8_lossy(&output.stdout);
        assert!(
            page.contains(r#"<title>{"filtered":true,"fits":true,"drawn":true,"text":true}"#),
            "{size}: {:.400}",
            page
        );
    }
}
