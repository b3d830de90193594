//! `rgr reason` and `rgr confidence`, run as a user runs them.
#![cfg(feature = "cli")]

use std::fs;
use std::io::Read;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Output, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

const ANCESTORS: &str = "ancestor(X, Y) :- parent(X, Y).
ancestor(X, Z) :- ancestor(X, Y), parent(Y, Z).
";

/// A directory with `rules` and `graph`, in which commands run.
struct DatalogDirectory(TempDir);

impl DatalogDirectory {
    fn new(rules: &str, graph: &str) -> Self {
        let directory = Self(TempDir::new().unwrap());
        directory.write_file("rules", rules);
        directory.write_file("graph", graph);
        directory
    }

    fn write_file(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text).unwrap();
    }

    fn spawn_command(&self, arguments: &str) -> Child {
        let mut command = Command::new(env!("CARGO_BIN_EXE_rgr"));
        command.args(arguments.split(' ')).current_dir(self.0.path());
        command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }

    fn run_command(&self, arguments: &str) -> String {
        expect_success(self.spawn_command(arguments))
    }

    fn run_json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.run_command(&format!("{arguments} --json"))).unwrap()
    }

    /// Writes `hosts`, with a free port for each of two processes, and returns their addresses.
    fn write_hosts(&self) -> [String; 2] {
        let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let addresses = listeners.map(|listener| listener.local_addr().unwrap().to_string());
        self.write_file("hosts", &addresses.join("\n"));
        addresses
    }

    fn spawn_pair(&self, arguments: [&str; 2]) -> [Child; 2] {
        self.write_hosts();
        [0, 1].map(|n| {
            self.spawn_command(&format!("reason {} --hosts hosts --process {n}", arguments[n]))
        })
    }
}

fn expect_success(child: Child) -> String {
    let Output { status, stdout, stderr } = child.wait_with_output().unwrap();
    assert!(status.success(), "{}", String::from_utf8_lossy(&stderr));
    String::from_utf8(stdout).unwrap()
}

fn expect_failure(child: Child) -> String {
    let Output { status, stdout, stderr } = child.wait_with_output().unwrap();
    let message = String::from_utf8(stderr).unwrap();
    assert!(
        status.code() == Some(2) && stdout.is_empty() && !message.contains("panic"),
        "{message}"
    );
    message
}

fn sort_lines(text: &str) -> Vec<&str> {
    let mut lines = Vec::from_iter(text.lines());
    lines.sort_unstable();
    lines
}

/// A binary tree, with a few more edges.
fn generate_tree(size: usize) -> String {
    let edges = (1..size).map(|n| (n / 2, n)).chain((3..size).step_by(7).map(|n| (n / 3, n)));
    edges.map(|(parent, child)| format!("e{parent}\tparent\te{child}\n")).collect()
}

#[test]
fn each_program_gives_its_expected_facts() {
    let programs = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/programs"));
    let paths = programs.unwrap().map(|entry| entry.unwrap().path());
    let paths = Vec::from_iter(paths.filter(|path| path.extension().unwrap() == "rules"));
    assert!(!paths.is_empty());
    for path in paths {
        let directory = DatalogDirectory::new(&fs::read_to_string(&path).unwrap(), "");
        let expected = fs::read_to_string(path.with_extension("expected")).unwrap();
        assert_eq!(
            sort_lines(&directory.run_command("reason rules")),
            sort_lines(&expected),
            "{}",
            path.display()
        );
    }
}

#[test]
fn output_is_independent_of_threads_and_line_order() {
    let directory = DatalogDirectory::new(ANCESTORS, &generate_tree(500));
    directory.write_file("sorted", &sort_lines(&generate_tree(500)).join("\r\n"));
    assert_eq!(
        directory.run_command("reason rules graph --threads 1"),
        directory.run_command("reason rules sorted --threads 3")
    );
}

