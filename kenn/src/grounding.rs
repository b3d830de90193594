//! The nodes and pairs on which each clause is applied.
//!
//! A node type or a certain edge has a preactivation of ±500. If its literal is true, its softmax
//! weight is 1 and no other literal changes; if it is false, the weight is 0. Such literals
//! therefore only select groundings, and clauses with equal groundings form a [`ClauseGroup`].

use std::borrow::Cow;
use std::collections::BTreeMap;

use foldhash::HashMap;
use ndarray::{Array2, ArrayView1, ArrayViewMut1};
use rgr_graph::nodes::NodeType;
use rgr_graph::{Names, Rows};
use rgr_tensor::{CsrStructure, Device, DeviceCsr, Entry, Matrix};

use crate::error::{KennError, Result, check_range};
use crate::knowledge::Arguments::{self, X, XY, Y, YX};
use crate::knowledge::{Clause, ClauseError, ClauseLiteral, Knowledge, MAX_CLAUSES};
use crate::operations::{LogSumExp, pad_clause_count};

/// The preactivation of a given fact.
pub(crate) const CERTAIN_PREACTIVATION: f32 = 500.0;

/// The indices of a clause's literal groups: the literals on `x`, on `y` and on their edge.
pub(crate) const ON_X: usize = 0;
pub(crate) const ON_Y: usize = 1;
pub(crate) const ON_EDGE: usize = 2;

/// A relation index, and the index of an edge in that relation.
pub(crate) type EdgeId = (usize, usize);

/// The edges of a relation.
pub(crate) struct RelationEdges<'a> {
    pub name: &'a str,
    pub pairs: &'a [[u32; 2]],
    /// Whether the edges have preactivations, which clauses can change.
    pub is_uncertain: bool,
}

/// The data on which clauses are grounded. An unlisted relation or node type is empty.
pub(crate) struct Domain<'a> {
    pub node_count: usize,
    pub classes: &'a Names,
    pub types: &'a [NodeType],
    pub relations: Vec<RelationEdges<'a>>,
    /// For each node, whether its edges are excluded. Empty if none are.
    pub hidden_nodes: &'a [bool],
}

/// A literal whose predicate is not a class.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Guard<'a> {
    arguments: Arguments,
    predicate: &'a str,
    negated: bool,
}

/// The edges that match a binary guard, by their pair `[x, y]`.
struct GuardIndex {
    negated: bool,
    is_uncertain: bool,
    edges: HashMap<[u32; 2], EdgeId>,
}

/// Clauses with the same groundings.
pub(crate) struct ClauseGroup {
    /// Their indices in the knowledge.
    pub clauses: Vec<usize>,
    /// Their literals, by literal group.
    pub literals: [CsrStructure; 3],
    pub device_literals: Vec<DeviceCsr>,
    pub scope: Scope,
}

/// The groundings of a clause group.
pub(crate) enum Scope {
    /// The nodes that the mask selects, or all nodes.
    Nodes(Option<Vec<bool>>),
    /// Pairs of nodes, indexed by `x` and by `y`.
    Pairs([PairIndex; 2], Option<Box<UncertainEdges>>),
}

/// Pairs of nodes, grouped by one of their two nodes.
pub(crate) struct PairIndex {
    pub neighbours: Rows<u32>,
    pair_ids: Rows<u32>,
}

impl PairIndex {
    /// Maps an offset in `neighbours` to its row in [`UncertainEdges`], or to 0 if there are none.
    #[inline]
    pub fn get_pair_id(&self, offset: usize) -> u32 {
        self.pair_ids.get_items().get(offset).copied().unwrap_or(0)
    }
}

/// The uncertain edges in the groundings of a clause group, with a row for each pair.
pub(crate) struct UncertainEdges {
    pub pairs: Vec<[u32; 2]>,
    /// For each pair and binary literal, the edge, if it exists.
    pub edges: Array2<Option<EdgeId>>,
    pub preactivations: Matrix,
    pub log_sums: Matrix,
}

impl ClauseGroup {
    /// Uploads the group's entries of one layer's `weights`, as a padded row.
    pub fn upload_weights(&self, device: &Device, weights: ArrayView1<f32>) -> Result<Matrix> {
        let mut row = Array2::zeros((1, pad_clause_count(self.clauses.len())));
        row.iter_mut().zip(&self.clauses).for_each(|(weight, &clause)| *weight = weights[clause]);
        Ok(device.upload(row.view())?)
    }

    /// Adds `row`, which is indexed by the group's clauses, to `totals`, indexed by all clauses.
    pub fn scatter_add(&self, mut totals: ArrayViewMut1<f32>, row: ArrayView1<f32>) {
        self.clauses.iter().zip(row).for_each(|(&clause, value)| totals[clause] += value);
    }

