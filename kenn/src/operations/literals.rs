//! The literals of one literal group on the CPU, and sums between their predicates and clauses.

use rgr_tensor::simd::add_scaled;
use rgr_tensor::{DeviceCsr, LANES};

/// Up to this many clauses are padded to half a vector, which halves their memory.
pub(super) const HALF_LANES: usize = LANES / 2;
/// The number of rows that stay in the L1 cache while each literal iterates over them.
const ROWS_PER_TILE: usize = 32;

/// Returns the width of a matrix with a column for each of `clause_count` clauses.
pub fn pad_clause_count(clause_count: usize) -> usize {
    if clause_count <= HALF_LANES { HALF_LANES } else { clause_count.next_multiple_of(LANES) }
}

/// A literal: its clause index, its predicate's column, and −1 if it is negated, else 1.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct SignedLiteral {
    pub clause: usize,
    pub column: usize,
    pub sign: f32,
}

/// The literals of a group. A clause's only literal in the group needs no softmax within it.
#[derive(Default)]
pub(super) struct LiteralTable {
    /// Each starts a vector of such single literals with consecutive clauses and columns.
    vector_starts: Vec<SignedLiteral>,
    /// The other single literals.
    singles: Vec<SignedLiteral>,
    /// The literals of each clause that has several.
    pub multiples: Vec<Vec<SignedLiteral>>,
    /// The clauses that have none.
    pub empty_clauses: Vec<usize>,
}

impl LiteralTable {
    pub fn new(literals: &DeviceCsr) -> Self {
        let (mut table, mut singles) = (Self::default(), Vec::new());
        for (clause, row) in literals.as_host().iter().enumerate() {
            let signed = row.iter().map(|entry| SignedLiteral {
                clause,
                column: entry.column as usize,
                sign: if entry.slot == 0 { 1.0 } else { -1.0 },
            });
            match row.len() {
                0 => table.empty_clauses.push(clause),
                1 => singles.extend(signed),
                _ => table.multiples.push(signed.collect()),
            }
        }
        let is_consecutive = |a: &SignedLiteral, b: &SignedLiteral| {
            *b == SignedLiteral { clause: a.clause + 1, column: a.column + 1, ..*a }
        };
        for run in singles.chunk_by(is_consecutive) {
            let (vectors, remainder) = run.as_chunks::<LANES>();
            table.vector_starts.extend(vectors.iter().map(|vector| vector[0]));
            table.singles.extend(remainder);
        }
        table
    }

    /// Adds each single literal's signed value in `from` to its element in `to`. Both are rows with
    /// their width, and `get_columns` returns a literal's column in `to` and in `from`.
    #[inline(always)]
    pub fn add_singles(
        &self,
        (to, to_width): (&mut [f32], usize),
        (from, from_width): (&[f32], usize),
        get_columns: impl Fn(&SignedLiteral) -> (usize, usize),
    ) {
        let tiles = to.chunks_mut(ROWS_PER_TILE * to_width);
        for (to, from) in tiles.zip(from.chunks(ROWS_PER_TILE * from_width)) {
            for literal in &self.vector_starts {
                let (target, source) = get_columns(literal);
                for (to, from) in to.chunks_exact_mut(to_width).zip(from.chunks_exact(from_width)) {
                    add_scaled(&mut to[target..][..LANES], literal.sign, &from[source..][..LANES]);
                }
            }
            for literal in &self.singles {
                let (mut target, mut source) = get_columns(literal);
                while let (Some(to), Some(from)) = (to.get_mut(target), from.get(source)) {
                    *to += literal.sign * from;
                    (target, source) = (target + to_width, source + from_width);
                }
            }
        }
    }
}
