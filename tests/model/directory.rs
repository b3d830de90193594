//! A temporary directory in which the `rgr` binary runs.

use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

pub const EUROPE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/europe.tsv");

/// A directory with the example graph as `g.tsv`, in which commands run.
pub struct TestDirectory(tempfile::TempDir);

impl TestDirectory {
    pub fn new() -> Self {
        let directory = Self(tempfile::tempdir().unwrap());
        std::fs::copy(EUROPE, directory.get_path("g.tsv")).unwrap();
        directory
    }

    /// Also trains a model, saved as `m.rgr`.
    pub fn with_model(preset: &str) -> Self {
        let directory = Self::new();
        directory.run_ok(&format!("train g.tsv -o m.rgr --preset {preset}"));
        directory
    }

    pub fn get_path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write_file(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.get_path(name), content).unwrap();
    }

    pub fn build_command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_rgr"));
        command.args(arguments.split(' ')).current_dir(&self.0);
        command
    }

    /// Asserts that the exit code is `code`, and returns standard output and standard error.
    #[track_caller]
    pub fn run_command(&self, arguments: &str, code: i32) -> (String, String) {
        let output = self.build_command(arguments).output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(output.status.code(), Some(code), "rgr {arguments}\n{stdout}{stderr}");
        (stdout, stderr)
    }

    #[track_caller]
    pub fn run_ok(&self, arguments: &str) -> String {
        self.run_command(arguments, 0).0
    }

    #[track_caller]
    pub fn run_json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.run_ok(&format!("{arguments} --json"))).unwrap()
    }

    #[track_caller]
    pub fn assert_rejected(&self, arguments: &str, cause: &str) {
        let stderr = self.run_command(arguments, 2).1;
        assert!(stderr.contains(cause), "rgr {arguments}: {stderr}");
    }
}
