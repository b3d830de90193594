//! Each operation on a GPU against the CPU, and the validation of operands.

use ndarray::Array2;
use rgr_tensor::testing::{assert_module_compiles, create_random_array, upload_array};
use rgr_tensor::{Activation, CsrStructure, Device, DeviceError, Entry, Matrix, Operation};

use super::*;

fn download_all(device: &Device, matrices: &[Matrix]) -> Vec<Array2<f32>> {
    matrices.iter().map(|matrix| device.download(matrix).unwrap()).collect()
}

fn upload_random(device: &Device, (row_count, column_count): (usize, usize), scale: f32) -> Matrix {
    upload_array(device, &(scale * create_random_array(row_count, column_count)))
}

/// Creates 300 rows over 400 columns and 50 slots. Row 0 is a hub.
fn create_links() -> CsrStructure {
    let create_entry =
        |row, index| Entry { column: (row * 7 + index * 13) % 400, slot: (row + index) % 50 };
    let get_length = |row| if row == 0 { 390 } else { 1 + row % 5 };
    (0..300)
        .map(|row: u32| (0..get_length(row)).map(move |index| create_entry(row, index)))
        .collect()
}

/// Creates clauses of one to three literals over 9 predicates.
fn create_literals(clause_count: u32) -> CsrStructure {
    let create_entry =
        |clause, index| Entry { column: (clause + 4 * index) % 9, slot: (clause + index) % 2 };
    let rows = (0..clause_count)
        .map(|clause| (0..1 + clause % 3).map(move |index| create_entry(clause, index)));
    rows.collect()
}

fn run_row_operations(device: &Device) -> Vec<Array2<f32>> {
    let mut outputs = <[Matrix; 5]>::default();
    let [pasted, copied, sums, activated, gradient] = &mut outputs;
    let [source, factors, bias] =
        &[(5000, 7), (30, 7), (1, 7)].map(|shape| upload_random(device, shape, 1.0));
    device.copy_rows(copied, source, 10..40).unwrap();
    device.run_operation(Multiply { output: copied, factors }).unwrap();
    device.fill_matrix(pasted, (40, 7), 2.5).unwrap();
    device.overwrite_rows(pasted, 3, copied).unwrap();
    device.run_operation(SumColumns { output: sums, input: source }).unwrap();
    let activation = Activation { ceiling: f32::INFINITY, dropout: 0.3, seed: 11 };
    device.copy_rows(activated, source, 0..5000).unwrap();
    device
        .run_operation(Activate {
            output: activated,
            bias: Some(bias),
            activation: Some(activation),
        })
        .unwrap();
    device.fill_matrix(gradient, (5000, 7), 1.0).unwrap();
    device.run_operation(ActivateBackward { gradient, activation, output: activated }).unwrap();
    download_all(device, &outputs)
}

fn run_losses(device: &Device) -> Vec<Array2<f32>> {
    let preactivations = &upload_random(device, (700, 6), 5.0);
    let targets = Array2::from_shape_fn((700, 6), |(row, class)| f32::from(row % 6 == class));
    let targets = &upload_array(device, &targets);
    let kinds = [LossKind::SingleLabel(0.0), LossKind::SingleLabel(0.7), LossKind::MultiLabel];
    let results = kinds.map(|kind| {
        let gradient = &mut Matrix::default();
        let loss = device.run_operation(Loss { gradient, kind, preactivations, targets }).unwrap();
        [Array2::from_elem((1, 1), loss as f32), device.download(gradient).unwrap()]
    });
    results.concat()
}

fn run_boosts(device: &Device) -> Vec<Array2<f32>> {
    let mut results = Vec::new();
    for (clause_count, group_count) in [(5, 1), (5, 2), (21, 2), (21, 3)] {
        let literals = &device.upload_csr(create_literals(clause_count)).unwrap();
        let width = pad_clause_count(clause_count as usize);
        let [preactivations, scales, weights, second, third, output_gradient] =
            &[(300, 9), (300, 1), (1, width), (400, width), (50, width), (301, 9)]
                .map(|shape| upload_random(device, shape, 3.0));
        let mut outputs = <[Matrix; 6]>::default();
        let [log_sums, output, input_gradient, sum_gradient, weight_gradient, gradient] =
            &mut outputs;
        device.run_operation(LogSumExp { output: log_sums, literals, preactivations }).unwrap();
        let group = LiteralGroup {
            literals,
            preactivations,
            log_sums,
            first_row: 0,
            scales: Some(scales),
            weights,
        };
        let [by_column, by_slot] =
            [second, third].map(|log_sums| OtherGroup { log_sums, gradient: Some(log_sums) });
        let (csr, sums) = (&device.upload_csr(create_links()).unwrap(), &mut Matrix::default());
        let groundings =
            Groundings { csr, by_column, by_slot: (group_count == 3).then_some(by_slot) };
        for matrix in [&mut *output, input_gradient, gradient] {
            device.fill_matrix(matrix, (300, 9), 0.5).unwrap();
        }
        let boost =
            Boost { output, sums, group, groundings: (group_count > 1).then_some(groundings) };
        device.run_operation(boost).unwrap();
        let backward = BoostBackward {
            input_gradient,
            sum_gradient,
            weight_gradient,
            group,
            sums,
            output_gradient,
        };
        device.run_operation(backward).unwrap();
        device.run_operation(CrossGroupBackward { gradient, group, groundings }).unwrap();
        results.extend(download_all(device, &outputs));
    }
    results
}

