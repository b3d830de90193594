//! The commands, their outputs and their exit codes.

use std::process::Command;

use rgr::Model;
use rgr_bridge::Network;
use rgr_gnn::paper::{self, WeightBlock};
use serde_json::Value;

use crate::directory::TestDirectory;

#[test]
fn an_unsound_rule_is_a_violation() {
    for preset in ["path", "paper"] {
        let directory = TestDirectory::with_model(preset);
        directory.run_ok("rules m.rgr --graph g.tsv -o own.rules");
        let report = directory.run_json("verify m.rgr g.tsv --rules own.rules");
        assert!(
            report["sound"] == true
                && report["derived"].as_u64() > Some(0)
                && report["violations"] == 0
        );
        assert_eq!(report, directory.run_json("verify m.rgr g.tsv"));

        directory.write_file("bad.rules", "Currency(X) :- capital_of(X, Y).");
        let out = directory.run_command("verify m.rgr g.tsv --rules bad.rules", 1).0;
        for part in [
            "14 violations",
            "Amsterdam\trdf:type\tCurrency",
            "capital_of(X, Y)",
            "Amsterdam\tcapital_of\tNetherlands",
            "score:",
        ] {
            assert!(out.contains(part), "{out}");
        }
        directory.write_file("unmatched.rules", "City(X) :- mayor(X, Y).");
        assert!(
            directory
                .run_ok("verify m.rgr g.tsv --rules unmatched.rules")
                .contains("R(K) is empty")
        );
        directory.write_file("negation.rules", "City(X) :- in_country(X, Y), not Region(X).");
        directory.assert_rejected("verify m.rgr g.tsv --rules negation.rules", "negation");
    }
}

#[test]
fn a_lowered_weight_is_a_violation() {
    let directory = TestDirectory::new();
    let save_model = |weight: f32, file| {
        let mut layer = paper::Layer::new_identity(crate::random::PREDICATE_COUNTS);
        layer.blocks[WeightBlock::PairFromInverse as usize][(1, 0)] = weight;
        crate::random::build_model(
            Network::Paper(paper::PaperNetwork::new(&[layer], 1).unwrap().into()),
            0.5,
        )
        .save(directory.get_path(file))
        .unwrap();
    };
    save_model(0.5, "m.rgr");
    save_model(0.499_999, "lowered.rgr");
    directory.write_file("k.tsv", "a\tq\tb\nc\tq\tc\n");
    assert_eq!(directory.run_ok("rules m.rgr"), "0.5 :: p(X, Y) :- q(Y, X).\n");
    directory.run_ok("rules m.rgr -o m.rules");
    directory.run_ok("verify m.rgr k.tsv --rules m.rules");
    let report: Value = serde_json::from_str(
        &directory.run_command("verify lowered.rgr k.tsv --rules m.rules --json", 1).0,
    )
    .unwrap();
    assert_eq!((&report["sound"], &report["violations"]), (&false.into(), &2.into()));
}

#[test]
fn an_invalid_model_file_is_rejected_with_the_cause() {
    let directory = TestDirectory::with_model("path");
    let valid = std::fs::read(directory.get_path("m.rgr")).unwrap();
    let corrupt_byte =
        |index: usize| [&valid[..index], &[valid[index] ^ 2], &valid[index + 1..]].concat();
    for (bytes, cause) in [
        (valid[..valid.len() - 1].to_vec(), "truncated"),
        (valid[..12].to_vec(), "truncated"),
        (corrupt_byte(valid.len() / 2), "altered"),
        ([&valid[..], b"\n"].concat(), "altered"),
        (corrupt_byte(8), "no format version 0"),
        (corrupt_byte(9), "newer"),
        (b"a\tp\tb\n".to_vec(), "not an rgr model"),
    ] {
        directory.write_file("bad.rgr", bytes);
        directory.assert_rejected("rules bad.rgr", cause);
    }
    assert!(Model::load(directory.get_path("m.rgr")).is_ok());
}

