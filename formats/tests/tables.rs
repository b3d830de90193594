//! Headers, column orders, further columns and the formats of tables.

mod common;

use std::path::{Path, PathBuf};

use common::{read_files, read_text, write_to_string};
use rgr_formats::{Format, Reader, Record, TableOptions, Writer};
use rgr_graph::{Graph, Triple};

const KNOWS: [Triple; 2] = [["ann", "knows", "bob"], ["bob", "knows", "cy"]];

fn build_reader(header: Option<bool>, columns: &str, relation: Option<&str>) -> Reader {
    let columns = columns.split_terminator(',').map(String::from).collect();
    let table = TableOptions { header, columns, relation: relation.map(String::from) };
    Reader { table, ..Reader::default() }
}

fn read_with(reader: &Reader, text: &str) -> Result<Graph, String> {
    read_files(reader, &[("g.txt", text.as_bytes())])
}

/// Calls `read` on a file with the content `text`.
fn read_temporary<T, E: ToString>(
    text: &str,
    read: impl FnOnce(&Path) -> Result<T, E>,
) -> Result<T, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    read(file.path()).map_err(|error| error.to_string())
}

fn get_fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

/// Collects the mismatches of a table of cases, so that one run shows all of them.
#[derive(Default)]
struct Mismatches(Vec<String>);

impl Mismatches {
    fn expect_facts(&mut self, input: &str, result: Result<Graph, String>, expected: &[Triple]) {
        if result != Ok(expected.iter().copied().collect()) {
            let found = result.map(|graph| format!("{:?}", Vec::from_iter(graph.iter_triples())));
            self.0.push(format!("{input:.200?} gave {found:.400?}"));
        }
    }

    fn expect_error<T>(&mut self, input: &str, result: Result<T, String>, expected: &str) {
        if !result.as_ref().is_err_and(|error| error.contains(expected)) {
            self.0.push(format!("{input:.200?} gave {:?}, expected {expected:?}", result.err()));
        }
    }

    #[track_caller]
    fn assert_empty(self) {
        assert!(self.0.is_empty(), "{}", self.0.join("\n"));
    }
}

#[test]
fn exports_of_other_tools_read_without_options() {
    let mut mismatches = Mismatches::default();
    for text in [
        ":START_ID,:END_ID,:TYPE\nann,bob,knows\nbob,cy,knows\n",
        "p:START_ID(Person),since:int,:END_ID(Person),:TYPE\nann,0,bob,knows\nbob,1,cy,knows\n",
        "~id,~from,~to,~label,dist:int\n10,ann,bob,knows,809\n11,bob,cy,knows,214\n",
        "Source,Target,Type,Id,Label,Weight\nann,bob,Directed,0,knows,1\nbob,cy,Directed,1,knows,0\n",
        "id\tnode1\tlabel\tnode2\tnode1;label\ne1\tann\tknows\tbob\t'Ann'@en\ne2\tbob\tknows\tcy\t\n",
        ",source,target,edge_type\n0,ann,bob,knows\n7,bob,cy,knows\n",
        ",0,1,2\n0,ann,knows,bob\n1,bob,knows,cy\n",
        "0,1,2\nann,knows,bob\nbob,knows,cy\n",
        "from,to,type,subject\nann,bob,knows,Lunch\nbob,cy,knows,\"Two\n\nlines, \"\"quoted\"\"\"\n",
        "subject,relation,object,source,target\nann,knows,bob,wiki,x\nbob,knows,cy,wiki,y\n",
        "subject,relation,object,deprecated\nann,knows,bob,false\nbob,knows,cy,true\n",
        "subject,relation,object,score\nann,knows,bob,0\nbob,knows,cy,1\n",
        "subject,relation,object,label\nann,knows,bob,Ann knows Bob\nbob,knows,cy,\n",
        "head,tail,relation,label\nann,bob,knows,1\nbob,cy,knows,1\ncy,ann,knows,0\n",
        "ann\tknows\tbob\t0\nbob\tknows\tcy\t0.93\n",
        "ann,knows,bob,2024-05-03,3\nbob,knows,cy,3 May 2024,NA\n",
        "# exported on 3 May, by Ann, from the wiki\nann,knows,bob\n# cy,knows,\"x\nbob,knows,cy\n",
        "# tail\thead\trelation\nbob\tann\tknows\ncy\tbob\tknows\n",
        "{\"object\":\"bob\",\"subject\":\"\\u0061nn\",\"relation\":\"knows\",\"tags\":[]}\n\n\
         {\"subject\":\"bob\",\"relation\":\"knows\",\"object\":\"cy\",\"score\":0}\n",
    ] {
        mismatches.expect_facts(text, read_text("g.txt", text), &KNOWS);
    }
    let text = "disk\tsize\t\"5\"\" wide\"\n";
    mismatches.expect_facts(text, read_text("g.tsv", text), &[["disk", "size", "5\" wide"]]);
    let text = "Source,Target,Type,Label\nann,bob,Undirected,knows\n";
    mismatches.expect_facts(text, read_text("g.csv", text), &[KNOWS[0], ["bob", "knows", "ann"]]);
    mismatches.assert_empty();
}