#[test]
fn once_count_and_why_answer_for_one_graph() {
    let directory = DatalogDirectory::new(
        ANCESTORS,
        "a\tparent\tb\nb\tparent\tc\na\tancestor\tb\na\trdf:type\tparent\n",
    );
    assert_eq!(
        directory.run_command("reason rules graph --once"),
        "a\tancestor\tc\nb\tancestor\tc\n"
    );
    assert_eq!(directory.run_json("reason rules graph")["facts"][0], json!(["a", "ancestor", "c"]));
    let counts = json!({"counts": {"ancestor": 3, "parent/1": 1, "parent/2": 2}});
    assert_eq!(directory.run_json("reason rules graph --count"), counts);
    let proof = "ancestor(a, c)  % by ancestor(X, Z) :- ancestor(X, Y), parent(Y, Z).\n  \
        ancestor(a, b)  % given\n  parent(b, c)  % given\n";
    assert_eq!(directory.run_command("reason rules graph --why ancestor(a,c)"), proof);
    assert_eq!(
        directory.run_json("reason rules graph --why ancestor(a,c)")["steps"][0]["premises"],
        json!([1, 2])
    );
    assert!(
        expect_failure(directory.spawn_command("reason rules graph --why ancestor(c,a)"))
            .contains("does not follow")
    );
    assert!(
        expect_failure(directory.spawn_command("reason rules graph --why ancestor(a,C)"))
            .contains("needs quotes")
    );
}

#[test]
fn errors_show_the_source_position() {
    let get_error = |rules| {
        expect_failure(
            DatalogDirectory::new(rules, "").spawn_command("reason rules --max-rounds 20"),
        )
    };
    let expected = "error: rules:3:11: the variable `Y` is unsafe: it must occur in a positive atom \
        of the body, or be set by `=`\n  |     not q(Y).\n  |           ^\n";
    assert_eq!(get_error("q(a).\np(X) :- q(X),\n    not q(Y)."), expected);
    let cycle = get_error("n(a).\nwin(X) :- n(X), not lose(X).\nlose(X) :- win(X).");
    assert!(
        cycle.starts_with("error: rules:2:21:") && cycle.contains("win -> lose -> win"),
        "{cycle}"
    );
    assert!(get_error("n(0). n(X + 1) :- n(X).").contains("--max-rounds"));
}

#[test]
fn confidence_counts_distinct_conclusions() {
    let graph = "a\tp\tb\na\tp\tc\nb\tp\td\nc\tp\td\nd\tp\te\na\tq\td\nb\tq\ta\ne\tq\ta\nf\tq\ta\n";
    let rules = DatalogDirectory::new("q(X, Z) :- p(X, Y), p(Y, Z).", graph)
        .run_json("confidence rules graph");
    let expected = json!({"rules": [{
        "rule": "q(X, Z) :- p(X, Y), p(Y, Z).", "support": 1, "body_size": 3,
        "confidence": 1.0 / 3.0, "pca_confidence": 0.5, "head_coverage": 0.25,
    }]});
    assert_eq!(rules, expected);
}

#[test]
#[ignore = "needs RGR_DATA"]
fn confidence_matches_amie() {
    let read_data = |file| {
        fs::read_to_string(Path::new(&std::env::var("RGR_DATA").unwrap()).join(file)).unwrap()
    };
    let amie = read_data("rules/WN18RR.amie.txt");
    let actual = DatalogDirectory::new(&amie, &read_data("transductive/WN18RR/train.txt"))
        .run_json("confidence rules graph");
    let actual = actual["rules"].as_array().unwrap();
    assert_eq!(actual.len(), 23);
    for (line, rule) in amie.lines().filter(|line| line.contains("=>")).zip(actual) {
        let keys = ["head_coverage", "confidence", "pca_confidence", "support", "body_size"];
        for (key, metric) in keys.into_iter().zip(line.split('\t').skip(1)) {
            assert!(
                (rule[key].as_f64().unwrap() - metric.parse::<f64>().unwrap()).abs() < 1e-6,
                "{key} of {line}"
            );
        }
    }
}

#[test]
fn two_processes_partition_the_result_of_one() {
    let extra_rules = "leaf(X) :- parent(_, X), not ancestor(X, _). size(X, count(Y)) :- ancestor(X, Y).
        chord(X, Y, Z) :- ancestor(X, Y), ancestor(Y, Z), parent(X, Z). big(N * 1000000000000) :- size(_, N).
        cost(X, N * -0.25) :- size(X, N). total(sum(C)) :- cost(_, C).";
    let directory =
        DatalogDirectory::new(&format!("{ANCESTORS}{extra_rules}"), &generate_tree(600));
    let expected = directory.run_command("reason rules graph");
    for arguments in ["rules graph --threads 1", "rules graph --threads 2"] {
        let partitions = directory.spawn_pair([arguments; 2]).map(expect_success);
        assert_eq!(sort_lines(&partitions.concat()), sort_lines(&expected));
        assert!(partitions.iter().all(|partition| partition.len() > expected.len() / 3));
    }
    let counts = directory.run_command("reason rules graph --count");
    assert_eq!(directory.spawn_pair(["rules graph --count"; 2]).map(expect_success), [&*counts; 2]);
}

