//! Compares each operation with plain dense arithmetic, on every device.

use ndarray::{Array2, Axis, arr2};
use rgr_tensor::testing::{create_random_array, upload_array};
use rgr_tensor::{
    Activation, Adam, CrossEntropy, CsrStructure, Device, Entry, Epilogue, Factor, MatMul, Matrix,
    Parameter, Sddmm, SddmmOperand, SoftBounds, Spmm, SpmmOperand, WriteMode,
};

#[track_caller]
fn assert_close(device: &Device, actual: &Matrix, expected: Array2<f32>) {
    let actual = device.download(actual).unwrap();
    assert_eq!(actual.dim(), expected.dim());
    for (actual, expected) in actual.iter().zip(&expected) {
        let tolerance = 1e-4 * expected.abs().max(1.0);
        assert!((actual - expected).abs() <= tolerance, "{actual}, expected {expected}");
    }
}

fn create_factor(matrix: &Matrix, is_transposed: bool) -> Factor<'_> {
    if is_transposed { Factor::Transposed(matrix) } else { Factor::Plain(matrix) }
}

fn matmul_matches_reference(device: &Device) {
    let output = &mut Matrix::default();
    for (row_count, inner_size) in [(33, 70), (33, 0), (0, 70)] {
        let (left, right) =
            (create_random_array(row_count, inner_size), create_random_array(inner_size, 21));
        for transposes in [[false, false], [false, true], [true, false], [true, true]] {
            let stored =
                [(&left, transposes[0]), (&right, transposes[1])].map(|(array, is_transposed)| {
                    device.upload(if is_transposed { array.t() } else { array.view() }).unwrap()
                });
            for mode in [WriteMode::Replace, WriteMode::Add] {
                let [left, right] =
                    [0, 1].map(|side| create_factor(&stored[side], transposes[side]));
                device.run_operation(MatMul { output, mode, left, right }).unwrap();
            }
            let compute_cell = |(row, column)| 2.0 * (&left.row(row) * &right.column(column)).sum();
            assert_close(device, output, Array2::from_shape_fn((row_count, 21), compute_cell));
        }
    }
}

fn spmm_matches_reference(device: &Device) {
    for (width, repeat_count) in [(37, 1), (6, 1), (48, 5)] {
        check_spmm(device, width, repeat_count);
    }
}

/// Sums an operand with values and one without, `repeat_count` times. Some rows are very long.
fn check_spmm(device: &Device, width: usize, repeat_count: usize) {
    let (values, source) = (create_random_array(5, 1), create_random_array(40, width));
    let create_row = |row: u32| {
        (0..if row % 100 == 9 { 3 * row } else { row % 7 })
            .map(move |index| Entry { column: (row * 3 + index * 11) % 40, slot: index % 5 })
    };
    let structure: CsrStructure = (0..300).map(create_row).collect();
    let mut dense = Array2::<f32>::zeros((300, 40));
    for (row, entries) in structure.iter().enumerate() {
        for entry in entries {
            dense[(row, entry.column as usize)] += 1.0 + values[(entry.slot as usize, 0)];
        }
    }
    let sums = dense.dot(&source) * repeat_count as f32;

    let csr = &device.upload_csr(structure).unwrap();
    let (values, source) = (upload_array(device, &values), &upload_array(device, &source));
    let operands = [None, Some(&values)]
        .map(|values| SpmmOperand { csr, values, source })
        .repeat(repeat_count);
    let run_spmm = |epilogue| {
        let mut output = Matrix::default();
        device.run_operation(Spmm { epilogue, ..Spmm::new(&mut output, &operands) }).unwrap();
        output
    };
    assert_close(device, &run_spmm(Epilogue::Identity), sums.clone());
    let clip = Activation { ceiling: 1.0, dropout: 0.0, seed: 7 };
    let clipped = run_spmm(Epilogue::Activate(clip));
    assert_close(device, &clipped, sums.mapv(|sum| sum.clamp(0.0, 1.0)));
    let masked = sums.mapv(|sum| if (0.0..1.0).contains(&sum) { sum } else { 0.0 });
    assert_close(device, &run_spmm(Epilogue::Backpropagate(clip, &clipped)), masked);

    let dropped = run_spmm(Epilogue::Activate(Activation { dropout: 0.25, ..clip }));
    let dropped = device.download(&dropped).unwrap();
    let saturated: Vec<_> = dropped
        .iter()
        .zip(&sums)
        .filter(|(_, sum)| **sum > 1.01)
        .map(|(value, _)| *value)
        .collect();
    assert!(saturated.iter().all(|&value| value == 0.0 || (value - 4.0 / 3.0).abs() < 1e-6));
    assert!((saturated.iter().sum::<f32>() / saturated.len() as f32 - 1.0).abs() < 0.05);
}