#[test]
fn options_select_the_columns() {
    let (mut mismatches, knows) = (Mismatches::default(), Some("knows"));
    for (header, columns, relation, text) in [
        (None, "", knows, "source,target\nann,bob\nbob,cy\n"),
        (None, "", knows, "# FromNodeId\tToNodeId\nann\tbob\nbob\tcy\n"),
        (None, "", knows, "Routes\n2026\nsource,target\nann,bob\nbob,cy\n"),
        (None, "", knows, "ann bob\nbob cy\n"),
        (None, "", knows, ",source,target,weight\n0,ann,bob,0\n1,bob,cy,1\n"),
        (None, "", knows, "Source,Target,Type,Label\nann,bob,Directed,\nbob,cy,Directed,\n"),
        (None, "2,1", knows, "bob ann 0.5\ncy bob 0\n"),
        (None, "who,how,whom", None, "Title\nwhom,who,how\nbob,ann,knows\ncy,bob,knows\n"),
        (None, "1,3,2", None, "ann\tbob\tknows\tx\nbob\tcy\tknows\ty\n"),
        (None, "4,3,2", None, "from,to,type,subject\nx,bob,knows,ann\ny,cy,knows,bob\n"),
        (None, "a,b,c,ok", None, "ok,a,b,c\n1,ann,knows,bob\n1,bob,knows,cy\n0,cy,knows,ann\n"),
        (Some(true), "", None, "who,does,what\nann,knows,bob\nbob,knows,cy\n"),
        (Some(true), "3,2,1", None, "a,b,c\nbob,knows,ann\ncy,knows,bob\n"),
    ] {
        mismatches.expect_facts(
            text,
            read_with(&build_reader(header, columns, relation), text),
            &KNOWS,
        );
    }
    let text = "source,type,target\n";
    let result = read_with(&build_reader(Some(false), "", None), text);
    mismatches.expect_facts(text, result, &[["source", "type", "target"]]);
    for (columns, relation, cause) in [
        ("source,kind,target", None, "there is no column `kind`"),
        ("1,2,4", None, "there is no column `4`"),
        ("0,1,2", None, "there is no column `0`"),
        ("1,2,1", None, "selected twice"),
        ("1,2", None, "--relation NAME"),
        ("", Some("likes"), "applies to no table"),
    ] {
        let result = read_with(
            &build_reader(None, columns, relation),
            "source,type,target\nann,knows,bob\n",
        );
        mismatches.expect_error(columns, result, cause);
    }
    mismatches.assert_empty();
}

