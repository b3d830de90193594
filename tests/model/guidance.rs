//! Users' rules with constants, and users' constraints, as guidance of the path model.

use rgr::{Model, Options, Rule, RuleRejection, Training, TrainingResult, parse_rules, read_rules};

use crate::planted::{MODEL, PEOPLE, build_options};
use crate::properties::bind_facts;

fn train_with_rules(rules: &[Rule], options: Options) -> TrainingResult {
    Training::new(&PEOPLE.graph, options).with_rules(rules).run().unwrap()
}

fn train_model(rules: &[Rule]) -> Model {
    let result = train_with_rules(rules, build_options());
    assert_eq!(result.unsupported_rules, []);
    result.model
}

#[test]
fn a_certain_rule_with_a_constant_is_sound() {
    let rules = parse_rules(
        "likes(X, food_1) :- born_in(X, country_2).
         knows(person_1, Y) :- Skier(Y).
         Skier(X) :- knows(person_5, X).
         likes(X, food_2) :- speaks(X, _).",
    )
    .unwrap();
    let model = train_model(&rules);
    for rule in &rules {
        assert!(model.guaranteed_score(rule).unwrap() >= 0.5, "{rule}");
        assert!(MODEL.guaranteed_score(rule).unwrap() < 0.5, "{rule}");
    }
    let report = model.on(&PEOPLE.graph).unwrap().verify(&rules, Default::default()).unwrap();
    assert!(report.is_sound && report.new_derived_count > 100, "{report:?}");
}

#[test]
fn the_rules_of_an_anyburl_file_guide_training() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let text = "30\t27\t0.9\tlikes(X,food_3) <= born_in(X,country_4)\n\
                30\t9\t0.3\tlikes(X,food_5) <= born_in(X,country_6)\n\
                30\t24\t0.8\tknows(person_9,Y) <= born_in(Y,country_1)\n\
                300\t30\t0.1\tspeaks(X,language_1) <= knows(X,A)\n\
                500\t450\t0.9\tknows(X,Y) <= knows(Y,X)\n";
    std::fs::write(&file, text).unwrap();
    let rules = read_rules(file.path()).unwrap();
    let model = train_model(&rules);
    let soundness = rules.iter().map(|rule| model.guaranteed_score(rule).unwrap() >= 0.5);
    assert_eq!(Vec::from_iter(soundness), [true, false, true, false, true]);
    // A rule below δ is a reason too.
    let predictor = model.on(&PEOPLE.graph).unwrap();
    let given = PEOPLE.graph.iter_triples().find(|it| it[1..] == ["born_in", "country_6"]).unwrap();
    let explanation = predictor.explain_top([given[0], "likes", "food_5"], usize::MAX).unwrap();
    let expected = &parse_rules("likes(X, food_5) :- born_in(X, country_6).").unwrap()[0];
    assert!(explanation.reasons.iter().any(|it| it.rule == *expected), "{explanation:?}");
}

#[test]
fn a_constraint_lowers_the_odds_by_its_weight() {
    // Each constraint, a fact that violates it, and the fact that it is violated with.
    let cases = [
        (":- knows(X, Y), knows(X, Z), Y != Z.", ["u", "knows", "v"], ["u", "knows", "w"]),
        (":- likes(X, Y), likes(Z, Y), X != Z.", ["u", "likes", "v"], ["w", "likes", "v"]),
        (":- speaks(X, X).", ["u", "speaks", "u"], ["u", "knows", "v"]),
        (":- born_in(X, Y), speaks(Y, X).", ["u", "speaks", "v"], ["v", "born_in", "u"]),
        (":- born_in(X, Y), speaks(Y, X).", ["u", "born_in", "v"], ["v", "speaks", "u"]),
        (":- born_in(X, Y), knows(X, Y).", ["u", "born_in", "u"], ["u", "knows", "u"]),
        (":- born_in(X, Y), Skier(X).", ["u", "born_in", "v"], ["u", "rdf:type", "Skier"]),
        (":- born_in(X, Y), Skier(X).", ["u", "rdf:type", "Skier"], ["u", "born_in", "v"]),
        ("0.9 :: :- Person(X), Skier(X).", ["u", "rdf:type", "Person"], ["u", "rdf:type", "Skier"]),
    ];
    let rules = Vec::from_iter(cases.iter().flat_map(|case| parse_rules(case.0).unwrap()));
    let model = train_model(&rules);
    for ((_, fact, other), rule) in cases.into_iter().zip(&rules) {
        // Unknown entities have the general weights, and known ones the others.
        for names in [["u", "v", "w"], ["person_1", "person_2", "person_3"]] {
            let rename = |name| {
                ["u", "v", "w"].iter().position(|&it| it == name).map_or(name, |it| names[it])
            };
            let predictor =
                bind_facts(&model, &[other.map(rename), [names[0], "unknown", names[1]]]);
            let explanation = predictor.explain(fact.map(rename)).unwrap();
            let factor = explanation.conflicts.first().map_or(1.0, |it| it.contribution.exp());
            assert!(factor <= 1.0 - rule.weight.unwrap_or(1.0) + 1e-6, "{rule}: {explanation:?}");
        }
    }
    // The listed denial rules are constraints that guide training again.
    let listed = model.list_denial_rules();
    let text = String::from_iter(listed.iter().map(|rule| format!("{rule}\n")));
    let retrained = train_model(&parse_rules(&text).unwrap()).list_denial_rules();
    assert!(listed.len() > rules.len());
    for rule in listed {
        let weight = retrained.iter().find(|it| it.body == rule.body).and_then(|it| it.weight);
        assert!(weight >= rule.weight.map(|it| it - 1e-4), "{rule}: {weight:?}");
    }
}

#[test]
fn a_rule_that_the_model_cannot_represent_is_reported() {
    let disabled = |feature, option| RuleRejection::DisabledByOption { feature, option };
    let cases = [
        ("likes(X, food_1) :- Skier(X).", disabled("has a constant", "constants")),
        (":- knows(X, X).", disabled("is a constraint", "conflicts")),
        ("likes(X, pizza) :- Skier(X).", RuleRejection::UnknownConstant { name: "pizza".into() }),
        ("likes(X, food_1) :- Skier(X), Person(X).", RuleRejection::UnknownConstantShape),
        ("knows(X, Y) :- knows(Y, X), likes(X, food_1).", RuleRejection::UnknownConstantShape),
        ("likes(X, food_1) :- knows(Y, person_1), Person(X).", RuleRejection::UnknownConstantShape),
        (":- knows(X, Y), knows(Y, Z), knows(X, Z).", RuleRejection::UnknownConstraintShape),
        (":- likes(X, Y), likes(X, Z).", RuleRejection::UnknownConstraintShape),
        (":- likes(X, food_1), Skier(X).", RuleRejection::UnknownConstraintShape),
        // Without its inequality, each of these would deny facts that it allows.
        (":- likes(X, Y), speaks(X, Z), Y != Z.", RuleRejection::UnknownConstraintShape),
        (":- likes(X, Y), likes(X, Z), X != Y.", RuleRejection::UnknownConstraintShape),
        (":- knows(X, Y), knows(Y, Z), X != Z.", RuleRejection::UnknownConstraintShape),
    ];
    let rules = Vec::from_iter(cases.iter().flat_map(|case| parse_rules(case.0).unwrap()));
    let options =
        Options { constants: false, conflicts: false, epochs: Some(1), ..build_options() };
    let unsupported = train_with_rules(&rules, options).unsupported_rules.into_iter();
    assert_eq!(Vec::from_iter(unsupported.map(|it| it.cause)), cases.map(|case| case.1));
}
