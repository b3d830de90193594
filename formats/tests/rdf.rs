//! Reading and writing RDF.
#![cfg(feature = "rdf")]

mod common;

use common::{read_files, read_text, write_to_string};
use rgr_formats::{Format, Labels, Reader, read_graph};
use rgr_graph::Graph;

const TURTLE: &str = r#"@prefix : <http://e.org/> . @prefix xsd: <http://www.w3.org/2001/XMLSchema#> .
    :a a :C ; :p :b, [ :p _:x ] ; <http://www.w3.org/2000/01/rdf-schema#label> "Ah"@de, "Ay"@en .
    :b :v "text", "text"^^xsd:string, "text"@EN, "text"@en, 1, "1"^^xsd:integer, "1", 01, 1.50, "http://e.org/a", "a\tb" ."#;

#[test]
fn term_equality_follows_rdf_1_1() {
    let graph = read_text("g.ttl", TURTLE).unwrap();
    let values: Vec<_> = graph
        .iter_triples()
        .filter(|triple| triple[1] == "http://e.org/v")
        .map(|triple| triple[2])
        .collect();
    assert_eq!(
        values,
        ["\"1\"", "\"a\\tb\"", "\"http://e.org/a\"", "\"text\"@en", "01", "1", "1.50", "text"]
    );
    assert!(graph.contains(["http://e.org/a", "rdf:type", "http://e.org/C"]));
    assert_eq!(Labels::from_graph(&graph).get("http://e.org/a"), "Ay");
    assert_eq!(graph.without_literals().get_facts().len(), 4);
    let twice = read_files(
        &Reader::default(),
        &[("g.ttl", TURTLE.as_bytes()), ("h.trig", TURTLE.as_bytes())],
    )
    .unwrap();
    assert_eq!(twice.get_facts().len(), graph.get_facts().len() + 2);
}

#[test]
fn xml_entities_expand_up_to_a_limit() {
    let build_document = |levels: usize| {
        let entity =
            |level| format!("<!ENTITY e{level} \"{}\">", format!("&e{};", level - 1).repeat(10));
        let entities: String = (1..=levels).map(entity).collect();
        let body =
            format!("<rdf:Description rdf:about='e:a'><e:p>&e{levels};</e:p></rdf:Description>");
        let namespaces = "xmlns:rdf='http://www.w3.org/1999/02/22-rdf-syntax-ns#' xmlns:e='e:'";
        format!("<!DOCTYPE r [<!ENTITY e0 \"x\">{entities}]><rdf:RDF {namespaces}>{body}</rdf:RDF>")
    };
    assert!(read_text("g.owl", &build_document(1)).unwrap().contains(["e:a", "e:p", "xxxxxxxxxx"]));
    assert!(read_text("g.owl", &build_document(12)).unwrap_err().contains("expands to more than"));
}

#[test]
fn rdf_round_trips_in_every_syntax() {
    let graph = read_text("g.ttl", &TURTLE.replace(", [ :p _:x ]", "")).unwrap();
    for extension in ["nt", "nq", "ttl", "trig", "rdf"] {
        let text = write_to_string(&graph, extension.parse().unwrap(), None).unwrap();
        assert_eq!(read_text(&format!("g.{extension}"), &text).as_ref(), Ok(&graph), "{text}");
    }
}

#[test]
fn a_syntax_error_has_its_line() {
    assert!(read_text("g.ttl", "<a:a> <a:p> <a:b> .\n<a:a> oops").unwrap_err().contains("g.ttl:2"));
}

#[test]
fn plain_names_require_a_base_iri() {
    let graph = Graph::from_iter([["=1+1", "a \"b\", c", "-5"]]);
    assert_eq!(
        write_to_string(&graph, Format::NTriples, Some("x:")).unwrap(),
        "<x:=1+1> <x:a%20%22b%22,%20c> <x:-5> .\n"
    );
    assert!(
        write_to_string(&graph, Format::NTriples, None)
            .unwrap_err()
            .to_string()
            .contains("base IRI")
    );
}