#[test]
fn an_ambiguous_table_is_rejected_with_the_option() {
    let format_rows =
        |count, format_row: fn(usize) -> String| String::from_iter((0..count).map(format_row));
    let chain = format_rows(12, |index| format!("{0},knows,{0}x\n", "x".repeat(index + 1)));
    let mut mismatches = Mismatches::default();
    for (text, option) in [
        ("source,target\nATL,AUS\n", "--relation NAME"),
        ("New York,Los Angeles\nSan Jose,San Diego\n", "--relation NAME"),
        ("Source,Target,Type,Weight\na,b,Directed,1\n", "--relation NAME"),
        ("source,target,label\na,b,1\nb,c,0\n", "--relation NAME"),
        ("1 2 0.5\n2 3 0.25\n", "--columns 1,2 --relation NAME"),
        ("a b {}\nc d {}\n", "--columns 1,2 --relation NAME"),
        (&format!("who,does,what\n{chain}"), "--header"),
        ("person_id,link,other_id\nann,knows,bob\n", "--header"),
        ("who,does,what,since\nann,knows,bob,2020\n", "--header"),
        (",who,does,what\n0,ann,knows,bob\n", "--header"),
        ("ann,knows,bob\nsubject,object,relation\nbob,cy,knows\n", "--header"),
        ("ann\tbob\tknows\nbob\tcy\tknows\n", "--columns 1,3,2"),
        (&format_rows(30, |index| format!("u{index},i{index},likes\n")), "--columns 1,3,2"),
        (
            &format_rows(99, |index| format!("{index} {} {}\n", index * 7 % 99, index % 3)),
            "--columns 1,3,2",
        ),
        ("knows\tann\tbob\nknows\tbob\tcy\n", "--columns 2,1,3"),
        ("0,ann,age,41\n1,bob,age,7\n", "--columns 2,3,4"),
        ("who,relation,where,from,to\nann,lived_in,Porto,2001,2005\n", "time interval"),
        ("source,target,edge_id,r\na,b,e1,0.5\n", "--relation NAME"),
        ("s\tp\to\no\tq\tx\n", "--no-header"),
        ("from,to,source,target,type\na,b,c,d,e\n", "--columns"),
        ("source,target,type,label\na,b,c,d\n", "--columns"),
        (":START_ID(A),:END_ID(B),:TYPE\n1,1,likes\n", "two ID spaces"),
        ("a\tp\tb\t1\nb\tp\tc\t-1\n", "g.txt:2: column 4 may be a truth label"),
        ("a\tp\tb\t0\nb\tp\tc\tNA\n", "--columns"),
        ("s,p,o,label\na,q,b,0\nb,q,c,\n", "g.txt:3: the label column"),
        ("Washington, DC,in,USA\n", "--columns"),
        ("a,size,5\nb,size,1,234\n", "g.txt:2: column 4 holds `234`"),
        ("#exported today, by Ann, from the wiki\na,p,b\n", "a comment or a fact"),
        ("t(a, b, c).\n", "rule syntax"),
    ] {
        mismatches.expect_error(text, read_text("g.txt", text), option);
    }
    mismatches.assert_empty();
}

#[test]
fn facts_that_resemble_a_header_are_kept() {
    for text in [
        "e1 p e2\ne3 q e4\n",
        "node1 edge node2\nnode2 edge node3\n",
        "a q b\ns p o\nc r d\n",
        "body has head\nhead part_of tail\n",
        "#rust tags post\n#go tags page\nann tags bob\n",
        "p domain C\nq domain C\nr range D\na p b\nc q d\ne r f\n",
    ] {
        let graph = read_text("g.txt", text).map(|graph| graph.get_facts().len());
        assert_eq!(graph, Ok(text.lines().count()), "{text}");
    }
}

#[test]
fn a_late_score_turns_all_labels_into_scores() {
    let rows = (0..40_000).map(|index| format!("a{index}\tp\tb{index}\t{}\n", index % 2));
    let text = String::from_iter(rows);
    assert_eq!(read_text("g.tsv", &text).unwrap().get_facts().len(), 20_000);
    assert_eq!(read_text("g.tsv", &(text + "a\tp\tb\t2\n")).unwrap().get_facts().len(), 40_001);
}

#[test]
fn quoted_line_breaks_span_blocks() {
    let rows = (0..4000).map(|index| format!("a{index},p,b,\"{}\"\n", "x,y,z\n".repeat(30)));
    let graph =
        read_text("g.csv", &format!("head,relation,tail,note\n{}", String::from_iter(rows)));
    assert_eq!(graph.unwrap().get_facts().len(), 4000);
}