fn run_attention(device: &Device) -> Vec<Array2<f32>> {
    let [values, scores, output_gradient] =
        &[(400, 18), (400, 6), (300, 18)].map(|shape| upload_random(device, shape, 1.0));
    let [csr, transposed] = &[create_links(), create_links().to_transposed(400).unwrap()]
        .map(|rows| device.upload_csr(rows).unwrap());
    let inputs = AttentionInputs { csr, first_row: 0, values, scores };
    let mut outputs = <[Matrix; 5]>::default();
    let [shifted, output, normalisers, value_gradient, score_gradient] = &mut outputs;
    let shifted_inputs = AttentionInputs { first_row: 100, ..inputs };
    device
        .run_operation(Attention { output: shifted, normalisers, inputs: shifted_inputs })
        .unwrap();
    device.run_operation(Attention { output, normalisers, inputs }).unwrap();
    let operands = BackwardOperands { inputs, transposed, normalisers, output_gradient };
    let backward = AttentionBackward { value_gradient, score_gradient, operands };
    device.run_operation(backward).unwrap();
    download_all(device, &outputs)
}

rgr_tensor::test_cuda_matches_cpu!(run_row_operations, run_losses, run_boosts, run_attention);

#[test]
#[ignore = "needs NVRTC"]
fn cuda_module_compiles() {
    assert_module_compiles(&KERNELS);
}

#[track_caller]
fn assert_rejected(device: &Device, operation: impl Operation, operand: &str) {
    let message = device.run_operation(operation).err().as_ref().map(DeviceError::to_string);
    assert!(message.as_ref().is_some_and(|text| text.contains(operand)), "{message:?}");
}

fn check_invalid_operands(device: &Device) {
    let create_matrix = |shape| upload_random(device, shape, 1.0);
    let [values, scores, log_sums, weights, short, narrow, sums] =
        &[(400, 9), (400, 6), (400, 8), (1, 8), (49, 8), (400, 8), (300, 16)].map(create_matrix);
    let [csr, literals] =
        &[create_links(), create_literals(5)].map(|rows| device.upload_csr(rows).unwrap());
    let [output, first, second] = &mut [(300, 9); 3].map(create_matrix);

    assert_rejected(device, Multiply { output, factors: values }, "factors");
    assert_rejected(device, Activate { output, bias: Some(weights), activation: None }, "bias");
    assert_rejected(
        device,
        Project { output: first, csr, values: weights, source: values },
        "values",
    );
    assert_rejected(device, Project { output: first, csr, values, source: short }, "source");
    let kind = LossKind::MultiLabel;
    assert_rejected(
        device,
        Loss { gradient: first, kind, preactivations: short, targets: narrow },
        "preactivations",
    );
    assert_rejected(
        device,
        LogSumExp { output: first, literals, preactivations: narrow },
        "predicates",
    );

    let group = LiteralGroup {
        literals,
        preactivations: values,
        log_sums,
        first_row: 0,
        scales: None,
        weights,
    };
    let groundings = Groundings { csr, by_column: OtherGroup::new(log_sums), by_slot: None };
    for (group, groundings, operand) in [
        (LiteralGroup { first_row: 101, ..group }, groundings, "preactivations"),
        (LiteralGroup { log_sums: short, ..group }, groundings, "log_sums"),
        (LiteralGroup { scales: Some(weights), ..group }, groundings, "scales"),
        (LiteralGroup { weights: short, ..group }, groundings, "weights"),
        (group, Groundings { csr: literals, ..groundings }, "groundings"),
        (group, Groundings { by_column: OtherGroup::new(short), ..groundings }, "another group"),
        (
            group,
            Groundings { by_slot: Some(OtherGroup::new(short)), ..groundings },
            "another group",
        ),
    ] {
        assert_rejected(
            device,
            Boost { output, sums: first, group, groundings: Some(groundings) },
            operand,
        );
        assert_rejected(
            device,
            CrossGroupBackward { gradient: output, group, groundings },
            operand,
        );
    }
    let backward = BoostBackward {
        input_gradient: output,
        sum_gradient: first,
        weight_gradient: second,
        group,
        sums,
        output_gradient: short,
    };
    assert_rejected(device, backward, "output_gradient");

    let inputs = AttentionInputs { csr, first_row: 0, values, scores };
    for (inputs, operand) in [
        (AttentionInputs { first_row: 101, ..inputs }, "values"),
        (AttentionInputs { scores: short, ..inputs }, "scores"),
        (AttentionInputs { values: narrow, ..inputs }, "the width of values"),
    ] {
        assert_rejected(device, Attention { output: first, normalisers: second, inputs }, operand);
    }
    let operands =
        BackwardOperands { inputs, transposed: csr, normalisers: scores, output_gradient: values };
    let backward = AttentionBackward { value_gradient: first, score_gradient: second, operands };
    assert_rejected(device, backward, "transposed");
}

#[test]
fn invalid_operands_are_rejected() {
    check_invalid_operands(&Device::Cpu);
}

#[test]
#[ignore = "needs a GPU or its emulator"]
fn invalid_operands_are_rejected_on_cuda() {
    check_invalid_operands(&rgr_tensor::testing::GPU);
}
