//! The errors of batch evaluation and of sessions.

use std::time::Duration;

use rgr_graph::ArithmeticError;
use rgr_rules::Rule;

use crate::value::MAX_ARITY;

pub type Result<T, E = Error> = std::result::Result<T, E>;
pub type RuleResult<T> = Result<T, RuleErrorKind>;

/// The cause of a failed batch evaluation or transaction.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A rule cannot be evaluated.
    #[error("{kind}\n  | {rule}")]
    Rule {
        /// Its index among the rules of the call or transaction; `None` for an earlier rule.
        index: Option<usize>,
        /// The rule.
        rule: Box<Rule>,
        /// The cause.
        kind: RuleErrorKind,
    },
    /// A fact of this predicate has this many arguments, which exceeds the maximum arity.
    #[error("a fact of `{0}` has {1} arguments; the limit is {MAX_ARITY}")]
    Arity(String, usize),
    /// The derived facts exceed this value of [`max_facts`](crate::Options::max_facts).
    #[error("the rules derive more than {0} facts (max_facts)")]
    FactLimit(u64),
    /// The recursion depth exceeds this value of [`max_rounds`](crate::Options::max_rounds).
    #[error("the rules still derive new facts after {0} rounds (max_rounds)")]
    RoundLimit(u32),
    /// The derivation count of a fact of this predicate overflows, in a session or an aggregate.
    #[error("a rule has more than 2^48 derivations of one `{0}` fact; split it into several rules")]
    TooManyDerivations(String),
    /// The processes of a cluster cannot run together.
    #[error(transparent)]
    Cluster(#[from] ClusterError),
    /// This many worker threads could not be started, for this cause.
    #[error("cannot start {0} worker threads: {1}")]
    WorkerStart(usize, String),
    /// The worker thread with this index panicked or exited early.
    #[error("worker thread {0} terminated unexpectedly")]
    WorkerFailure(usize),
}

/// The cause of an [`Error::Rule`].
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum RuleErrorKind {
    /// No positive atom or assignment binds this variable.
    #[error(
        "the variable `{0}` is unsafe: it must occur in a positive atom of the body, or be set by `=`"
    )]
    UnsafeVariable(String),
    /// Each of these predicates depends on the next, and the last on the first. The first
    /// dependency passes through negation or an aggregate.
    #[error("the rules cannot be stratified: the cycle {} -> {} passes through `not` or an aggregate", .0.join(" -> "), .0[0])]
    Unstratifiable(Vec<String>),
    /// This aggregate is not a top-level argument of the head, or the rule is being measured.
    #[error("`{0}` must be a top-level argument of the head, in a rule that is not measured")]
    InvalidAggregate(&'static str),
    /// An operation overflows, or a term of a `sum` is undefined, in a match of the whole body.
    #[error("cannot compute {expression}: {cause}")]
    Arithmetic {
        /// The operation, with the values of its operands.
        expression: String,
        /// Why it has no result.
        cause: ArithmeticError,
    },
    /// An operation overflows, and its operands are in another process or were not kept.
    #[error("an arithmetic operation overflows, or a term of `sum` is undefined")]
    ArithmeticFailure,
    /// This term of a `sum` is not a number.
    #[error(
        "`sum` needs numbers, but found `{0}`; to skip such values, add a condition such as `X + 0 >= X`"
    )]
    InvalidSumTerm(String),
    /// This computed value is neither an integer nor a short decimal, and the run has several processes.
    #[error("the computed value `{0}` cannot be sent between processes; use a single process")]
    LocalValue(String),
    /// The rule exceeds a size limit.
    #[error("there are {count} {quantity}; the limit is {limit}")]
    LimitExceeded {
        /// What is counted, such as `atoms in a rule's body`.
        quantity: &'static str,
        /// The count at which the limit was found to be exceeded.
        count: usize,
        /// The largest allowed count.
        limit: usize,
    },
}

impl RuleErrorKind {
    /// The token of the rule's text that causes the error, if there is one.
    pub fn get_token(&self) -> Option<&str> {
        match self {
            Self::UnsafeVariable(variable) => Some(variable),
            Self::Unstratifiable(cycle) => cycle.get(1).map(String::as_str),
            Self::InvalidAggregate(name) => Some(name),
            Self::InvalidSumTerm(_) => Some("sum"),
            _ => None,
        }
    }

    pub(crate) fn into_error(self, index: Option<usize>, rule: &Rule) -> Error {
        Error::Rule { index, rule: Box::new(rule.clone()), kind: self }
    }
}

pub fn check_limit(count: usize, limit: usize, quantity: &'static str) -> RuleResult<()> {
    (count <= limit).then_some(()).ok_or(RuleErrorKind::LimitExceeded { quantity, count, limit })
}

/// The cause of an [`Error::Cluster`].
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum ClusterError {
    /// This process index is not less than this number of addresses.
    #[error("process index {0} is out of range for {1} processes; indices start at 0")]
    ProcessIndex(usize, usize),
    /// A socket at this local address could not be set up, for this cause.
    #[error("cannot listen at {0}: {1}")]
    Listen(String, String),
    /// The process with this index and address did not connect within this timeout. The last field
    /// is the last connection error, if this process was the one that connects.
    #[error("process {0} at {1} did not join within {2:?}{cause}", cause = .3.as_ref().map_or(String::new(), |cause| format!(": {cause}")))]
    JoinTimeout(usize, String, Duration, Option<String>),
    /// A peer was started with a different setting.
    #[error("process {process_index} was started with another {setting}: {actual}, not {expected}")]
    Mismatch {
        /// The peer's index.
        process_index: usize,
        /// The name of the setting.
        setting: &'static str,
        /// Its value in this process. For the inputs, it is their hash.
        expected: u64,
        /// Its value in the peer.
        actual: u64,
    },
    /// Two processes have this index.
    #[error("two processes were started as process {0}")]
    DuplicateProcess(usize),
    /// The connection to the process with this index and address closed during the evaluation.
    #[error("lost process {0} at {1} before the evaluation finished")]
    ConnectionLost(usize, String),
}