#[test]
fn a_shared_header_option_skips_no_fact() {
    let reader = build_reader(Some(true), "", None);
    let read_both = |second: &str| {
        read_files(
            &reader,
            &[("a.tsv", b"who\tdoes\twhat\nann\tknows\tbob\n"), ("b.tsv", second.as_bytes())],
        )
    };
    assert_eq!(read_both("bob\tknows\tcy\nann\tknows\tbob\n"), Ok(KNOWS.into_iter().collect()));
    assert_eq!(read_both("who\tdoes\twhat\nbob\tknows\tcy\n"), Ok(KNOWS.into_iter().collect()));
    assert!(read_both("cy\tlikes\tdee\nbob\tknows\tcy\n").unwrap_err().contains("--header=FILE"));
}

#[test]
fn labelled_facts_are_checked_against_the_graph() {
    let known = Graph::from_iter(KNOWS).get_vocabulary().relations.clone();
    let read_labelled = |columns, text, default| {
        let reader = Reader {
            known_relations: Some(known.clone().into()),
            ..build_reader(None, columns, None)
        };
        read_temporary(text, |path| reader.read_labelled(path, default))
    };
    for (columns, text) in [
        ("", "ann\tknows\tbob\t0\n"),
        ("", "tail,head,rel,score\nbob,ann,knows,0\n"),
        ("", "{\"s\":\"ann\",\"p\":\"knows\",\"o\":\"bob\",\"label\":false}\n"),
        ("1,3,2", "ann\tbob\tknows\t0\n"),
        ("1,3,2", "ann\tknows\tbob\t0\n"),
        ("a,b,c", "ann\tknows\tbob\t0\n"),
        ("a,b,c,ok", "ok,c,b,a\n0,bob,knows,ann\n"),
    ] {
        let labelled = read_labelled(columns, text, None).unwrap();
        assert_eq!(labelled.get_facts(), [(KNOWS[0], false)], "{text}");
    }
    let mut mismatches = Mismatches::default();
    for (text, default, cause) in [
        ("ann\tbob\tknows\t1\n", None, "--columns 1,3,2"),
        ("who\tdoes\twhat\nann\tknows\tbob\n", Some(true), "--header"),
        ("s,p,o,flag\nann,knows,bob,0\n", Some(true), "--columns S,P,O,LABEL"),
        ("ann\tknows\tbob\t0.5\n", None, "0 or 1"),
        ("ann\tknows\tbob\n", None, ":1: the row has no label"),
    ] {
        mismatches.expect_error(text, read_labelled("", text, default), cause);
    }
    mismatches.assert_empty();
}

#[test]
fn a_table_of_labels_follows_its_header() {
    let read_pairs = |text| read_temporary(text, |path| Reader::default().read_pairs(path));
    for text in [
        "# names, and labels\nQ1,\"Porto, Norte\"\n",
        "Q1\tPorto, Norte\ta city\n",
        "label\tid\nPorto, Norte\tQ1\n",
        ",id,description,label\n0,Q1,a city,\"Porto, Norte\"\n",
        "{\"label\":\"Porto, Norte\",\"id\":\"Q1\"}\n",
    ] {
        assert_eq!(read_pairs(text), Ok(vec![["Q1", "Porto, Norte"].map(String::from)]), "{text}");
    }
    assert!(
        read_pairs("Q2,Faro\nQ1,Porto, Norte\n").unwrap_err().contains(":2: expected at most 2")
    );
}

#[test]
fn other_formats_are_rejected_by_name() {
    let mut mismatches = Mismatches::default();
    for (name, text, format) in [
        ("g.jsonld", "{}", "JSON-LD"),
        ("g.json", "{\"@id\":\"e:a\",\"@type\":\"e:C\",\"e:p\":1}\n", "JSON-LD"),
        ("g.json", "[\n [\"a\", \"p\", \"b\"],\n [\"b\", \"p\", \"c\"]\n]\n", "is JSON,"),
        ("g.txt", "{\"facts\":[[\"a\",\"p\",\"b\"]]}\n", "is JSON,"),
        ("g.xlsx", "a,p,b\n", "workbook"),
        ("g.csv", "PK\x03\x04a,p,b\n", "workbook"),
        ("g.xml", "<?xml version='1.0'?>\n<graphml></graphml>", "GraphML"),
        ("g.yaml", "a: b c\n", "YAML"),
        ("g.txt", "a\0\t\0p\0\t\0b\0", "UTF-16"),
        ("g.txt", "<e:a> <e:p> <e:b>.\n", "looks like RDF"),
        ("g.txt", "@prefix e: <e:>.\ne:a e:p e:b.\n", "looks like RDF"),
        ("g.jsonl", "{\"s\":\"a\",\"p\":\"p\",\"o\":\"b\"}\n{\"s\":\n", "g.jsonl:2: JSON Lines"),
    ] {
        mismatches.expect_error(text, read_text(name, text), format);
    }
    mismatches.assert_empty();
}

