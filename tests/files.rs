//! The options of reading tables and the handling of output files, through the `rgr` command.
#![cfg(feature = "cli")]

#[path = "model/directory.rs"]
#[allow(dead_code, reason = "this test target need not use every helper")]
mod directory;

use directory::TestDirectory;

/// Creates a directory with `files`, and with the rule that copies `knows` to `q` as `r.rules`.
fn create_directory(files: &[(&str, &str)]) -> TestDirectory {
    let directory = TestDirectory::new();
    directory.write_file("r.rules", "q(X, Y) :- knows(X, Y).");
    files.iter().for_each(|(name, text)| directory.write_file(name, text));
    directory
}

#[test]
fn table_options_apply_to_all_files_or_to_one() {
    let directory = create_directory(&[
        ("edges.csv", "source,target\nann,bob\n"),
        ("named.csv", "whom,who,how\ncy,bob,knows\n"),
        ("header.tsv", "person\tlink\tother\ndee\tknows\teve\n"),
        ("plain.tsv", "x\tlikes\ty\nfay\tknows\tgus\n"),
    ]);
    directory.assert_rejected("stats edges.csv", "--relation NAME");
    directory.assert_rejected("stats named.csv --columns a,b,c", "no column `a`");
    directory.assert_rejected("stats plain.tsv named.csv --columns a,b,c", "no column `a`");
    directory.assert_rejected("stats header.tsv plain.tsv --header", "--header=FILE");
    directory.assert_rejected("stats plain.tsv --header --no-header", "conflicts");
    let expected = "ann\tq\tbob\nbob\tq\tcy\ndee\tq\teve\nfay\tq\tgus\n";
    for options in [
        "--relation knows --columns who,how,whom",
        "--relation edges.csv=knows --columns named.csv=who,how,whom",
    ] {
        let command = format!(
            "reason r.rules edges.csv named.csv header.tsv plain.tsv --header=header.tsv {options}"
        );
        assert_eq!(directory.run_ok(&command), expected);
    }
}

#[test]
fn predictions_read_back_as_a_graph_and_as_facts() {
    let directory = TestDirectory::new();
    directory.run_ok("train g.tsv -o m.rgr --epochs 20");
    let inferred = directory.run_ok("infer m.rgr g.tsv");
    assert!(!inferred.is_empty());
    let given_count = directory.run_json("stats g.tsv")["facts"].as_u64().unwrap();
    for file in ["new.tsv", "new.csv", "new.jsonl", "new.parquet"] {
        directory.run_ok(&format!("infer m.rgr g.tsv -o {file}"));
        let union = directory.run_json(&format!("stats g.tsv {file}"));
        assert_eq!(union["facts"], given_count + inferred.lines().count() as u64);
        assert_eq!(directory.run_ok(&format!("predict m.rgr g.tsv --facts {file}")), inferred);
    }
    directory.assert_rejected("infer m.rgr g.tsv -o new.xlsx", "workbook");
    directory.assert_rejected("infer m.rgr g.tsv -o new.tsv.zst", "zstd");

    directory.write_file("swapped.tsv", "Porto\tPortugal\tin_country\n");
    directory.assert_rejected("predict m.rgr g.tsv --facts swapped.tsv", "--columns 1,3,2");
    directory.write_file("named.csv", "a,b,c\nPorto,Portugal,in_country\n");
    for options in ["swapped.tsv --columns swapped.tsv=1,3,2", "named.csv --columns a,c,b"] {
        let scored = directory.run_ok(&format!("predict m.rgr g.tsv --facts {options}"));
        assert!(scored.starts_with("Porto\tin_country\tPortugal\t0."), "{scored}");
    }
}

#[test]
fn amie_rules_keep_their_weights_and_iris() {
    let amie =
        "?a  <e:p>  <e:b>   => ?a  <e:q>  <e:b>\t0,010000\t0,150000\t0,200000\t1\t7\t5\t-1\n";
    let expected = rgr::parse_rules("0.15 :: <e:q>(?a, <e:b>) :- <e:p>(?a, <e:b>).").unwrap();
    assert_eq!(rgr::parse_rules(amie).unwrap(), expected);
    assert!(rgr::parse_rules(&amie.replace("0,150000", "high")).is_err());
    let table = "<e:a>\t<e:p>\t<e:b>\n<e:a>\t<e:q>\t<e:b>\n<e:c>\t<e:p>\t<e:b>\n";
    let directory = create_directory(&[
        ("amie.txt", amie),
        ("t.tsv", table),
        ("t.nt", &table.replace('\n', " .\n")),
    ]);
    for graph in ["t.nt", "t.tsv"] {
        let rule = &directory.run_json(&format!("confidence amie.txt {graph}"))["rules"][0];
        assert!(rule["support"] == 1 && rule["body_size"] == 2, "{graph}: {rule}");
    }
}

#[test]
fn a_split_reports_that_it_holds_out_nothing() {
    let pairs = String::from_iter((0..50).map(|index| format!("s{index}\tr\to{index}\n")));
    let directory = create_directory(&[("pairs.tsv", &pairs)]);
    assert!(
        directory
            .run_command("split pairs.tsv -o parts", 0)
            .1
            .contains("no fact could be held out")
    );
    assert_eq!(directory.run_command("split g.tsv -o parts", 0).1, "");
}

#[test]
#[cfg(unix)]
fn output_appends_where_standard_output_does_and_follows_links() {
    let directory = create_directory(&[("k.tsv", "a\tknows\tb\n"), ("log", "earlier\n")]);
    let read_file = |name| std::fs::read_to_string(directory.get_path(name)).unwrap();
    for output in ["/dev/stdout", "log"] {
        let log = std::fs::File::options().append(true).open(directory.get_path("log")).unwrap();
        let mut command = directory.build_command(&format!("reason r.rules k.tsv -o {output}"));
        assert!(command.stdout(log).status().unwrap().success());
    }
    assert_eq!(read_file("log"), "earlier\na\tq\tb\na\tq\tb\n");
    std::os::unix::fs::symlink("target.tsv", directory.get_path("link.tsv")).unwrap();
    directory.run_ok("reason r.rules k.tsv -o link.tsv");
    assert!(directory.get_path("link.tsv").is_symlink() && read_file("target.tsv") == "a\tq\tb\n");
}

#[test]
fn amie_rules_match_a_table_with_bracketed_iris() {
    let rule = "?a  <http://e/p>  ?b   => ?a  <http://e/q>  ?b\t1.0\t0.5\t1.0\t1\t2\t1\t-1\n";
    let directory = create_directory(&[
        ("amie.txt", rule),
        ("iris.tsv", "x\t<http://e/p>\ty\nu\t<http://e/q>\tv\n"),
        ("remove.jsonl", r#"{"remove":[["x","<http://e/p>","y"]]}"#),
    ]);
    assert_eq!(directory.run_ok("reason amie.txt iris.tsv"), "x\t<http://e/q>\ty\n");
    for options in ["", " --store state"] {
        let output = directory
            .build_command(&format!("watch iris.tsv --rules amie.txt{options}"))
            .stdin(std::fs::File::open(directory.get_path("remove.jsonl")).unwrap())
            .output()
            .unwrap();
        let responses = String::from_utf8(output.stdout).unwrap();
        assert!(responses.contains(r#""removed":[["x","<http://e/q>","y"]]"#), "{responses}");
    }
}
