//! The errors of training, storing and querying a model.

use std::path::PathBuf;

use rgr_gnn::PredicateCounts;
use rgr_graph::MAX_PATH_LENGTH;
use rgr_rules::mining::PatternError;
use rgr_tensor::container::ContainerError;

/// Why a model could not be trained, stored or queried.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message describes its fields")]
pub enum Error {
    /// A hyperparameter or weight is out of range, a size limit is exceeded, or the device failed.
    #[error(transparent)]
    Network(#[from] rgr_gnn::Error),
    /// Datalog evaluation failed.
    #[error(transparent)]
    Engine(#[from] rgr_engine::Error),
    /// A model file could not be written or read.
    #[error("{}: {cause}", path.display())]
    File { path: PathBuf, cause: ContainerError },
    /// The option `delta` is out of range.
    #[error("delta (δ) must be above 0 and at most 1, but is {delta}")]
    InvalidDelta { delta: f64 },
    /// The option `xi1` or `xi2` is out of range.
    #[error("{name} = {xi} is below δ = {delta}, so extracted rules would not be sound")]
    XiBelowDelta { name: &'static str, xi: f64, delta: f64 },
    /// The option `max_length` is out of range.
    #[error(
        "max_length, the atom count of the longest rule, must be from 1 to {MAX_PATH_LENGTH}, but is {max_length}"
    )]
    InvalidMaxLength { max_length: usize },
    /// The weights and the vocabulary have different numbers of predicates.
    #[error(
        "the weights have {} relations and {} classes, but the vocabulary has {} and {}",
        actual.relations, actual.classes, expected.relations, expected.classes
    )]
    VocabularyMismatch { expected: PredicateCounts, actual: PredicateCounts },
    /// A stored guiding rule has an invalid predicate id.
    #[error("injected rule {rule_index} has a predicate outside the vocabulary")]
    InvalidInjectedRule { rule_index: usize },
    /// The training graph is empty.
    #[error("the graph has no facts")]
    EmptyGraph,
    /// There are no facts to rank.
    #[error("the test set has no facts")]
    EmptyTestSet,
    /// There are no facts to classify.
    #[error("the labelled set has no facts")]
    EmptyLabelledSet,
    /// A name is not defined. `suggestions` are the most similar names that are.
    #[error("{kind} `{name}`{}", format_suggestions(suggestions))]
    UnknownName { kind: NameKind, name: String, suggestions: Vec<String> },
    /// A query has no `?`, or several.
    #[error("a query needs exactly one `?`, as in `Porto in_country ?`, but is `{}`", query.join(" "))]
    InvalidQuery { query: [String; 3] },
    /// The soundness check does not apply to a rule.
    #[error("cannot check `{rule}`: {cause}")]
    UncheckableRule { rule: String, cause: RuleRejection },
    /// Inference would take hours.
    #[error(
        "inference would take about {:.0} hours on one core, because the graph is too dense for the model's paths; train on this graph, or with a lower max_length (--max-length)",
        seconds / 3600.0
    )]
    InferenceTooSlow { seconds: f64 },
    /// The model cannot score a given fact as if it were absent.
    #[error("the {preset} preset cannot audit a graph; train with the path preset")]
    AuditUnsupported { preset: &'static str },
    /// Inference derives too many facts.
    #[error(
        "{fact_count} derived facts at threshold {threshold} exceed the limit of {limit}; raise the threshold, or request the top facts only"
    )]
    TooManyDerivedFacts { fact_count: usize, limit: usize, threshold: f64 },
}

/// The namespace in which a name was not found.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum NameKind {
    /// The entities of the graph.
    #[error("the graph has no entity")]
    Entity,
    /// The relations of the model.
    #[error("the model has no relation")]
    Relation,
    /// The classes of the model.
    #[error("the model has no class")]
    Class,
}

/// Why a rule cannot guide training, or cannot be checked for soundness.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message describes its fields")]
pub enum RuleRejection {
    /// The rule is not a positive rule over relations and types.
    #[error(transparent)]
    Pattern(#[from] PatternError),
    /// The rule is a fact.
    #[error("it has no body; facts belong in the graph")]
    EmptyBody,
    /// The soundness check would enumerate too many cases.
    #[error("its {variable_count} variables have more than {limit} partitions; add inequalities")]
    TooManyPartitions { variable_count: usize, limit: usize },
    /// A predicate does not occur in the training graph.
    #[error("the graph has no fact of `{name}`")]
    UnknownPredicate { name: String },
    /// A constant does not occur in the training graph.
    #[error("the graph has no entity `{name}`")]
    UnknownConstant { name: String },
    /// An option rules out the terms that the rule needs.
    #[error("it {feature}, and the option `{option}` is off")]
    DisabledByOption { feature: &'static str, option: &'static str },
    /// No model can represent the rule's body.
    #[error("its body is neither a path nor one of the forms R1 to R9")]
    UnknownShape,
    /// No model can represent the rule's constants.
    #[error("a rule with a constant must have one body atom, as in `p(X, c) :- q(X, d)`")]
    UnknownConstantShape,
    /// No model can represent the constraint.
    #[error("it is no cardinality, irreflexivity or disjointness constraint")]
    UnknownConstraintShape,
    /// The selected model cannot represent the rule's body.
    #[error("the {preset} preset has no weights for {shape}; use another preset")]
    UnsupportedShape { preset: &'static str, shape: &'static str },
}

fn format_suggestions(suggestions: &[String]) -> String {
    match suggestions {
        [] => String::new(),
        _ => format!("; did you mean `{}`?", suggestions.join("`, `")),
    }
}
