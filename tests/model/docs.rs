//! Every command that the README and the guide show.
#![cfg(unix)]

use std::path::Path;
use std::process::Command;

use crate::directory::TestDirectory;

#[test]
fn the_commands_in_the_docs_run() {
    let (root, binary) =
        (Path::new(env!("CARGO_MANIFEST_DIR")), Path::new(env!("CARGO_BIN_EXE_rgr")));
    for page in ["README.md", "docs/guide.md"] {
        let directory = TestDirectory::new();
        std::os::unix::fs::symlink(root.join("examples"), directory.get_path("examples")).unwrap();
        let text = std::fs::read_to_string(root.join(page)).unwrap();
        let blocks: Vec<_> =
            text.split("```sh\n").skip(1).filter_map(|rest| rest.split("```").next()).collect();
        assert!(blocks.len() >= 2);
        // `cargo run` is redirected to the built binary, and other cargo commands are skipped.
        let prelude = "set -e; cargo() { if [ $1 = run ]; then while [ $1 != -- ]; do shift; done; shift; rgr \"$@\"; fi; }\n";
        let output = Command::new("sh")
            .args(["-c", &format!("{prelude}{}", blocks.concat())])
            .env(
                "PATH",
                format!(
                    "{}:{}",
                    binary.parent().unwrap().display(),
                    std::env::var("PATH").unwrap()
                ),
            )
            .current_dir(directory.get_path(""))
            .output()
            .unwrap();
        let printed = String::from_utf8_lossy(&output.stdout);
        assert!(
            output.status.success(),
            "{page}:\n{printed}{}",
            String::from_utf8_lossy(&output.stderr)
        );
        assert!(
            printed.contains("Sound:") && printed.contains("Wherever this body matches"),
            "{page}:\n{printed}"
        );
    }
}
