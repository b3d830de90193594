//! Applies type predicates and exclusions to a transaction.

use std::borrow::Cow;

use rgr_engine::{FactEdit, Transaction};
use rgr_graph::PredicateMapping;

/// Returns `transaction` with type predicates normalised, and without the insertions of excluded
/// facts. Their removals stay, because a store can hold such facts from before the exclusion.
pub(super) fn map_transaction<'a>(
    transaction: &'a Transaction,
    mapping: &PredicateMapping,
) -> Cow<'a, Transaction> {
    if mapping.is_empty() {
        return Cow::Borrowed(transaction);
    }
    let mut mapped = transaction.without_fact_edits();
    transaction.for_each_fact_edit(|edit| match edit.to_triple() {
        Some(triple) if edit.is_insert && mapping.map_triple(triple).is_none() => {}
        Some([subject, relation, object]) => {
            let predicate = mapping.normalize_relation(relation);
            mapped.push_fact_edit(FactEdit { predicate, arguments: &[subject, object], ..edit });
        }
        None => mapped.push_fact_edit(edit),
    });
    Cow::Owned(mapped)
}