fn sddmm_matches_reference(device: &Device) {
    let (left, right) = (create_random_array(30, 35), create_random_array(9, 35));
    let samples = (0..600).map(|sample| [Entry { column: sample % 30, slot: sample % 9 }]);
    let operand = SddmmOperand {
        samples: &device.upload_csr(samples.collect()).unwrap(),
        left: &upload_array(device, &left),
        right: &upload_array(device, &right),
    };
    let output = &mut Matrix::default();
    device.run_operation(Sddmm { output, operands: &[operand; 9] }).unwrap();
    let product = 9.0 * left.dot(&right.t());
    let expected =
        Array2::from_shape_fn((600, 1), |(sample, _)| product[(sample % 30, sample % 9)]);
    assert_close(device, output, expected);
}

fn cross_entropy_matches_reference(device: &Device) {
    let scores = &device.upload_column(&[0.25, 0.25, 1.5, 0.0]).unwrap();
    let signed_weights = &device.upload_column(&[2.0, -1.0, 1.0, 1.0]).unwrap();
    let gradient = &mut Matrix::default();
    let loss = device.run_operation(CrossEntropy { gradient, scores, signed_weights }).unwrap();
    assert!((loss - (-2.0 * 0.25f64.ln() - 0.75f64.ln() + 1.0 - 0.05f64.ln())).abs() < 1e-5);
    assert_close(device, gradient, arr2(&[[-8.0], [4.0 / 3.0], [0.0], [-20.0]]));
}

fn adam_matches_reference(device: &Device) {
    let (initial, gradients) = (create_random_array(1, 5000), create_random_array(3, 5000));
    let mut parameter = Parameter::new(device, initial.view(), [-0.9, 0.9]).unwrap();
    let [floor, lower, upper] = [-1.0, 0.5, 1.5].map(|shift| 0.5 * (shift - &initial));
    parameter.floor = Some(upload_array(device, &floor));
    parameter.bounds = Some(SoftBounds {
        lower: upload_array(device, &lower),
        upper: upload_array(device, &upper),
        penalty: 3.0,
    });
    let (mut expected, mut mean, mut square) = (initial.clone(), 0.0 * &initial, 0.0 * &initial);
    for (gradient, step) in gradients.axis_chunks_iter(Axis(0), 1).zip(1..) {
        Adam { learning_rate: 0.1, weight_decay: 0.01, step }
            .update_parameter(device, &mut parameter, &device.upload(gradient).unwrap())
            .unwrap();
        let excess = (&expected - &upper).clamp(0.0, 9.0) - (&lower - &expected).clamp(0.0, 9.0);
        let gradient = &gradient + 0.01 * &expected + 6.0 * excess;
        (mean, square) = (0.9 * mean + 0.1 * &gradient, 0.999 * square + 0.001 * gradient.pow2());
        let [first, second] = [0.9f32, 0.999].map(|beta| 1.0 - beta.powi(step as i32));
        expected = (expected - 0.1 * (&mean / first) / ((&square / second).sqrt() + 1e-8))
            .clamp(-0.9, 0.9);
        expected.zip_mut_with(&floor, |weight, floor| *weight = weight.max(*floor));
    }
    assert_close(device, &parameter.weights, expected);
}

test_on_every_device!(
    matmul_matches_reference,
    spmm_matches_reference,
    sddmm_matches_reference,
    cross_entropy_matches_reference,
    adam_matches_reference
);

#[test]
#[ignore = "needs a GPU or its emulator"]
fn cuda_column_sums_match_reference() {
    let device = &*rgr_tensor::testing::GPU;
    let Device::Cuda(gpu) = device else { unreachable!() };
    let (input, output) = (create_random_array(5000, 7), &mut Matrix::default());
    gpu.sum_columns(output, &upload_array(device, &input)).unwrap();
    assert_close(device, output, input.sum_axis(Axis(0)).insert_axis(Axis(0)));
}
