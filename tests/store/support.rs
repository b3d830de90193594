//! Runs `rgr watch` on a list of requests, and copies stores.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use flate2::read::GzDecoder;
use serde_json::Value;

use crate::directory::TestDirectory;

pub const PREFIXES: &str =
    "@prefix : <http://e/> . @prefix xsd: <http://www.w3.org/2001/XMLSchema#> .";

impl TestDirectory {
    /// Returns the first line of `rgr watch`, followed by the response to each request.
    #[track_caller]
    pub fn run_watch(&self, arguments: &str, requests: &[Value]) -> Vec<Value> {
        self.write_file("requests", String::from_iter(requests.iter().map(|it| format!("{it}\n"))));
        let mut command = self.build_command(&format!("watch {arguments} --threads 1"));
        let output =
            command.stdin(File::open(self.get_path("requests")).unwrap()).output().unwrap();
        assert!(
            output.status.success(),
            "{arguments}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        let responses = serde_json::Deserializer::from_slice(&output.stdout).into_iter();
        responses.collect::<Result<_, _>>().unwrap()
    }

    /// Returns the response of `rgr watch` to one request.
    #[track_caller]
    pub fn send_request(&self, arguments: &str, request: Value) -> Value {
        self.run_watch(arguments, &[request]).remove(1)
    }

    /// Returns the exported facts of the store `st`, with spaces for tabs.
    #[track_caller]
    pub fn export_facts(&self) -> Vec<String> {
        self.run_ok("export --store st").lines().map(|line| line.replace('\t', " ")).collect()
    }
}

pub fn get_fixture_path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/v1").join(name)
}

/// Unpacks a database of format 1 as the store `directory`.
pub fn unpack_store(fixture_name: &str, directory: &Path) {
    let _ = fs::remove_dir_all(directory);
    fs::create_dir(directory).unwrap();
    let mut decoder = GzDecoder::new(File::open(get_fixture_path(fixture_name)).unwrap());
    std::io::copy(&mut decoder, &mut File::create(directory.join("rgr.redb")).unwrap()).unwrap();
}

/// The name and the content of each file of a store, sorted by name.
pub type StoreFiles = Vec<(String, Vec<u8>)>;

pub fn read_files(directory: &Path) -> StoreFiles {
    let read_file = |entry: fs::DirEntry| {
        (entry.file_name().into_string().unwrap(), fs::read(entry.path()).unwrap())
    };
    let mut files = Vec::from_iter(directory.read_dir().unwrap().flatten().map(read_file));
    files.sort();
    files
}

/// Replaces `directory` by one with `files`.
pub fn write_files(directory: &Path, files: &StoreFiles) {
    let _ = fs::remove_dir_all(directory);
    fs::create_dir(directory).unwrap();
    files.iter().for_each(|(name, bytes)| fs::write(directory.join(name), bytes).unwrap());
}
