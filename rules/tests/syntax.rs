//! Parsing and printing rules.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use rgr_rules::mining::Pattern;
use rgr_rules::{
    Aggregate, Atom, Comparison, Literal, Operator, Rule, Term, parse_rules, parse_version1_rules,
    read_rules,
};

fn parse_and_print(text: &str) -> Vec<String> {
    parse_rules(text).unwrap().iter().map(Rule::to_string).collect()
}

fn generate_name() -> impl Strategy<Value = String> {
    let edge_cases = "not mod count prefix PREFIX _ _x X 007 -5 1.5 1. a:b rdf:type ?x % // é Ж 名 <a> _X __X 1e3 +5 .5 1e \
        \"a\"@en \"a\"@EN \"a\"@en- \"a\"^^<b> \"\\\"\"^^<b> \"7\"^^<http://www.w3.org/2001/XMLSchema#integer>";
    prop_oneof![
        select(edge_cases.split(' ').map(String::from).collect::<Vec<_>>()),
        r#"[ a-bA-B0-1_"'<>=\\\n\r\t.:%#(),?-]{0,6}"#,
        proptest::collection::vec(any::<char>(), 0..4).prop_map(String::from_iter),
        Just("a  b   => c".into()),
    ]
}

fn generate_term() -> impl Strategy<Value = Term> {
    let variable = generate_name().prop_map(Term::Variable);
    let leaf =
        prop_oneof![variable, generate_name().prop_map(Term::Constant), Just(Term::Wildcard)];
    leaf.prop_recursive(3, 8, 2, |inner| {
        (inner.clone(), select(Operator::ALL), inner)
            .prop_map(|(a, op, b)| Term::Arithmetic(a.into(), op, b.into()))
    })
}

fn generate_atom() -> impl Strategy<Value = Atom> {
    let aggregate = (select(Aggregate::ALL), generate_term())
        .prop_map(|(function, t)| Term::Aggregate(function, t.into()));
    let terms = proptest::collection::vec(prop_oneof![generate_term(), aggregate], 0..3);
    (generate_name(), terms).prop_map(|(predicate, terms)| Atom::new(predicate, terms))
}

fn generate_rule() -> impl Strategy<Value = Rule> {
    let literal = prop_oneof![
        generate_atom().prop_map(Literal::Positive),
        generate_atom().prop_map(Literal::Negative),
        (generate_term(), select(Comparison::ALL), generate_term())
            .prop_map(|(a, c, b)| Literal::Compare(a, c, b)),
    ];
    (proptest::option::of(any::<f64>()), generate_atom(), proptest::collection::vec(literal, 0..3))
        .prop_map(|(weight, head, body)| Rule { weight, head, body })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn printing_and_parsing_round_trip(rules in proptest::collection::vec(generate_rule(), 0..3)) {
        let text: String = rules.iter().map(|rule| format!("{rule}\n")).collect();
        prop_assert_eq!(parse_rules(&text), Ok(rules));
    }

    #[test]
    fn mutated_text_round_trips_or_reports_a_valid_line_number(
        rule in generate_rule(), position: prop::sample::Index, replacement in generate_name(),
    ) {
        let mut text: Vec<char> = rule.to_string().chars().collect();
        let index = position.index(text.len());
        text.splice(index..=index, replacement.chars());
        let text = String::from_iter(text);
        match parse_rules(&text) {
            Ok(rules) => prop_assert!(rules.iter().all(|r| r.to_string().parse() == Ok(r.clone()))),
            Err(error) => prop_assert!(error.line <= text.split('\n').count()),
        }
    }
}

#[test]
fn syntax_variants_parse_to_the_canonical_form() {
    let text = "\u{feff}% a\r\n// b\r\n# c\r\n\r\n@prefix ex: <http://e.org/#> .\r\nPREFIX : <u/>\n\
        9.3e-1::ex:a-b(?x,:c):-_p(?x,'B c'),!q(_),not(r(<d>)),ok,?x<ex:z.\n\
        n(A+2*-B-1,count(Y)):-A<=-3.";
    let expected = [
        r#"0.93 :: <http://e.org/#a-b>(?x, "u/c") :- _p(?x, "B c"), not q(_), not r(d), ok(), ?x < "http://e.org/#z"."#,
        "n((A + (2 * (0 - B))) - 1, count(Y)) :- A <= -3.",
    ];
    assert_eq!(parse_and_print(text), expected);
    assert!(parse_and_print("").is_empty() && parse_and_print("% nothing").is_empty());
}

