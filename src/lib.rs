//! A knowledge-graph reasoner. It learns from a graph, predicts the missing facts, and backs every
//! prediction with a Datalog rule that provably holds for the model.
//!
//! # Incremental Datalog
//!
//! A [`Reasoner`] holds facts and rules. Each [`Transaction`] returns the derived facts that
//! it added and removed.
//!
//! ```
//! use rgr::{Graph, Reasoner, Transaction, parse_rules};
//!
//! let graph: Graph = [["Porto", "part_of", "Norte"]].into_iter().collect();
//! let rules = parse_rules(
//!     "within(X, Y) :- part_of(X, Y).
//!      within(X, Z) :- within(X, Y), part_of(Y, Z).",
//! )?;
//! let mut reasoner = Reasoner::new(&graph, &rules, &Default::default())?;
//!
//! let update = reasoner.commit(Transaction::new().insert(["Norte", "part_of", "Portugal"]))?;
//! assert_eq!(update.changes.added().count(), 2);
//! assert_eq!(reasoner.query(&r#"within("Porto", X)"#.parse()?).len(), 2);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Learning, predicting and explaining
//!
//! `Training` turns a graph, usually from [`read_graph`], into a `Model`. It runs on any graph with
//! the same predicates, and is most accurate on the entities that it was trained on. In a reasoner,
//! its predictions are maintained too.
//!
//! ```
//! # #[cfg(feature = "neural")] {
//! use rgr::{Graph, Options, Query, Reasoner, Training, Transaction};
//!
//! // Each city lies in a region, and in that region's country.
//! let graph: Graph = (0..60)
//!     .flat_map(|index| {
//!         let (city, region) = (format!("city {index}"), format!("region {}", index % 20));
//!         let country = format!("country {}", index % 10);
//!         [
//!             [city.clone(), "in_region".into(), region.clone()],
//!             [region, "region_of".into(), country.clone()],
//!             [city, "in_country".into(), country],
//!         ]
//!     })
//!     .collect();
//! let model = Training::new(&graph, Options::default()).run()?.model;
//!
//! let mut reasoner = Reasoner::new(&graph, &[], &Default::default())?;
//! reasoner.set_model(&model)?;
//! let update = reasoner.commit(Transaction::new().insert(["new city", "in_region", "region 3"]))?;
//! let (fact, score) = &update.predictions.predicted[0];
//! assert_eq!(fact, &["new city", "in_country", "country 3"]);
//! assert!(*score >= 0.5 && reasoner.is_sound() == Some(true));
//!
//! let predictor = reasoner.predictor().expect("a model is set");
//! let best = predictor.predict(Query::Object("new city", "in_country"), 1)?;
//! let why = predictor.explain(best[0].triple)?;
//! assert_eq!(why.facts[0], ["new city", "in_region", "region 3"]);
//! println!("{}", why.rule);
//! # }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Features
//!
//! | Feature | Adds |
//! |---|---|
//! | none | Graphs from tables, rules, mining and Datalog |
//! | `rdf` | Reading and writing RDF |
//! | `ogb` | Reading node graphs in the Open Graph Benchmark's layout |
//! | `parquet` | Reading and writing Parquet |
//! | `compression` | Reading `.zst` and `.bz2` files |
//! | `neural` | The models, `kenn`, `benchmark` and `report`, with `rdf` and `ogb` |
//! | `blas` | `neural`, with dense products on the CPU through the system's OpenBLAS |
//! | `store` | `Reasoner::open`, which keeps facts and rules on disk |
//! | `cli` (default) | The `rgr` command, with `neural`, `parquet`, `compression` and `store` |

#[cfg(feature = "neural")]
pub mod benchmark;
mod live;
#[cfg(feature = "neural")]
pub mod report;

pub use live::{Reasoner, ReasonerBuilder, ReasonerError, Update};
#[cfg(feature = "store")]
pub use live::{StoreContents, StoreError, StoreErrorKind, StoredFact};
pub use rgr_engine::Transaction;
pub use rgr_formats::read_graph;
pub use rgr_graph::{Graph, Triple};
pub use rgr_rules::{Rule, parse_rules, read_rules};
#[cfg(feature = "neural")]
pub use {
    rgr_bridge::{
        ClassificationReport, DEFAULT_REASON_COUNT, Error, Explanation, Guidance,
        HIGH_QUALITY_CONFIDENCE, Model, NameKind, Options, Prediction, PredictionChanges,
        PredictionStatus, Predictor, Preset, Priors, Query, RankMetrics, RankingBreakdown,
        RankingComparison, RankingReport, Reason, RelationThresholds, RuleQuality, RuleRejection,
        SuspectFact, TOP_RULE_COUNT, Thresholds, Training, TrainingResult, UnsupportedRule,
        Verification, VerificationOptions, Violation,
    },
    rgr_gnn::{Error as ModelError, paper::PaperOptions},
    rgr_tensor::{Device as Backend, DeviceError, Epoch, History, container::ContainerError},
};

