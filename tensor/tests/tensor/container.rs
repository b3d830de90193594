//! The byte layout of a model file, and the errors for invalid ones.

use rgr_tensor::container::{ContainerError, ModelKind, read_model, read_payload, write_model};

/// Format version 2, kind 2, with the payload `7_u8`.
const FILE: &[u8] = b"\x89RGR\r\n\x1a\n\x02\0\0\0\x02\0\0\0\x01\0\0\0\0\0\0\0\x2e\x7a\x66\x4c\x07";

fn read_bytes(bytes: &[u8]) -> Result<u8, ContainerError> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    read_model(file.path(), ModelKind::Kenn)
}

#[test]
fn version_2_round_trips() {
    let mut bytes = Vec::new();
    write_model(&mut bytes, ModelKind::Kenn, &7_u8).unwrap();
    assert_eq!(bytes, FILE);
    assert_eq!(read_bytes(FILE).unwrap(), 7);
}

#[test]
fn version_1_is_read_with_its_version() {
    let (file, mut bytes) = (tempfile::NamedTempFile::new().unwrap(), FILE.to_vec());
    bytes[8] = 1;
    std::fs::write(&file, bytes).unwrap();
    let payload = read_payload(file.path(), ModelKind::Kenn).unwrap();
    assert_eq!((payload.version, payload.decode_model::<u8>().unwrap()), (1, 7));
}

#[test]
fn each_invalid_field_has_its_own_error() {
    let read_modified = |index: usize, value| {
        let mut bytes = FILE.to_vec();
        bytes[index] = value;
        read_bytes(&bytes).unwrap_err()
    };
    assert!(matches!(read_modified(0, 0), ContainerError::NotAModelFile));
    assert!(matches!(read_modified(8, 0), ContainerError::ZeroVersion));
    assert!(matches!(read_modified(8, 3), ContainerError::NewerVersion(3)));
    assert!(matches!(read_modified(12, 1), ContainerError::WrongKind { actual: 1, expected: 2 }));
    assert!(matches!(read_modified(16, 2), ContainerError::Truncated));
    assert!(matches!(read_modified(28, 8), ContainerError::ChecksumMismatch { .. }));
}
