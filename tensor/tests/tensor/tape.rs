//! Compares the tape's gradients with their closed forms, on every device.

use ndarray::{Array2, arr2};
use rgr_tensor::testing::{assert_all_close, create_random_array, upload_array};
use rgr_tensor::{Activation, Device, SparseConstant, Tape, Workspace};

/// The loss is the sum of two sampled dot products between `relu(S · A · B)` and `C`.
fn gradients_match_reference(device: &Device) {
    let [a, b, c] =
        [(3, 4), (4, 5), (2, 5)].map(|(rows, columns)| create_random_array(rows, columns));
    let (mut tape, nodes) = Tape::new(vec![3, 4, 2]);
    let product = tape.add_matmul(nodes[0], nodes[1]);
    let sparse = SparseConstant::from_columns(device, [[0, 1], [1, 2]], 3).unwrap();
    let relu = Activation { ceiling: f32::INFINITY, dropout: 0.0, seed: 0 };
    let hidden = tape.add_spmm(vec![(sparse, product)], Some(relu));
    let dots = tape.add_sddmm(device, &[[(hidden, &[0, 1]), (nodes[2], &[0, 1])]]).unwrap();

    let parameters = [&a, &b, &c].map(|array| upload_array(device, array));
    let workspace = &mut Workspace::default();
    tape.run_forward(device, &parameters.each_ref(), workspace, 0).unwrap();
    *workspace.get_output(dots).1 = upload_array(device, &Array2::ones((2, 1)));
    tape.run_backward(device, &parameters.each_ref(), workspace).unwrap();
    let actual = [0, 1, 2].map(|index| device.download(workspace.get_gradient(index)).unwrap());

    let s = arr2(&[[1.0, 1.0, 0.0], [0.0, 1.0, 1.0]]);
    let hidden = s.dot(&a.dot(&b)).mapv(|value: f32| value.max(0.0));
    let product_gradient = s.t().dot(&(&c * hidden.mapv(|value| f32::from(value > 0.0))));
    assert_all_close(
        &actual,
        &[product_gradient.dot(&b.t()), a.t().dot(&product_gradient), hidden],
    );
}

test_on_every_device!(gradients_match_reference);
