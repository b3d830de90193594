//! Reading and writing tables of triples.

mod common;

use std::io::Write;

use common::{read_files, read_text, write_to_string};
use rgr_formats::{Format, MAX_LINE_BYTES, Reader, write_atomically};
use rgr_graph::Graph;

fn build_graph(triples: &[[&str; 3]]) -> Graph {
    triples.iter().copied().collect()
}

#[test]
fn every_dialect_gives_the_same_graph() {
    let expected = build_graph(&[["007", "knows", "nan"], ["nan", "rdf:type", "NA"]]);
    for text in [
        "007\tknows\tnan\nnan\trdf:type\tNA",
        "\u{feff}007\tknows\tnan\r\n\r\n\t\t\r\nnan \t rdf:type\tNA\t\r\n",
        "007\tknows\tnan\rnan\t<http://www.w3.org/1999/02/22-rdf-syntax-ns#type>\tNA\r",
        "\"007\"\t\"knows\"\t\"nan\"\n\"nan\"\t\"rdf:type\"\t\"NA\"\n",
        "007,knows,nan\nnan,RDF:Type,NA\n,,\n\"nan\", \"rdf:type\",NA\n",
        "sep=;\n007;knows;nan\nnan;rdf:type;NA\n",
        "My export;;\n\nTail;Head;Relation\nnan;007;knows\nNA;nan;rdf:type\n",
        "id,source,target,type\n7,007,nan,knows\n8,nan,NA,rdf:type\nid,source,target,type\n",
        ",s,p,o\n0,007,knows,nan\n1,nan,rdf:type,NA\n",
        "# who knows whom\n007   knows nan\n  nan rdf:type NA\n",
        "Facts of the year 2026\nsubject predicate object\n007 knows nan\nnan rdf:type NA\n",
        "007\tknows\tnan\t1\nnan\tknows\t007\t0\nnan\trdf:type\tNA\t1.0\n",
        "head,relation,tail,holds\n007,knows,nan,TRUE\nnan,knows,007,FALSE\nnan,rdf:type,NA,TRUE\n",
    ] {
        assert_eq!(read_text("g.txt", text).as_ref(), Ok(&expected), "{text:?}");
    }
    let text = "007\tknows\tnan\nnan\tP31\tNA\nnan\tage\t3\n";
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    gzip.write_all(text.as_bytes()).unwrap();
    let utf16: Vec<u8> =
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let reader = Reader {
        type_predicates: vec!["P31".into()],
        excluded: vec!["age".into()],
        ..Reader::default()
    };
    for file in [("g.tsv.gz", &gzip.finish().unwrap()[..]), ("g.txt", &utf16)] {
        assert_eq!(read_files(&reader, &[file]).as_ref(), Ok(&expected));
    }
}

#[test]
fn names_are_read_verbatim() {
    let triples =
        [["s", "p", "o"], ["#1, \"a\"; b", "p", "\"quoted\""], ["10280", "है. x", "a|b|c"]];
    let text: String = triples.iter().map(|triple| triple.join("\t") + "\n").collect();
    assert_eq!(read_text("g.tsv", &text), Ok(build_graph(&triples)));
}

#[test]
fn an_invalid_table_is_rejected_with_the_cause() {
    let long = "x".repeat(2 * MAX_LINE_BYTES);
    for (text, cause) in [
        ("a\tp\tb\r\n\r\nc\tp\r\n", "g.txt:3: expected 3 columns"),
        ("a\tp\tb\nc\t\td\n", "g.txt:2: the relation is empty"),
        ("a b\tc\nd e\tf\n", "no relation column"),
        ("a\tp\tb\tc\n", "column 4 holds `c`"),
        ("a,b;p,q;c\n", "commas and semicolons"),
        ("a,p,b\nc,p,x\ty\n", "g.txt:2: column 3 contains a tab"),
        ("a,p,b\nc,p,\"d\ne,p,f\n", "g.txt:2: a quote is not closed"),
        ("<a:a> <a:p> <a:b> .\n", "looks like RDF"),
        (&long, "the line is longer than 1048576 bytes"),
    ] {
        let error = read_text("g.txt", text).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
    assert!(
        read_files(&Reader::default(), &[("g.tsv", b"a\tp\t\xe9\n")])
            .unwrap_err()
            .contains("g.tsv:1: the text is not UTF-8")
    );
}

#[test]
fn written_names_are_escaped() {
    let graph = build_graph(&[["=1+1", "a \"b\", c", "-5"]]);
    assert_eq!(
        write_to_string(&graph, Format::Csv, None).unwrap(),
        "subject,relation,object\n'=1+1,\"a \"\"b\"\", c\",-5\n"
    );
    assert_eq!(
        write_to_string(&graph, Format::JsonLines, None).unwrap(),
        "{\"subject\":\"=1+1\",\"relation\":\"a \\\"b\\\", c\",\"object\":\"-5\"}\n"
    );
}

#[test]
fn a_failed_write_leaves_the_old_file() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("output");
    std::fs::write(&path, "old").unwrap();
    assert!(
        write_atomically(&path, |output| output
            .write_all(&[0; 1 << 20])
            .and(Err(std::io::Error::other("full"))))
        .is_err()
    );
    assert_eq!(
        (
            std::fs::read_to_string(&path).unwrap().as_str(),
            directory.path().read_dir().unwrap().count()
        ),
        ("old", 1)
    );
}

#[test]
#[cfg(unix)]
fn a_file_has_no_name_until_it_is_complete() {
    let directory = tempfile::tempdir().unwrap();
    let (path, reference) = (directory.path().join("output"), directory.path().join("reference"));
    let write = |output: &mut dyn Write| {
        output.write_all(&[0; 1 << 20])?;
        assert_eq!(directory.path().read_dir()?.count(), 0);
        std::fs::write(&reference, "")
    };
    write_atomically(&path, write).unwrap();
    let [written, reference] = [path, reference].map(|path| path.metadata().unwrap());
    assert_eq!((written.len(), written.permissions()), (1 << 20, reference.permissions()));
}

#[test]
#[cfg(not(feature = "rdf"))]
fn rdf_without_its_feature_is_an_error_that_names_it() {
    use rgr_formats::{ReadErrorKind, read_graph};

    let directory = tempfile::tempdir().unwrap();
    for name in ["g.nt", "g.ttl"] {
        let path = directory.path().join(name);
        std::fs::write(&path, "").unwrap();
        let kind = read_graph([path]).unwrap_err().kind;
        assert!(matches!(kind, ReadErrorKind::FeatureDisabled { feature: "rdf" }), "{kind}");
    }
    let error = write_to_string(&Graph::default(), Format::Turtle, None).unwrap_err();
    assert!(error.to_string().contains("feature `rdf`"), "{error}");
}