/// Graphs and their files: reading, writing, indexing and splitting.
pub mod graph {
    pub use rgr_formats::{
        Format, LabelledTriples, Labels, ReadError, ReadErrorKind, Reader, Record, TableOptions,
        UnknownFormat, WriteError, Writer, find_unsupported_format, read_graph, write_atomically,
    };
    pub use rgr_graph::{
        ClassId, Edge, EntityId, Fact, Facts, Graph, Index, MAX_PATH_LENGTH, Names, Predicate,
        PredicateMapping, RelationId, Split, TYPE, TermValue, Triple, TypeFact, Vocabulary, XSD,
        as_triple, format_literal, format_tagged_literal, is_type, split_inductive,
        split_transductive,
    };
}

/// Datalog rules: their syntax tree, parsers and printers, and the rules of RDFS and OWL axioms.
pub mod rules {
    pub use rgr_rules::{
        Aggregate, Atom, Comparison, Literal, Operator, Rule, RuleFile, RuleFileError, SourceError,
        SourceErrorKind, Term, extract_axiom_rules, parse_rules, parse_version1_rules, read_rules,
        remove_axioms, restore_iri_brackets,
    };

    /// Rule mining, with exact support and confidence.
    pub mod mining {
        pub use rgr_rules::mining::{
            ConstantMiningError, MinedConstantRule, MinedDenialRule, MinedRule, MiningLimits,
            Pattern, RuleCounts, RuleShape, WalkLimitError, check_walk_limit, mine_constant_rules,
            mine_denial_rules, mine_rules,
        };
    }
}

/// Datalog with rules given at run time.
///
/// [`derive`](datalog::derive()), [`count`](datalog::count), [`measure`](datalog::measure) and
/// [`witness`](datalog::witness) evaluate rules in batch. A [`Session`](datalog::Session) maintains
/// the materialisation incrementally, answers queries and gives proofs.
pub mod datalog {
    pub use rgr_engine::{
        Change, Changes, Cluster, ClusterError, Derived, DerivedFact, Error, FactEdit, Measures,
        Options, PredicateSize, Proof, ProofStep, RuleErrorKind, Session, Status, Transaction,
        Tuple, count, derive, measure, witness,
    };
    pub use rgr_graph::ArithmeticError;
}

/// Node classification with Knowledge Enhanced Neural Networks.
///
/// An [`Experiment`](kenn::Experiment) splits a graph's labels, mines knowledge if none is given,
/// and trains with and without it. [`train`](kenn::train) is one such run, and an
/// [`Enhancer`](kenn::Enhancer) applies clauses to the output of any other model.
///
/// ```no_run
/// use rgr::kenn::{Cpu, Experiment, read_node_graph};
///
/// let graph = read_node_graph("citeseer".as_ref(), None)?;
/// let report = Experiment::default().run(&Cpu, &graph, &|_| {})?;
/// let prediction = report.best_model().predict(&Cpu, &graph)?;
/// println!("{}", prediction.enhanced.row(0));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[cfg(feature = "neural")]
pub mod kenn {
    pub use rgr_formats::read_node_graph;
    pub use rgr_graph::nodes::{NodeGraph, NodeSplit};
    pub use rgr_kenn::{
        Arguments, BaseArchitecture, Batching, Clause, ClauseContribution, ClauseError,
        ClauseLiteral, ClauseReport, ClauseWeight, DEFAULT_TRAIN_FRACTION, Enhancer, Experiment,
        ExperimentReport, ExperimentRun, FittedModel, Gradients, KennError, KennOptions, Knowledge,
        KnowledgeError, KnowledgeSyntaxError, MeanEstimate, Model, NodeExplanation, NodeMetrics,
        Preactivations, Prediction, Satisfaction, SplitSizes, SplitStrategy, TrainedModels,
        TrainingProgress, build_default_knowledge, create_random_split, ndarray, parse_knowledge,
        read_knowledge, train,
    };
    pub use rgr_tensor::{Cuda, Device::Cpu};
}