    pub fn get_uncertain_edges(&self) -> Option<&UncertainEdges> {
        if let Scope::Pairs(_, uncertain) = &self.scope { uncertain.as_deref() } else { None }
    }

    /// Sets the preactivation of each uncertain edge to `get_value(edge)`.
    pub fn load_edges(&mut self, device: &Device, get_value: impl Fn(EdgeId) -> f32) -> Result {
        let Scope::Pairs(_, Some(uncertain)) = &mut self.scope else { return Ok(()) };
        let UncertainEdges { edges, preactivations, log_sums, .. } = &mut **uncertain;
        let values = edges.mapv(|edge| edge.map_or(-CERTAIN_PREACTIVATION, &get_value));
        *preactivations = device.upload(values.view())?;
        let literals = &self.device_literals[ON_EDGE];
        Ok(device.run_operation(LogSumExp { output: log_sums, literals, preactivations })?)
    }
}

/// Checks each clause, and that `is_known` accepts each of its literals.
pub(crate) fn validate_knowledge(
    knowledge: &Knowledge,
    is_known: impl Fn(&ClauseLiteral) -> bool,
) -> Result {
    check_range("the number of clauses", knowledge.clauses.len(), 0, MAX_CLAUSES)?;
    knowledge.clauses.iter().try_for_each(|clause| {
        let result = clause.validate().and_then(|()| {
            let Some(unknown) = clause.literals.iter().find(|l| !is_known(l)) else {
                return Ok(());
            };
            Err(match unknown.arguments {
                X | Y => ClauseError::UnknownUnaryPredicate(unknown.predicate.clone()),
                XY | YX => ClauseError::UnknownRelation(unknown.predicate.clone()),
            })
        });
        result.map_err(|cause| KennError::Clause { clause: clause.to_string(), cause })
    })
}

/// Splits a clause into its guards, and its class literals on `x` and on `y`.
fn split_clause<'a>(clause: &'a Clause, classes: &Names) -> (Vec<Guard<'a>>, [Vec<Entry>; 2]) {
    let has_negated = |order| clause.literals.iter().any(|l| l.negated && l.arguments == order);
    let has_any = |order| clause.literals.iter().any(|literal| literal.arguments == order);
    // Groundings are the edges of a relation, so some binary literal must lead from x to y.
    let is_swapped = !has_negated(XY) && (has_negated(YX) || has_any(YX) && !has_any(XY));
    let (mut guards, mut entries) = (Vec::new(), [Vec::new(), Vec::new()]);
    for &ClauseLiteral { negated, ref predicate, arguments } in &clause.literals {
        let arguments = if is_swapped { arguments.swap_variables() } else { arguments };
        match classes.find_id(predicate).filter(|_| !arguments.is_binary()) {
            Some(column) => {
                entries[arguments as usize].push(Entry { column, slot: negated.into() })
            }
            None => guards.push(Guard { arguments, predicate, negated }),
        }
    }
    guards.sort_unstable();
    (guards, entries)
}

