//! Invalid operands give an error before any kernel is launched.

use ndarray::Array2;
use rgr_tensor::testing::GPU;
use rgr_tensor::{
    Activation, Adam, CrossEntropy, CsrStructure, CudaCsrBuilder, Device, DeviceCsr, Entry,
    Epilogue, Factor, MatMul, Matrix, Parameter, Result, Sddmm, SddmmOperand, SparseConstant, Spmm,
    SpmmOperand, Tape, Workspace, WriteMode,
};

fn create_ones(device: &Device, shape: (usize, usize)) -> Matrix {
    device.upload(Array2::ones(shape).view()).unwrap()
}

/// A structure with one row and one entry.
fn create_csr(device: &Device, column: u32, slot: u32) -> DeviceCsr {
    device.upload_csr(CsrStructure::from_iter([[Entry { column, slot }]])).unwrap()
}

#[track_caller]
fn assert_error<T>(result: Result<T>, expected: &str) {
    assert_eq!(result.err().map(|error| error.to_string()).as_deref(), Some(expected));
}

fn spmm_rejects_out_of_range_indices(device: &Device) {
    let (source, values) = (&create_ones(device, (3, 2)), &create_ones(device, (4, 1)));
    let run_spmm = |column, slot, values| {
        let operands = [SpmmOperand { csr: &create_csr(device, column, slot), values, source }];
        device.run_operation(Spmm::new(&mut Matrix::default(), &operands))
    };
    run_spmm(2, 3, Some(values)).unwrap();
    run_spmm(2, 99, None).unwrap();
    assert_error(
        run_spmm(3, 0, None),
        "sparse product: source has shape (3, 2), expected at least (4, 2)",
    );
    assert!(run_spmm(u32::MAX, 0, None).is_err());
    assert_error(
        run_spmm(0, 4, Some(values)),
        "sparse product: index 4 is out of range for values, of length 4",
    );
    assert_error(
        run_spmm(0, 0, Some(&Matrix::default())),
        "sparse product: index 0 is out of range for values, of length 0",
    );
}

fn spmm_rejects_mismatched_shapes(device: &Device) {
    let (csr, output) = (&create_csr(device, 0, 0), &mut create_ones(device, (2, 2)));
    let (source, other) = (&create_ones(device, (3, 2)), &create_ones(device, (3, 5)));
    let operand = SpmmOperand { csr, values: None, source };
    assert_error(
        device.run_operation(Spmm::new(output, &[])),
        "sparse product: operands is empty, expected at least 1",
    );
    assert_error(
        device
            .run_operation(Spmm::new(output, &[operand, SpmmOperand { source: other, ..operand }])),
        "sparse product: source has shape (3, 5), expected (3, 2)",
    );
    let csr = &device.upload_csr(CsrStructure::default()).unwrap();
    assert_error(
        device.run_operation(Spmm::new(output, &[operand, SpmmOperand { csr, ..operand }])),
        "sparse product: the row count of csr is 0, expected 1",
    );
    assert_error(
        device.run_operation(Spmm { mode: WriteMode::Add, ..Spmm::new(output, &[operand]) }),
        "sparse product: output has shape (2, 2), expected (1, 2)",
    );
    let epilogue =
        Epilogue::Backpropagate(Activation { ceiling: 1.0, dropout: 0.0, seed: 0 }, other);
    assert_error(
        device.run_operation(Spmm { epilogue, ..Spmm::new(output, &[operand]) }),
        "sparse product: the epilogue's forward output has shape (3, 5), expected (1, 2)",
    );
}

fn sddmm_rejects_out_of_range_indices(device: &Device) {
    let (left, right) = (&create_ones(device, (3, 2)), &create_ones(device, (5, 2)));
    let output = &mut Matrix::default();
    let mut run_sddmm =
        |operands: &[SddmmOperand]| device.run_operation(Sddmm { output, operands });
    let valid = SddmmOperand { samples: &create_csr(device, 2, 4), left, right };
    run_sddmm(&[valid]).unwrap();
    assert_error(
        run_sddmm(&[SddmmOperand { samples: &create_csr(device, 3, 0), ..valid }]),
        "sampled dot products: left has shape (3, 2), expected at least (4, 2)",
    );
    assert_error(
        run_sddmm(&[SddmmOperand { samples: &create_csr(device, 0, 5), ..valid }]),
        "sampled dot products: right has shape (5, 2), expected at least (6, 2)",
    );
    assert_error(
        run_sddmm(&[SddmmOperand { right: &create_ones(device, (5, 1)), ..valid }]),
        "sampled dot products: right has shape (5, 1), expected (5, 2)",
    );
    let samples = &device.upload_csr(CsrStructure::from_iter([[]])).unwrap();
    assert_error(
        run_sddmm(&[valid, SddmmOperand { samples, ..valid }]),
        "sampled dot products: the sample count is 0, expected 1",
    );
}