#[test]
fn without_hosts_the_processes_listen_on_loopback() {
    let directory = DatalogDirectory::new(ANCESTORS, &generate_tree(20));
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let message = expect_failure(
        directory.spawn_command(&format!("reason rules graph --processes 2 --port {port}")),
    );
    assert!(message.contains(&format!("cannot listen at 127.0.0.1:{port}")), "{message}");
}

#[test]
fn an_absent_or_different_peer_is_an_error() {
    let directory = DatalogDirectory::new(ANCESTORS, &generate_tree(20));
    for process in [0, 1] {
        let missing = &directory.write_hosts()[1 - process];
        let single_process = directory.spawn_command(&format!(
            "reason rules graph --hosts hosts --process {process} --peer-timeout 0 -o out"
        ));
        assert!(expect_failure(single_process).contains(&format!("at {missing} did not join")));
    }
    directory.write_file("other", &generate_tree(21));
    for other in ["rules other -o out", "rules graph --once -o out"] {
        let messages = directory.spawn_pair(["rules graph -o out", other]).map(expect_failure);
        assert!(messages.iter().all(|message| message.contains("another program, graph or mode")));
    }
    assert!(!directory.0.path().join("out").exists());
}

#[test]
fn a_lost_peer_ends_the_run_without_output() {
    let directory = DatalogDirectory::new("n(0). n(X + 1) :- n(X).", "");
    let [first, second] = directory.write_hosts();
    // The second process connects to the first through a relay, which detects the start of the run.
    let relay = TcpListener::bind("127.0.0.1:0").unwrap();
    directory.write_file("relayed", &format!("{}\n{second}", relay.local_addr().unwrap()));
    let survivor = directory.spawn_command("reason rules --hosts hosts --process 0 -o out");
    let mut killed = directory.spawn_command("reason rules --hosts relayed --process 1 -o out");
    let (inbound, _) = relay.accept().unwrap();
    let outbound =
        std::iter::repeat_with(|| TcpStream::connect(&first)).find_map(Result::ok).unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| std::io::copy(&mut &outbound, &mut &inbound));
        // An odd length truncates a message.
        std::io::copy(&mut (&inbound).take(5001), &mut &outbound).unwrap();
        killed.kill().unwrap();
        outbound.shutdown(Shutdown::Both).unwrap();
    });
    killed.wait().unwrap();
    assert!(expect_failure(survivor).contains(&format!("lost process 1 at {second}")));
    assert!(!directory.0.path().join("out").exists());
}

#[test]
fn a_limit_in_one_process_ends_both() {
    let directory = DatalogDirectory::new("n(0). n(X + 1) :- n(X).", "");
    let [limited, other] =
        directory.spawn_pair(["rules --max-facts 50", "rules"]).map(expect_failure);
    assert!(
        limited.contains("more than 50 facts") && other.contains("lost process 0"),
        "{limited}{other}"
    );
}

#[test]
fn a_value_that_only_one_process_can_encode_is_an_error() {
    let directory = DatalogDirectory::new("n(1). third(X / 3.0) :- n(X).", "");
    let messages = directory.spawn_pair(["rules"; 2]).map(expect_failure).concat();
    assert!(messages.contains("`0.333333333333333333` cannot be sent between"), "{messages}");
}

#[test]
fn pca_confidence_of_a_head_with_a_constant_is_based_on_its_variable() {
    let graph = "a\tr\tc\na\tr\td\na\tr\te\na\ts\tk\nb\ts\tk\ny\ts\tk\nz\ts\tk\n\
        a\tt\tk\nb\tt\tk\nc\tt\tk\nc\tu\ta\na\trdf:type\tA\nb\trdf:type\tB\n";
    let rules = "r(X, c) :- s(X, k). u(c, X) :- s(X, k). t(a, X) :- r(a, X). A(X) :- s(X, k).";
    let output = DatalogDirectory::new(rules, graph).run_json("confidence rules graph");
    let rules = output["rules"].as_array().unwrap().iter();
    assert_eq!(Vec::from_iter(rules.map(|rule| &rule["pca_confidence"])), [1.0, 1.0, 0.0, 0.5]);
}