#[test]
fn n_triples_keep_their_blank_nodes_and_line_numbers_across_blocks() {
    let label = |index: usize| format!("{:032x}", u128::MAX - (index % 7000) as u128);
    let line = |index: usize| format!("_:{} <a:p> <a:{index}> .\n", label(index));
    let directory = tempfile::tempdir().unwrap();
    let (file, text) = (directory.path().join("g.nt"), (0..20_000).map(line).collect::<String>());
    std::fs::write(&file, &text).unwrap();
    let graph = read_graph([&file]).unwrap();
    let prefix = &graph.get_entities().get_name(0)[.."_:0123456789ab_".len()];
    let triple = |index| [format!("{prefix}{}", label(index)), "a:p".into(), format!("a:{index}")];
    assert!(graph == (0..20_000).map(triple).collect());
    std::fs::write(&file, text.replace("<a:15000>", "oops")).unwrap();
    let error = read_graph([&file]).unwrap_err().to_string();
    assert!(error.contains("g.nt:15001: ") && !error.contains("line"), "{error}");
}

/// Writes `text` to `name` in `directory`, and returns its path.
fn write_file(directory: &tempfile::TempDir, name: &str, text: &str) -> std::path::PathBuf {
    let path = directory.path().join(name);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(&path, text).unwrap();
    path
}

#[test]
fn blank_nodes_and_relative_iris_belong_to_their_document() {
    let (directory, text) =
        (tempfile::tempdir().unwrap(), "<#me> <e:p> _:x, [], [], [ <e:q> 1 ] .");
    let [first, second] = ["a/card.n3", "b/card.n3"].map(|name| write_file(&directory, name, text));
    let (alone, union) = (read_graph([&second]).unwrap(), read_graph([&first, &second]).unwrap());
    assert_eq!((alone.get_entities().len(), union.get_entities().len()), (6, 11));
    assert!(alone.iter_triples().all(|triple| union.contains(triple)));
    assert_eq!(
        read_graph([&second, &first, &directory.path().join("a/../b/card.n3")]).unwrap(),
        union
    );

    let reader = Reader { input_base: Some("http://e.org/".into()), ..Reader::default() };
    assert!(
        reader
            .read_graph([&first])
            .unwrap()
            .get_entities()
            .find_id("http://e.org/card.n3#me")
            .is_some()
    );
    let mut old_names =
        Vec::from_iter(Reader::default().read_version1_names([&first]).unwrap().into_values());
    old_names.sort();
    assert_eq!(old_names, ["_:f1-0", "_:f1-1", "_:f1-2", "_:f1_x", "file:///card.n3#me"]);
}

#[test]
fn an_edit_elsewhere_renames_no_anonymous_node() {
    let (directory, text) =
        (tempfile::tempdir().unwrap(), "<e:ann> <e:home> [ <e:in> [ <e:city> 1 ] ] .");
    let before = read_graph([write_file(&directory, "g.ttl", text)]).unwrap();
    let edited = format!("{} {text}", text.replace('1', "2"));
    let after = read_graph([write_file(&directory, "g.ttl", &edited)]).unwrap();
    assert!(
        after.get_facts().len() == 6 && before.iter_triples().all(|triple| after.contains(triple))
    );
}

#[test]
fn bracketed_iris_of_a_table_join_those_of_rdf() {
    let table = ("g.tsv", &b"<e:b>\t<e:p>\t<c>\n"[..]);
    let union = read_files(&Reader::default(), &[table, ("g.nt", b"<e:a> <e:p> <e:b> .")]);
    assert_eq!(union, Ok(Graph::from_iter([["e:a", "e:p", "e:b"], ["e:b", "e:p", "<c>"]])));
    assert!(read_files(&Reader::default(), &[table]).unwrap().contains(["<e:b>", "<e:p>", "<c>"]));
}

#[test]
fn declared_prefixes_are_returned() {
    let directory = tempfile::tempdir().unwrap();
    let file = write_file(&directory, "g.ttl", "@prefix e: <http://e.org/> . e:a e:p e:b .");
    let (_, prefixes) = Reader::default().read_graph_with_prefixes([file]).unwrap();
    assert_eq!(prefixes, [("e".into(), "http://e.org/".into())]);
}