#[test]
fn written_tables_read_back() {
    let names =
        ["=1+1", "'=1", "'x", "#tag", "a \"b\", c; d|e", "007", "-5", "\"Ah\"@de", "[1]", "é"];
    let triples = Vec::from_iter(names.iter().zip(names.iter().rev()).map(|(a, b)| [*a, "@p", *b]));
    let formats =
        ["tsv", "csv", "jsonl"].into_iter().chain(cfg!(feature = "parquet").then_some("parquet"));
    for (format, count) in
        formats.flat_map(|format| [0, 1, triples.len()].map(|count| (format, count)))
    {
        for has_scores in [false, true] {
            let get_score = |index| has_scores.then_some([1.0, 0.0, 0.25][index % 3]);
            let records = (0..count).map(|index| Record::new(triples[index], get_score(index)));
            let (writer, mut bytes) =
                (Writer { format: format.parse().unwrap(), base_iri: None }, Vec::new());
            writer.write_records(&mut bytes, &Graph::default(), records).unwrap();
            let graph = read_files(&Reader::default(), &[(&format!("g.{format}"), &bytes)]);
            assert_eq!(graph, Ok(triples[..count].iter().copied().collect()), "{format}");
        }
    }
    let graph = Graph::from_iter([["a\tb", "p", "c"]]);
    assert!(
        write_to_string(&graph, Format::Tsv, None).unwrap_err().to_string().contains("JSON Lines")
    );
}

#[test]
fn files_of_pandas_and_polars_read_as_written() {
    let expected =
        Graph::from_iter([["007", "knows", "é"], ["é", "knows", "NA"], ["007", "likes", "NA"]]);
    for (name, feature, is_enabled) in [
        ("pandas.jsonl", "", true),
        ("pandas.parquet", "`parquet`", cfg!(feature = "parquet")),
        ("polars.parquet", "`parquet`", cfg!(feature = "parquet")),
        ("pandas.csv.zst", "`compression`", cfg!(feature = "compression")),
        ("pandas.csv.bz2", "`compression`", cfg!(feature = "compression")),
    ] {
        match rgr_formats::read_graph([get_fixture(name)]) {
            Ok(graph) => assert_eq!(graph, expected, "{name}"),
            Err(error) => assert!(!is_enabled && error.to_string().contains(feature), "{error}"),
        }
    }
}

#[test]
#[cfg(feature = "parquet")]
fn parquet_values_become_their_usual_text() {
    let read_column = |column| {
        let reader = build_reader(None, &format!("id,{column}"), Some("has"));
        reader.read_graph([get_fixture("typed.parquet")]).map_err(|error| error.to_string())
    };
    for (column, [first, second]) in [
        ("date", ["2024-02-29", "1969-12-31"]),
        ("time", ["2024-02-29T01:02:03.5", "1969-12-31T23:00:00"]),
        ("price", ["9.99", "-0.05"]),
        ("ratio", ["0.25", "-3"]),
        ("is_open", ["true", "false"]),
    ] {
        let expected =
            Graph::from_iter([["1152921504606846977", "has", first], ["-7", "has", second]]);
        assert_eq!(read_column(column), Ok(expected), "{column}");
    }
    assert!(read_column("comment").unwrap_err().contains(":2: the object is empty"));
    let error = rgr_formats::read_graph([get_fixture("brotli.parquet")]).unwrap_err();
    assert!(error.to_string().contains("Snappy"), "{error}");
    let bytes = std::fs::read(get_fixture("polars.parquet")).unwrap();
    let error = read_files(&Reader::default(), &[("g.parquet", &bytes[..bytes.len() / 2])]);
    assert!(error.unwrap_err().contains("cannot decode the Parquet file"));
}