#[test]
fn literals_have_the_names_of_rdf_terms() {
    let text = r#"p("a"@EN-gb, '7'^^xsd:int, "7"^^xsd:integer, "7"^^xsd:string, "a"^^xsd:string, "a\tb"^^<t:>)"#;
    let expected = [
        r#""a"@en-gb"#,
        r#""7"^^<http://www.w3.org/2001/XMLSchema#int>"#,
        "7",
        r#""7""#,
        "a",
        r#""a\tb"^^<t:>"#,
    ];
    assert_eq!(text.parse(), Ok(Atom::from_constants("p", expected)));
    assert_eq!(parse_and_print(r#"p(X) :- q(X), "a"@<X."#), ["p(X) :- q(X), a @< X."]);
}

#[test]
fn an_underscore_name_is_a_constant_only_in_version_1() {
    let text = "p(_Y) :- q(_Y, _y, _).";
    assert_eq!(parse_rules(text).unwrap()[0].collect_variables(), ["_Y"]);
    let upgraded = parse_version1_rules(text).unwrap()[0].to_string();
    assert_eq!(upgraded, r#"p("_Y") :- q("_Y", _y, _)."#);
}

#[test]
fn errors_show_the_location_and_the_cause() {
    let get_error = |text: &str| parse_rules(text).unwrap_err().to_string();
    let expected = "<text>:2:14: expected `,` or `.`, found `r`\n  \
        | p(X) :- q(X) r(X).\n  |              ^";
    assert_eq!(get_error("a(b).\np(X) :- q(X) r(X)."), expected);
    assert!(
        get_error("p(X) :- q(X)\n").starts_with("<text>:1:13: expected `,` or `.`, found the end")
    );
    assert!(get_error("ex:p(a).").contains("`ex:` is not declared"));
    assert!(get_error("p(\"a).\n").contains("no closing `\"`"));
    for fragment in ["(", "-", "1+", "sum("] {
        assert!(get_error(&format!("p({}", fragment.repeat(100_000))).contains("at most 64"));
    }
}

#[test]
fn errors_have_a_kind_with_the_offending_value() {
    use rgr_rules::SourceErrorKind::*;
    let get_kind = |text: &str| text.parse::<Rule>().unwrap_err().kind;
    assert_eq!(get_kind("1e999 :: p(a)"), UnexpectedToken("a finite weight", "1e999".into()));
    assert_eq!(get_kind("p(a). q"), UnexpectedToken("the end of the input", "q".into()));
    assert_eq!(get_kind("ex:p(a)"), UndeclaredPrefix("ex".into(), "p".into()));
    assert_eq!(get_kind(r"p('\q')"), InvalidEscape);
}

#[test]
fn prefix_is_also_a_valid_predicate() {
    let rules = parse_and_print("prefix(a). PREFIX. prefix :- p(a).");
    assert_eq!(rules, ["prefix(a).", "PREFIX().", "prefix() :- p(a)."]);
}

#[test]
fn pattern_errors_name_the_unsupported_part() {
    for (text, expected) in [
        ("p(X) :- q(X), not r(X)", "`not r(X)`"),
        ("p(X + 1) :- q(X)", "`X + 1`"),
        ("p(X) :- q(X), X < 3", "`<`"),
        ("p(X) :- q(X, Y, Z)", "`q` has arity 3"),
    ] {
        let result = Pattern::from_rule(&text.parse().unwrap(), &mut Default::default());
        let message = result.unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn amie_rules_parse_without_inequalities() {
    let text = "Loading files...\r\nRule\tHead Coverage\tStandard Confidence\r\n\
        ?a  p  ?f  ?f  q  New York   => ?a  rdf:type  C\t0.1\t-1.0\t0.5\t3\r\n\
        ?b  p  ?a   => ?a  p  ?b\t0.1\t0.25\t0.5\t3\r\n2 rules mined.";
    let expected =
        [r#"0.5 :: C(?a) :- p(?a, ?f), q(?f, "New York")."#, "0.25 :: p(?a, ?b) :- p(?b, ?a)."];
    assert_eq!(parse_and_print(text), expected);
}

#[test]
fn anyburl_rules_parse_with_object_identity() {
    let text = "4\t2\t0.5\tp(X,Y) <= q(X,A), q(Y,A)\n\n4\t2\t0.5\tp(X,me_myself_i) <= q(me_myself_i,X)\n\
        4\t2\t0.5\tp(Paris,_(TX),Y) <= \n";
    let expected = [
        "0.5 :: p(X, Y) :- q(X, A), q(Y, A), X != Y, X != A, Y != A.",
        "0.5 :: p(X, X) :- q(X, X).",
        r#"0.5 :: p("Paris,_(TX)", Y) :- p(_, Y), Y != "Paris,_(TX)"."#,
    ];
    assert_eq!(parse_and_print(text), expected);
    assert_eq!(parse_rules(&format!("{text}4\t2\tp(X,Y)")).unwrap_err().line, 5);
}

#[test]
#[ignore = "needs RGR_DATA"]
fn unmodified_miner_output_parses() {
    let directory = std::env::var("RGR_DATA").unwrap();
    let count_rules =
        |miner| read_rules(format!("{directory}/rules/WN18RR.{miner}.txt")).unwrap().len();
    assert_eq!((count_rules("amie"), count_rules("anyburl")), (23, 407));
}
