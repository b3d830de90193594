//! Edits that are applied atomically.

use std::convert::Infallible;
use std::sync::Arc;

use rgr_graph::{Graph, Names, Triple, Vocabulary, split_literal};
use rgr_rules::{Literal, Rule, Term};

use super::fact_edit::FactEdit;
use crate::program::{StorageRequirements, get_ground_arguments, has_rdf_constant};

/// Insertions and removals of facts and rules, to be [committed](crate::Session::commit) as one.
///
/// Facts and rules are sets: inserting one twice and removing it once removes it, and removing an
/// absent one changes nothing. Of several edits of one fact or rule, the last applies.
#[derive(Clone, Debug, Default)]
pub struct Transaction {
    names: Names,
    /// The name ids of each fact's predicate and arguments, concatenated.
    name_ids: Vec<u32>,
    /// The action on each fact, and its arity.
    facts: Vec<(FactAction, u32)>,
    /// The inserted graphs, each with the number of `facts` that precede it.
    graphs: Vec<(usize, Graph)>,
    pub(super) rules: Vec<RuleEdit>,
    rule_count: usize,
    /// The storage requirements of the insertions.
    pub(super) storage: StorageRequirements,
}

#[derive(Clone, Debug)]
pub(super) struct RuleEdit {
    pub insert: bool,
    /// The index among all that were passed as rules, including ground facts.
    pub index: usize,
    pub rule: Arc<Rule>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum FactAction {
    Insert,
    /// Inserts a triple whose object is a literal.
    InsertLiteral,
    Remove,
}

pub(super) enum Edit<'a> {
    Fact { action: FactAction, predicate: &'a str, arguments: &'a [&'a str] },
    Graph(&'a Graph),
}

impl Transaction {
    /// A transaction without edits.
    pub fn new() -> Self {
        Self::default()
    }

    /// Inserts a triple as a given fact. Its object is a literal if it has a datatype or a language
    /// tag, or if the relation already has literals and the object is a known literal or a value.
    pub fn insert(&mut self, [subject, relation, object]: Triple) -> &mut Self {
        self.insert_fact(relation, [subject, object])
    }

    /// Inserts a triple whose object is an RDF literal, such as `40`, `Ann` or a name from
    /// [`format_literal`](rgr_graph::format_literal). A fact that is already given keeps its status.
    pub fn insert_literal(&mut self, [subject, relation, object]: Triple) -> &mut Self {
        self.edit_fact(FactAction::InsertLiteral, relation, [subject, object])
    }

    /// Retracts a given triple.
    pub fn remove(&mut self, [subject, relation, object]: Triple) -> &mut Self {
        self.remove_fact(relation, [subject, object])
    }

    /// Inserts all facts of `graph`.
    pub fn insert_graph(&mut self, graph: &Graph) -> &mut Self {
        let Vocabulary { relations, classes } = graph.get_vocabulary();
        graph
            .get_entities()
            .iter()
            .chain(classes.iter())
            .for_each(|name| self.storage.add_name(name));
        if !(relations.is_empty() && classes.is_empty()) {
            self.storage.arity = self.storage.arity.max(2);
        }
        self.graphs.push((self.facts.len(), graph.clone()));
        self
    }

    /// Inserts a given fact of any arity.
    pub fn insert_fact(
        &mut self,
        predicate: &str,
        arguments: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> &mut Self {
        self.edit_fact(FactAction::Insert, predicate, arguments)
    }

    /// Retracts a given fact of any arity.
    pub fn remove_fact(
        &mut self,
        predicate: &str,
        arguments: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> &mut Self {
        self.edit_fact(FactAction::Remove, predicate, arguments)
    }

    /// Inserts `rule`. A ground rule without a body inserts a given fact.
    pub fn insert_rule(&mut self, rule: Rule) -> &mut Self {
        self.edit_rule(true, rule)
    }

    /// Inserts each of `rules`.
    pub fn insert_rules(&mut self, rules: impl IntoIterator<Item = Rule>) -> &mut Self {
        rules.into_iter().fold(self, Self::insert_rule)
    }

    /// Removes the rule that equals `rule` up to its weight and the names of its variables.
    pub fn remove_rule(&mut self, rule: Rule) -> &mut Self {
        self.edit_rule(false, rule)
    }

    /// Returns a transaction with only the edits of rules that are not ground facts.
    pub fn without_fact_edits(&self) -> Self {
        let Self { ref rules, rule_count, storage, .. } = *self;
        Self { rules: rules.clone(), rule_count, storage, ..Self::default() }
    }

    /// Iterates over the insertions (`true`) and removals of rules that are not ground facts.
    pub fn iter_rule_edits(&self) -> impl Iterator<Item = (bool, &Rule)> {
        self.rules.iter().map(|edit| (edit.insert, &*edit.rule))
    }

    /// Inserts or removes `rule`.
    pub fn push_rule_edit(&mut self, is_insert: bool, rule: Rule) {
        self.edit_rule(is_insert, rule);
    }

    /// Calls `visit` with each edit of a fact in order, including the facts of inserted graphs.
    pub fn for_each_fact_edit(&self, mut visit: impl FnMut(FactEdit)) {
        let Ok(()) = self.visit_edits(|edit| {
            match edit {
                Edit::Fact { action, predicate, arguments } => {
                    let is_insert = action != FactAction::Remove;
                    let has_literal_object = action == FactAction::InsertLiteral;
                    visit(FactEdit { is_insert, predicate, arguments, has_literal_object });
                }
                Edit::Graph(graph) => graph.get_facts().iter().for_each(|fact| {
                    let [subject, predicate, object] = graph.get_triple(fact);
                    let (arguments, has_literal_object) =
                        (&[subject, object], graph.has_literal_object(fact));
                    visit(FactEdit { is_insert: true, predicate, arguments, has_literal_object });
                }),
            }
            Ok::<(), Infallible>(())
        });
    }

    /// Inserts or retracts a fact.
    pub fn push_fact_edit(&mut self, edit: FactEdit) {
        let action = match edit.is_insert {
            true if edit.has_literal_object => FactAction::InsertLiteral,
            true => FactAction::Insert,
            false => FactAction::Remove,
        };
        self.edit_fact(action, edit.predicate, edit.arguments);
    }

    fn edit_fact(
        &mut self,
        mut action: FactAction,
        predicate: &str,
        arguments: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> &mut Self {
        self.name_ids.push(self.names.intern(predicate));
        let mut arity = 0;
        for name in arguments {
            self.name_ids.push(self.names.intern(name.as_ref()));
            arity += 1;
            if action != FactAction::Remove {
                if arity == 2 && split_literal(name.as_ref()).is_some() {
                    action = FactAction::InsertLiteral;
                }
                self.storage.add_name(name.as_ref());
                self.storage.arity = self.storage.arity.max(arity as usize);
            }
        }
        self.facts.push((action, arity));
        self
    }

    fn edit_rule(&mut self, insert: bool, rule: Rule) -> &mut Self {
        self.rule_count += 1;
        if let Some(arguments) = get_ground_arguments(&rule) {
            let action = match insert {
                true if has_rdf_constant(&rule.head) => FactAction::InsertLiteral,
                true => FactAction::Insert,
                false => FactAction::Remove,
            };
            return self.edit_fact(action, &rule.head.predicate, arguments);
        }
        if insert {
            self.storage.add_rule(&rule);
            for term in rule.head.terms.iter().chain(rule.body.iter().flat_map(Literal::iter_terms))
            {
                if let Term::Constant(name) = term {
                    self.storage.add_name(name);
                }
            }
        }
        self.rules.push(RuleEdit { insert, index: self.rule_count - 1, rule: Arc::new(rule) });
        self
    }

    /// Calls `visit` with each edit of facts, in order.
    pub(super) fn visit_edits<E>(
        &self,
        mut visit: impl FnMut(Edit) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut symbols = self.name_ids.iter().map(|&id| self.names.get_name(id));
        let (mut names, mut graphs) = (Vec::new(), self.graphs.iter().peekable());
        for index in 0..=self.facts.len() {
            while let Some((_, graph)) = graphs.next_if(|graph| graph.0 == index) {
                visit(Edit::Graph(graph))?;
            }
            if let Some(&(action, arity)) = self.facts.get(index) {
                names.clear();
                names.extend(symbols.by_ref().take(arity as usize + 1));
                visit(Edit::Fact { action, predicate: names[0], arguments: &names[1..] })?;
            }
        }
        Ok(())
    }
}
