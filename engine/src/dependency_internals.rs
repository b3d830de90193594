//! All code that depends on differential's storage fields or on timely's wire header. Review it
//! when either dependency is upgraded.

use std::io::{self, Read};
use std::sync::Arc;

use differential_dataflow::operators::arrange::TraceAgent;
use differential_dataflow::trace::implementations::Vector;
use differential_dataflow::trace::implementations::ord_neu::OrdKeyBatch;
use differential_dataflow::trace::implementations::spine_fueled::{Merger, Spine, SpineBatch};
use differential_dataflow::trace::{Description, Span, TraceReader};
use timely::progress::frontier::AntichainRef;

use crate::mode::Multiplicity;
use crate::row::Row;
use crate::time::Time;

/// Timely's header is six big-endian words. One with a payload length of 0 ends the stream.
pub const END_OF_STREAM: [[u8; 8]; 6] = [[0; 8]; 6];
const PAYLOAD_LENGTH_INDEX: usize = 4;

/// Appends one timely message, with its header, to `message`. Returns whether it ends the stream.
pub fn read_message(reader: &mut impl Read, message: &mut Vec<u8>) -> io::Result<bool> {
    let mut header = END_OF_STREAM;
    reader.read_exact(header.as_flattened_mut())?;
    let length = u64::from_be_bytes(header[PAYLOAD_LENGTH_INDEX]);
    message.extend(header.as_flattened());
    if reader.take(length).read_to_end(message)? as u64 != length {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok(length == 0)
}

pub type Trace<R> = TraceAgent<Spine<IndexBatch<R>>>;

/// The non-empty batches of `trace`.
pub fn collect_batches<R: Row>(trace: &Trace<R>) -> Vec<IndexBatch<R>> {
    let mut batches = Vec::new();
    trace.map_spans(|span| batches.extend(span.inner.clone()));
    batches
}

/// The time bounds of a span of an arrangement.
pub fn into_description<B>(span: Span<Time, B>) -> Description<Time> {
    span.desc
}

type StoredBatch<R> = OrdKeyBatch<Vector<((R, ()), Time, Multiplicity)>>;

/// A batch of a differential arrangement, which other threads may read too.
#[derive(Clone)]
pub struct IndexBatch<R: Row>(Arc<StoredBatch<R>>);

impl<R: Row> IndexBatch<R> {
    pub fn get_entries(&self) -> &[R] {
        &self.0.storage.keys
    }

    /// The time and multiplicity of each update of the entry at `index`.
    #[inline]
    pub fn iter_updates(&self, index: usize) -> impl Iterator<Item = (Time, i64)> {
        let updates = &self.0.storage.upds;
        let (start, end) = updates.bounds(index);
        (start..end).map(|update| (updates.times[update], updates.diffs[update].0))
    }
}

impl<R: Row> From<StoredBatch<R>> for IndexBatch<R> {
    fn from(stored: StoredBatch<R>) -> Self {
        Self(Arc::new(stored))
    }
}

impl<R: Row> SpineBatch for IndexBatch<R> {
    type Time = Time;
    type Merger = BatchMerger<R>;

    fn len(&self) -> usize {
        self.0.len()
    }
}

pub struct BatchMerger<R: Row>(<StoredBatch<R> as SpineBatch>::Merger);

impl<R: Row> Merger<IndexBatch<R>> for BatchMerger<R> {
    fn new(first: &IndexBatch<R>, second: &IndexBatch<R>, since: AntichainRef<Time>) -> Self {
        Self(Merger::new(&*first.0, &*second.0, since))
    }

    fn work(&mut self, first: &IndexBatch<R>, second: &IndexBatch<R>, fuel: &mut isize) {
        self.0.work(&first.0, &second.0, fuel);
    }

    fn done(self) -> Option<IndexBatch<R>> {
        self.0.done().map(IndexBatch::from)
    }
}