#[test]
fn predictions_have_verifiable_explanations() {
    let directory = TestDirectory::with_model("path");
    let top = directory.run_ok("predict m.rgr g.tsv --query Porto in_country ? --top 3");
    assert!(top.starts_with("Porto\tin_country\tPortugal\t0.") && top.lines().count() == 3);
    directory.write_file(
        "facts.tsv",
        "Porto\tin_country\tPortugal\nnobody\tborders\tSpain\nSpain\tborders\tFrance\n",
    );
    let (out, notes) = directory.run_command("predict m.rgr g.tsv --facts facts.tsv", 0);
    assert_eq!(
        out,
        format!(
            "{}\nnobody\tborders\tSpain\t0\nSpain\tborders\tFrance\t1\n",
            top.lines().next().unwrap()
        )
    );
    assert!(notes.contains("no entity `nobody`"));
    directory
        .write_file("queries.tsv", "Porto\tin_country\t?\nArno\trdf:type\t?\nPorto\t?\tPortugal\n");
    assert_eq!(
        directory
            .run_ok("predict m.rgr g.tsv --queries queries.tsv --top 1")
            .matches("Porto\tin_country\tPortugal")
            .count(),
        2
    );
    directory
        .assert_rejected("predict m.rgr g.tsv --query Prto in_country ?", "did you mean `Porto`");
    directory.assert_rejected(
        "predict m.rgr g.tsv --queries facts.tsv",
        "facts.tsv:1: a query needs exactly one `?`",
    );
    assert!(
        directory
            .run_ok("infer m.rgr g.tsv --threshold 0 --top 100")
            .starts_with(&directory.run_ok("infer m.rgr g.tsv --top 10"))
    );
    assert!(
        directory.run_ok("infer m.rgr g.tsv --fixpoint").lines().count()
            >= directory.run_ok("infer m.rgr g.tsv").lines().count()
    );

    let explanation = directory.run_json("explain m.rgr g.tsv --fact Porto in_country Portugal");
    assert!(
        explanation["facts"]
            .as_array()
            .unwrap()
            .contains(&["Norte", "region_of", "Portugal"].into())
    );
    directory.write_file("explanation.rules", explanation["rule"].as_str().unwrap());
    directory.run_ok("verify m.rgr g.tsv --rules explanation.rules");
    assert_eq!(
        directory.run_json("confidence explanation.rules g.tsv")["rules"][0]["confidence"],
        explanation["confidence"]
    );
    assert_eq!(
        directory.run_json("rules m.rgr --check explanation.rules")["rules"][0]["weight"],
        explanation["guaranteed_score"]
    );
    assert!(
        directory
            .run_ok("rules m.rgr --graph g.tsv --mined")
            .contains("City(X) :- in_region(X, Y).")
    );
}

#[test]
fn unknown_predicates_are_counted_and_kept() {
    let directory = TestDirectory::with_model("paper");
    directory.write_file("more.tsv", "Porto\ttwinned_with\tBristol\nBristol\trdf:type\tPort\n");
    let (out, notes) = directory.run_command("predict m.rgr g.tsv more.tsv --facts more.tsv", 0);
    assert_eq!(out, "Porto\ttwinned_with\tBristol\t1\nBristol\trdf:type\tPort\t1\n");
    assert!(notes.contains("2 facts have a predicate that the model does not know"));
}

#[test]
fn bad_usage_and_input_exit_with_two() {
    let directory = TestDirectory::with_model("path");
    directory.write_file("short.tsv", "a\tp\tb\nc\tp\n");
    directory.write_file("empty.tsv", "\n");
    for (arguments, cause) in [
        ("train g.tsv -o x.rgr --xi1 0.3", "below δ"),
        ("train g.tsv -o x.rgr --preset paper -k 0", "k must be"),
        ("train g.tsv -o x.rgr --preset paper -L 1000", "L must be"),
        ("train g.tsv -o x.rgr --delta NaN", "delta (δ) must be"),
        ("train g.tsv -o x.rgr --max-length 9", "longest rule"),
        ("train g.tsv -o x.rgr --layers 3", "--preset paper"),
        ("train g.tsv -o g.tsv", "is an input"),
        ("train short.tsv -o x.rgr", "short.tsv:2"),
        ("train empty.tsv -o x.rgr", "no facts"),
        ("train missing.tsv -o x.rgr", "missing.tsv"),
        ("infer m.rgr g.tsv -o ./m.rgr", "is an input"),
        ("evaluate m.rgr g.tsv --labelled g.tsv", "g.tsv:1: the row has no label"),
        ("benchmark .", "not a benchmark directory"),
    ] {
        directory.assert_rejected(arguments, cause);
    }
    assert!(!directory.get_path("x.rgr").exists());
}

#[test]
fn mined_rules_read_back_with_their_counts() {
    let directory = TestDirectory::new();
    directory.run_ok("mine g.tsv --max-length 3 -o mined.rules");
    let (mined, measured) = (
        directory.run_json("mine g.tsv --max-length 3 --threads 1"),
        directory.run_json("confidence mined.rules g.tsv"),
    );
    let collect_counts = |all: &Value| {
        all["rules"]
            .as_array()
            .unwrap()
            .iter()
            .map(|rule| (rule["support"].clone(), rule["body_size"].clone()))
            .collect::<Vec<_>>()
    };
    assert!(collect_counts(&mined).len() > 50);
    assert_eq!(collect_counts(&mined), collect_counts(&measured));
}

#[cfg(unix)]
#[test]
fn ctrl_c_saves_the_best_model_so_far() {
    let directory = TestDirectory::new();
    // A signal before the first epoch just ends the run, so each attempt waits longer.
    let saved = (0..6).find_map(|attempt| {
        let child = directory
            .build_command("train g.tsv -o m.rgr --preset paper --epochs 100000000")
            .stderr(std::process::Stdio::piped())
            .stdout(std::process::Stdio::null())
            .spawn()
            .unwrap();
        std::thread::sleep(std::time::Duration::from_millis(200 << attempt));
        Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap();
        Some(child.wait_with_output().unwrap()).filter(|output| output.status.success())
    });
    assert!(
        String::from_utf8_lossy(&saved.unwrap().stderr).contains("the best model so far was saved")
    );
    directory.run_ok("verify m.rgr g.tsv");
}
