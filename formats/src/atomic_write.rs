//! Replacing files atomically.

use std::fs::{self, File, Metadata};
use std::io::{self, BufWriter, Seek, Write};
use std::path::{Path, PathBuf};

/// The maximum length of a chain of symbolic links, as on Linux.
const MAX_LINK_COUNT: usize = 40;

/// Writes a file through `write`, so that `path` holds either its old content or all of the new.
/// The content is written to an unnamed file first, so an interrupt leaves no temporary file.
///
/// A symbolic link is followed. A device, a pipe, a path in `/dev/fd`, and a file that standard
/// output or standard error is redirected to are written to directly, and never truncated.
pub fn write_atomically<E: From<io::Error>>(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> Result<(), E>,
) -> Result<(), E> {
    let write_buffered = |file: &File| -> Result<(), E> {
        let mut buffered = BufWriter::with_capacity(1 << 16, file);
        write(&mut buffered)?;
        Ok(buffered.flush()?)
    };
    let existing = fs::metadata(path).ok();
    if let Some(metadata) = &existing {
        if let Some(stream) = find_standard_stream(metadata) {
            return write_buffered(&stream);
        } else if !metadata.is_file() || is_descriptor_path(path) {
            return write_buffered(&File::options().append(true).open(path)?);
        }
    }
    let target = resolve_links(path)?;
    let directory = target.parent().unwrap_or(&target);
    let content = tempfile::tempfile_in(directory)?;
    let permissions = existing.map(|metadata| metadata.permissions());
    write_buffered(&content)?;
    content.sync_all()?;
    let named = tempfile::Builder::new().make_in(directory, |name| link_file(&content, name))?;
    if let Some(permissions) = permissions {
        fs::set_permissions(named.path(), permissions)?;
    }
    named.persist(&target).map_err(|cause| cause.error)?;
    // Makes the rename durable. Some platforms and file systems cannot synchronise a directory.
    let _ = File::open(directory).and_then(|directory| directory.sync_all());
    Ok(())
}

/// Gives the unnamed file `content` the name `path`: by a hard link if possible, else by a copy.
fn link_file(mut content: &File, path: &Path) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    {
        use rustix::fs::{AtFlags, CWD, linkat};
        let source = format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(content));
        if linkat(CWD, source, CWD, path, AtFlags::SYMLINK_FOLLOW).is_ok() {
            return Ok(());
        }
    }
    content.rewind()?;
    let mut copy = File::create_new(path)?;
    let result = io::copy(&mut content, &mut copy).and_then(|_| copy.sync_all());
    result.inspect_err(|_| drop(fs::remove_file(path)))
}

/// Returns the absolute path that the symbolic links at `path` lead to, which need not exist.
fn resolve_links(path: &Path) -> io::Result<PathBuf> {
    let mut target = std::path::absolute(path)?;
    for _ in 0..MAX_LINK_COUNT {
        let Ok(link) = fs::read_link(&target) else { return Ok(target) };
        target = target.parent().unwrap_or(&target).join(link);
    }
    Err(io::Error::other(format!("more than {MAX_LINK_COUNT} levels of symbolic links")))
}

fn is_descriptor_path(path: &Path) -> bool {
    path.starts_with("/dev/fd") || path.starts_with("/proc")
}

/// Returns a duplicate of standard output or standard error, if it is the file of `metadata`.
#[cfg(unix)]
fn find_standard_stream(metadata: &Metadata) -> Option<File> {
    use std::os::{fd::AsFd, unix::fs::MetadataExt};
    let streams =
        [io::stdout().as_fd().try_clone_to_owned(), io::stderr().as_fd().try_clone_to_owned()];
    streams.into_iter().flatten().map(File::from).find(|stream| {
        stream.metadata().is_ok_and(|it| (it.dev(), it.ino()) == (metadata.dev(), metadata.ino()))
    })
}

#[cfg(not(unix))]
fn find_standard_stream(_: &Metadata) -> Option<File> {
    None
}
