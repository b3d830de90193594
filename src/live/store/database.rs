//! A transactional map of records on redb, which detects corruption.
//!
//! Opening verifies redb's checksum of every page. A page that is corrupted while the database is
//! open can be copied under a new page checksum, so the records have a checksum of their own: the
//! sum of their CRCs, which a commit updates in time proportional to its edits.

use std::fs::File;
use std::io::ErrorKind;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use redb::{
    ConcurrencyMode, DatabaseError, ReadTransaction, ReadableDatabase, ReadableTable, Table,
    TableDefinition, TableError,
};

use super::commit_marker::{MARKER_FILE_NAME, read_marker, sync_directory, write_marker};
use super::error::{FORMAT_VERSION, StoreErrorKind};

const FILE_NAME: &str = "rgr.redb";
const CACHE_BYTES: usize = 16 << 20;

/// `version`, which all formats have here, and the fields of [`Header`].
pub(super) const NUMBERS: TableDefinition<&str, u64> = TableDefinition::new("numbers");
const RECORDS: TableDefinition<&str, &[u8]> = TableDefinition::new("records");

#[derive(Clone, Copy, Default)]
struct Header {
    /// The format version, or 0 before the first commit.
    version: u64,
    commit_number: u64,
    checksum: u64,
}

fn hash_record(key: &str, value: &[u8]) -> u64 {
    let mut hasher = crc32fast::Hasher::new();
    [key.as_bytes(), &[0xff], value].iter().for_each(|part| hasher.update(part));
    hasher.finalize().into()
}

/// Runs `access`. redb can panic on a page that was corrupted after it was verified.
fn catch_corruption<T>(
    access: impl FnOnce() -> Result<T, StoreErrorKind>,
) -> Result<T, StoreErrorKind> {
    let result = catch_unwind(AssertUnwindSafe(access));
    result.unwrap_or_else(|_| Err(StoreErrorKind::from_invalid_part(FILE_NAME, "invalid page")))
}

fn create_builder() -> redb::Builder {
    let mut builder = redb::Builder::new();
    builder.set_cache_size(CACHE_BYTES).set_check_integrity_on_open(true);
    if cfg!(any(target_os = "linux", target_vendor = "apple", windows)) {
        builder.set_concurrency_mode(ConcurrencyMode::SingleWriter);
    }
    builder
}

/// Returns whether the database file exists. It must if a commit was acknowledged.
fn check_existence(directory: &Path, acknowledged: u64) -> Result<bool, StoreErrorKind> {
    match directory.join(FILE_NAME).try_exists()? {
        false if acknowledged > 0 => {
            Err(StoreErrorKind::Corrupt(format!("{FILE_NAME} is missing")))
        }
        exists => Ok(exists),
    }
}

/// Creates the file under a temporary name, since a partially initialised one would never open.
fn create_file(directory: &Path) -> Result<(), StoreErrorKind> {
    std::fs::create_dir_all(directory)?;
    let temporary_file =
        tempfile::Builder::new().make_in(directory, |path| File::create_new(path))?;
    drop(redb::Database::create(temporary_file.path())?);
    match temporary_file.persist_noclobber(directory.join(FILE_NAME)) {
        Err(failure) if failure.error.kind() != ErrorKind::AlreadyExists => {
            Err(failure.error.into())
        }
        _ => {
            sync_directory(directory)?;
            Ok(directory.canonicalize()?.parent().map_or(Ok(()), sync_directory).or_else(
                |error| {
                    // A parent directory can be searchable without being readable.
                    if error.kind() == ErrorKind::PermissionDenied { Ok(()) } else { Err(error) }
                },
            )?)
        }
    }
}

/// The last commit of a database.
pub(super) struct Snapshot {
    pub transaction: ReadTransaction,
    header: Header,
}

impl Snapshot {
    /// Fails if the last commit of `database` precedes the commit `acknowledged`.
    fn new(database: &impl ReadableDatabase, acknowledged: u64) -> Result<Self, StoreErrorKind> {
        let transaction = database.begin_read()?;
        let header = match transaction.open_table(NUMBERS) {
            Err(TableError::TableDoesNotExist(_)) => Header::default(),
            table => {
                let table = table?;
                let read_number = |key| table.get(key).map(|it| it.map_or(0, |it| it.value()));
                let (version, commit_number) = (read_number("version")?, read_number("commit")?);
                if !(1..=FORMAT_VERSION).contains(&version) {
                    return Err(StoreErrorKind::UnsupportedVersion(version));
                }
                Header { version, commit_number, checksum: read_number("checksum")? }
            }
        };
        if header.commit_number < acknowledged {
            return Err(StoreErrorKind::Corrupt(format!(
                "{FILE_NAME} ends at commit {}, but {MARKER_FILE_NAME} records commit {acknowledged}",
                header.commit_number
            )));
        }
        Ok(Self { transaction, header })
    }

    /// The format version, or 0 before the first commit.
    pub fn get_version(&self) -> u64 {
        self.header.version
    }

