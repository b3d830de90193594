//! `--device`.

use crate::directory::TestDirectory;

/// Returns the error of `--device cuda` when `variable` is set to `value`.
fn get_cuda_error(variable: &str, value: &str) -> String {
    let directory = TestDirectory::new();
    let mut command = directory.build_command("train g.tsv -o m.rgr --device cuda");
    let output = command.env(variable, value).output().unwrap();
    assert!(output.status.code() == Some(2) && !directory.get_path("m.rgr").exists());
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn without_a_gpu_the_cpu_trains_unless_cuda_is_requested() {
    assert!(get_cuda_error("CUDA_VISIBLE_DEVICES", "").starts_with("error: CUDA: "));
    let directory = TestDirectory::new();
    assert_eq!(directory.run_json("train g.tsv -o m.rgr --epochs 1")["device"], "cpu");
    assert!(directory.run_ok("train g.tsv -o m.rgr --epochs 1").contains("on the CPU"));
}

#[test]
#[ignore = "needs a GPU or its emulator"]
fn a_model_from_cuda_verifies_and_scores_like_one_from_the_cpu() {
    let directory = TestDirectory::new();
    directory.write_file("queried.tsv", "Porto\tin_country\tPortugal\nPorto\tin_country\tSpain\n");
    for preset in ["path", "paper"] {
        let [expected, actual] = ["cpu", "cuda"].map(|device| {
            let train =
                format!("train g.tsv -o m.rgr --epochs 10 --preset {preset} --device {device}");
            assert_eq!(directory.run_json(&train)["device"], device);
            assert_eq!(directory.run_json("verify m.rgr g.tsv")["sound"], true);
            let scored = directory.run_json("predict m.rgr g.tsv --facts queried.tsv");
            [0, 1].map(|index| scored["facts"][index]["score"].as_f64().unwrap())
        });
        let are_close =
            (0..2).all(|index| (actual[index] - expected[index]).abs() <= 0.01 * expected[index]);
        assert!(are_close && expected[0] > 0.0, "{preset}: {actual:?} is not {expected:?}");
    }
}

#[test]
#[ignore = "needs the emulator of a GPU"]
fn insufficient_cuda_memory_is_reported() {
    assert!(get_cuda_error("RGR_EMULATED_BYTES", "50000").contains("has too little memory"));
}