impl Domain<'_> {
    /// Partitions the clauses into groups and grounds them. The unary groups come first.
    pub fn ground_clauses(
        &self,
        device: &Device,
        knowledge: &Knowledge,
    ) -> Result<Vec<ClauseGroup>> {
        let mut groups = BTreeMap::<_, (Vec<usize>, [CsrStructure; 2])>::new();
        for (index, clause) in knowledge.clauses.iter().enumerate() {
            let (guards, entries) = split_clause(clause, self.classes);
            let (clauses, literals) = groups.entry((clause.is_binary(), guards)).or_default();
            clauses.push(index);
            literals.iter_mut().zip(entries).for_each(|(rows, row)| rows.push_row(row));
        }
        let groups = groups.into_iter().map(|((is_binary, guards), (clauses, [on_x, on_y]))| {
            let uncertain = guards.iter().filter(|guard| self.is_uncertain(guard)).zip(0..);
            let on_edge =
                uncertain.map(|(guard, column)| Entry { column, slot: guard.negated.into() });
            let literals = [on_x, on_y, clauses.iter().map(|_| on_edge.clone()).collect()];
            let uploads = literals.iter().map(|rows| Ok(device.upload_csr(rows.clone())?));
            let device_literals = uploads.collect::<Result<_>>()?;
            let scope = match is_binary {
                true => self.ground_pairs(&guards),
                false => Scope::Nodes(self.build_node_mask(&guards, X)),
            };
            Ok(ClauseGroup { clauses, literals, device_literals, scope })
        });
        groups.collect()
    }

    fn find_relation(&self, guard: &Guard) -> Option<usize> {
        let index = self.relations.iter().position(|relation| relation.name == guard.predicate);
        index.filter(|_| guard.arguments.is_binary())
    }

    fn is_uncertain(&self, guard: &Guard) -> bool {
        self.find_relation(guard).is_some_and(|index| self.relations[index].is_uncertain)
    }

    pub fn is_visible(&self, pair: [u32; 2]) -> bool {
        self.hidden_nodes.is_empty() || pair.iter().all(|&node| !self.hidden_nodes[node as usize])
    }

    /// Marks the nodes for which every guard on `variable` is false. `None` if it has no guard.
    fn build_node_mask(&self, guards: &[Guard], variable: Arguments) -> Option<Vec<bool>> {
        let masks = guards.iter().filter(|guard| guard.arguments == variable).map(|guard| {
            let mut mask = vec![!guard.negated; self.node_count];
            for node_type in self.types.iter().filter(|node_type| node_type.name == guard.predicate)
            {
                node_type.nodes.iter().for_each(|&node| mask[node as usize] = guard.negated);
            }
            mask
        });
        masks.reduce(|left, right| left.iter().zip(right).map(|(a, b)| *a && b).collect())
    }

    /// Lists the edges of the `anchor` guard's relation, or without one the distinct linked pairs.
    fn list_candidates(&self, anchor: Option<&Guard>) -> Cow<'_, [[u32; 2]]> {
        if let Some(guard) = anchor {
            let relation = self.find_relation(guard);
            return relation.map_or(&[][..], |index| self.relations[index].pairs).into();
        }
        let mut pairs =
            Vec::from_iter(self.relations.iter().flat_map(|edges| edges.pairs).copied());
        pairs.sort_unstable();
        pairs.dedup();
        pairs.into()
    }

    fn index_guard(&self, guard: &Guard) -> GuardIndex {
        let mut edges = HashMap::default();
        if let Some(relation) = self.find_relation(guard) {
            for (edge, &[from, to]) in self.relations[relation].pairs.iter().enumerate() {
                let pair = if guard.arguments == XY { [from, to] } else { [to, from] };
                edges.insert(pair, (relation, edge));
            }
        }
        GuardIndex { negated: guard.negated, is_uncertain: self.is_uncertain(guard), edges }
    }

    fn ground_pairs(&self, guards: &[Guard]) -> Scope {
        let anchor = guards.iter().find(|guard| guard.negated && guard.arguments == XY);
        let candidates = self.list_candidates(anchor);
        let masks = [X, Y].map(|variable| self.build_node_mask(guards, variable));
        // The anchor's atom is true for every candidate, so a certain anchor needs no index.
        let tested_guards = guards.iter().filter(|&guard| {
            guard.arguments.is_binary() && (Some(guard) != anchor || self.is_uncertain(guard))
        });
        let indices: Vec<_> = tested_guards.map(|guard| self.index_guard(guard)).collect();
        let pairs = candidates.iter().copied().filter(|&pair| {
            let mut nodes = masks.iter().zip(pair);
            self.is_visible(pair)
                && nodes.all(|(mask, node)| mask.as_ref().is_none_or(|mask| mask[node as usize]))
                && indices.iter().all(|GuardIndex { negated, is_uncertain, edges }| {
                    if edges.contains_key(&pair) { *negated || *is_uncertain } else { !negated }
                })
        });

        let uncertain: Vec<_> = indices.iter().filter(|index| index.is_uncertain).collect();
        let index_pairs = |key: usize| {
            let neighbours = pairs.clone().map(|pair| (pair[key] as usize, pair[1 - key]));
            let pair_ids = pairs.clone().map(|pair| pair[key] as usize).zip(0..);
            let pair_ids =
                (!uncertain.is_empty()).then(|| Rows::from_entries(self.node_count, pair_ids));
            let neighbours = Rows::from_entries(self.node_count, neighbours);
            PairIndex { neighbours, pair_ids: pair_ids.unwrap_or_default() }
        };
        let pair_indices = rayon::join(|| index_pairs(ON_X), || index_pairs(ON_Y)).into();
        let uncertain_edges = (!uncertain.is_empty()).then(|| {
            let pairs: Vec<_> = pairs.collect();
            let edges = Array2::from_shape_fn((pairs.len(), uncertain.len()), |(pair, literal)| {
                uncertain[literal].edges.get(&pairs[pair]).copied()
            });
            let (preactivations, log_sums) = Default::default();
            Box::new(UncertainEdges { pairs, edges, preactivations, log_sums })
        });
        Scope::Pairs(pair_indices, uncertain_edges)
    }
}
