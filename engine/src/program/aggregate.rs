//! Aggregation of groups of matches.

use rgr_graph::{Sum, TermValue};
use serde::{Deserialize, Serialize};

use crate::error::RuleErrorKind;
use crate::symbols::Symbols;
use crate::value::{MAX_ARITY, Value, decode_integer, encode_integer};

/// The aggregate function of one argument of a head.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Fold {
    /// `count(X)`.
    CountDistinct,
    /// `count(_)`.
    CountMatches,
    Sum,
    Min,
    Max,
}

/// The fold of each argument of a head. The arguments without one are the group key.
pub type Folds = [Option<Fold>; MAX_ARITY];

impl Fold {
    /// Aggregates `values`, each with its match count. The result may be a fault, and is
    /// `None` for an empty group.
    pub fn aggregate_values(
        self,
        values: impl Iterator<Item = (Value, i64)>,
        symbols: &Symbols,
    ) -> Option<Value> {
        let order = |&a: &Value, &b: &Value| symbols.compare_totally(a, b);
        match self {
            Self::Min => values.map(|(value, _)| value).min_by(order),
            Self::Max => values.map(|(value, _)| value).max_by(order),
            Self::CountMatches => encode_integer(values.map(|(_, matches)| matches).sum()),
            Self::CountDistinct => {
                let distinct: foldhash::HashSet<Value> = values.map(|(value, _)| value).collect();
                encode_integer(distinct.len() as i64)
            }
            Self::Sum => {
                let sum = sum_values(values, symbols);
                Some(sum.unwrap_or_else(|cause| symbols.computed.intern_fault(cause)))
            }
        }
    }
}

fn sum_values(
    values: impl Iterator<Item = (Value, i64)>,
    symbols: &Symbols,
) -> Result<Value, RuleErrorKind> {
    let to_error = |expression: String| |cause| RuleErrorKind::Arithmetic { expression, cause };
    let (mut integer_total, mut others) = (0_i128, None::<Sum>);
    for (value, match_count) in values {
        let term = decode_integer(value).map(|it| i128::from(it) * i128::from(match_count));
        if let Some(total) = term.and_then(|term| integer_total.checked_add(term)) {
            integer_total = total;
            continue;
        }
        let name = symbols.get_name(value);
        let TermValue::Number(number) = TermValue::from_name(&name) else {
            return Err(RuleErrorKind::InvalidSumTerm(name.into()));
        };
        let added = others.get_or_insert_default().add_term(&number, match_count);
        added.map_err(|cause| to_error(format!("a `sum` with the term `{name}`"))(cause))?;
    }
    let integer = i64::try_from(integer_total).ok().and_then(encode_integer);
    if let (Some(total), None) = (integer, &others) {
        return Ok(total);
    }
    let mut sum = others.unwrap_or_default();
    sum.add_integer(integer_total);
    let total = sum.compute_total().map_err(to_error("a `sum`".into()))?;
    let name = total.to_name();
    total.check_range().map_err(|cause| to_error(format!("a `sum` of `{name}`"))(cause))?;
    Ok(symbols.intern_computed(&name))
}