fn dense_operations_reject_mismatched_shapes(device: &Device) {
    let (wide, tall) = (&create_ones(device, (2, 3)), &create_ones(device, (3, 2)));
    let (output, left) = (&mut Matrix::default(), Factor::Plain(wide));
    assert_error(
        device.run_operation(MatMul { output, mode: WriteMode::Replace, left, right: left }),
        "dense product: right has shape (2, 3), expected (3, 3)",
    );
    assert_error(
        device.run_operation(MatMul {
            output,
            mode: WriteMode::Add,
            left,
            right: Factor::Plain(tall),
        }),
        "dense product: output has shape (0, 0), expected (2, 2)",
    );
    assert_error(
        device.run_operation(CrossEntropy { gradient: output, scores: wide, signed_weights: tall }),
        "cross-entropy: signed_weights has shape (3, 2), expected (2, 3)",
    );
    let parameter = &mut Parameter::new(device, Array2::zeros((2, 3)).view(), [0.0, 1.0]).unwrap();
    let adam = Adam { learning_rate: 0.1, weight_decay: 0.0, step: 1 };
    assert_error(
        adam.update_parameter(device, parameter, tall),
        "Adam: gradient has shape (3, 2), expected (2, 3)",
    );
    parameter.floor = Some(create_ones(device, (1, 3)));
    assert_error(
        adam.update_parameter(device, parameter, wide),
        "Adam: floor has shape (1, 3), expected (2, 3)",
    );
}

fn row_copies_reject_out_of_range_rows(device: &Device) {
    let (output, source) = (&mut create_ones(device, (3, 2)), &create_ones(device, (2, 2)));
    device.overwrite_rows(output, 1, source).unwrap();
    assert_error(
        device.overwrite_rows(output, 2, source),
        "row copy: output has shape (3, 2), expected at least (4, 2)",
    );
    device.copy_rows(output, source, 1..2).unwrap();
    assert_error(
        device.copy_rows(output, source, 1..3),
        "row copy: source has shape (2, 2), expected at least (3, 2)",
    );
}

fn tape_rejects_out_of_range_indices(device: &Device) {
    let expected = "CSR construction: index 3 is out of range for the rows, of length 3";
    assert_error(SparseConstant::from_columns(device, [[3]], 3), expected);
    let (mut tape, nodes) = Tape::new(vec![3, 3]);
    assert_error(tape.add_sddmm(device, &[[(nodes[0], &[0]), (nodes[1], &[3])]]), expected);
    let result = tape.run_forward(device, &[], &mut Workspace::default(), 0);
    assert_error(result, "tape: the parameter count is 0, expected 2");
}

test_on_every_device!(
    spmm_rejects_out_of_range_indices,
    spmm_rejects_mismatched_shapes,
    sddmm_rejects_out_of_range_indices,
    dense_operations_reject_mismatched_shapes,
    row_copies_reject_out_of_range_rows,
    tape_rejects_out_of_range_indices
);

#[test]
#[ignore = "needs a GPU or its emulator"]
fn cuda_and_cpu_operands_do_not_mix() {
    for (device, other) in [(&Device::Cpu, &*GPU), (&*GPU, &Device::Cpu)] {
        for (csr_device, source_device, operand) in
            [(other, device, "csr"), (device, other, "source")]
        {
            let (csr, source) =
                (&create_csr(csr_device, 0, 0), &create_ones(source_device, (1, 1)));
            let operands = [SpmmOperand { csr, values: None, source }];
            let result = device.run_operation(Spmm::new(&mut Matrix::default(), &operands));
            assert_error(result, &format!("sparse product: {operand} is stored on another device"));
        }
        assert!(device.download(&create_ones(other, (1, 1))).is_err());
    }
}

#[test]
#[ignore = "needs a GPU or its emulator"]
fn cuda_builder_includes_offsets_in_the_bounds() {
    let Device::Cuda(gpu) = &*GPU else { unreachable!() };
    let structure = CsrStructure::from_iter([[Entry { column: 2, slot: 1 }]]);
    let mut builder = CudaCsrBuilder::default();
    builder.append_rows(&structure, Entry::default());
    builder.append_rows(&structure, Entry { column: 10, slot: 20 });
    let csr = builder.upload_csr(gpu).unwrap();
    assert_eq!((csr.row_count(), csr.column_bound(), csr.slot_bound()), (2, 13, 22));
}

#[test]
#[ignore = "needs a GPU or its emulator"]
fn cuda_copy_rejects_out_of_range_values() {
    let Device::Cuda(gpu) = &*GPU else { unreachable!() };
    let (output, source) = (&mut create_ones(&GPU, (2, 2)), &create_ones(&GPU, (3, 1)));
    gpu.copy_values(output, 1, source, 0..3).unwrap();
    assert_error(
        gpu.copy_values(output, 2, source, 0..3),
        "copy: index 4 is out of range for output, of length 4",
    );
    assert_error(
        gpu.copy_values(output, 0, source, 1..4),
        "copy: index 3 is out of range for source, of length 3",
    );
    assert!(gpu.copy_values(output, usize::MAX, source, 0..3).is_err());
}