    /// Calls `visit` with each record in key order, and then verifies their checksum.
    pub fn visit_records(
        &self,
        mut visit: impl FnMut(&str, &[u8]) -> Result<(), StoreErrorKind>,
    ) -> Result<(), StoreErrorKind> {
        let (mut actual, expected) = (0u64, self.header.checksum);
        for entry in self.transaction.open_table(RECORDS)?.iter()? {
            let (key, value) = entry?;
            actual = actual.wrapping_add(hash_record(key.value(), value.value()));
            visit(key.value(), value.value())?;
        }
        if actual != expected {
            let cause = format!("its records have the checksum {actual:x}, expected {expected:x}");
            return Err(StoreErrorKind::Corrupt(cause));
        }
        Ok(())
    }
}

/// Passes the last commit of the store in `directory` to `read`. A writer may have it open.
pub(super) fn read_snapshot<T>(
    directory: &Path,
    read: impl FnOnce(&Snapshot) -> Result<T, StoreErrorKind>,
) -> Result<T, StoreErrorKind> {
    let acknowledged = read_marker(directory)?;
    if !check_existence(directory, acknowledged)? {
        return Err(StoreErrorKind::NotFound);
    }
    let path = directory.join(FILE_NAME);
    catch_corruption(|| match create_builder().open_read_only(&path) {
        // The last writer crashed, and only a writer can recover the file.
        Err(DatabaseError::RepairAborted) => {
            let database = create_builder().open(&path)?;
            read(&Snapshot::new(&database, acknowledged)?)
        }
        database => {
            let database = database?;
            read(&Snapshot::new(&database, acknowledged)?)
        }
    })
}

/// The records within a write transaction.
pub(super) struct Records<'a> {
    table: Table<'a, &'static str, &'static [u8]>,
    checksum: u64,
}

impl Records<'_> {
    pub fn read_value(&self, key: &str) -> Result<Option<Vec<u8>>, StoreErrorKind> {
        Ok(self.table.get(key)?.map(|value| value.value().to_vec()))
    }

    pub fn write_value(&mut self, key: &str, value: &[u8]) -> Result<(), StoreErrorKind> {
        let old_hash =
            self.table.insert(key, value)?.map_or(0, |old| hash_record(key, old.value()));
        self.checksum = self.checksum.wrapping_sub(old_hash).wrapping_add(hash_record(key, value));
        Ok(())
    }

    pub fn delete_value(&mut self, key: &str) -> Result<(), StoreErrorKind> {
        let old_hash = self.table.remove(key)?.map_or(0, |old| hash_record(key, old.value()));
        self.checksum = self.checksum.wrapping_sub(old_hash);
        Ok(())
    }
}

/// A database that is open for writing.
pub(super) struct Database {
    database: redb::Database,
    pub directory: PathBuf,
    header: Header,
}

impl Database {
    /// Opens or creates the database in `directory`, and passes its last commit to `read`.
    pub fn open_directory<T>(
        directory: &Path,
        read: impl FnOnce(&Snapshot) -> Result<T, StoreErrorKind>,
    ) -> Result<(Self, T), StoreErrorKind> {
        let acknowledged = read_marker(directory)?;
        if !check_existence(directory, acknowledged)? {
            create_file(directory)?;
        }
        catch_corruption(|| {
            let database = create_builder().open(directory.join(FILE_NAME))?;
            let snapshot = Snapshot::new(&database, acknowledged)?;
            let (contents, header) = (read(&snapshot)?, snapshot.header);
            Ok((Self { database, directory: std::path::absolute(directory)?, header }, contents))
        })
    }

    pub fn get_next_commit_number(&self) -> u64 {
        self.header.commit_number + 1
    }

    /// Applies the edits of `write` atomically and durably. The first commit to a database of an
    /// earlier format also deletes its tables, so `write` must then write all records.
    pub fn commit_records(
        &mut self,
        write: impl FnOnce(&mut Records) -> Result<(), StoreErrorKind>,
    ) -> Result<(), StoreErrorKind> {
        self.header = catch_corruption(|| {
            let transaction = self.database.begin_write()?;
            if self.header.version < FORMAT_VERSION {
                for table in Vec::from_iter(transaction.list_tables()?) {
                    transaction.delete_table(table)?;
                }
            }
            let table = transaction.open_table(RECORDS)?;
            let mut records = Records { table, checksum: self.header.checksum };
            write(&mut records)?;
            let (commit_number, checksum) = (self.get_next_commit_number(), records.checksum);
            let mut numbers = transaction.open_table(NUMBERS)?;
            numbers.insert("version", FORMAT_VERSION)?;
            numbers.insert("commit", commit_number)?;
            numbers.insert("checksum", checksum)?;
            drop((records, numbers));
            transaction.commit()?;
            Ok(Header { version: FORMAT_VERSION, commit_number, checksum })
        })?;
        Ok(write_marker(&self.directory, self.header.commit_number)?)
    }
}
